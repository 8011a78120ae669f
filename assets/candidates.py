"""Alphas, and whether a signal adds anything."""

from pathlib import Path

import polars as pl

from panelgrove.assets.development import SEAL, check_seal
from panelgrove.assets.evaluation import COST_SETTINGS, SETTINGS, cost_model
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.stage import Stage, stage
from panelgrove.inputs.files import expand
from panelgrove.panel.spec import SPEC_KEYS, PanelSpec
from panelgrove.study import Study
from panelgrove.tables.candidates import (
    CANDIDATE_VERDICTS,
    FACTOR_ALPHAS,
    FACTOR_RETURNS,
    PORTFOLIO_ALPHAS,
)

_ALPHAS = ("factors.market", *SPEC_KEYS)
_FACTOR_KEYS = ("factors.market", "factors.excess_label")
_SHEETS = {"candidate_verdicts": "candidates.csv", "candidate_tests": "candidates_in_full.csv"}
"""A published file that has a table's name would be taken for that table."""


def _factor_files(study: Study) -> list[Path]:
    return [] if study.factors is None else expand(study.factors.path, "factors")


def _market(study: Study) -> str | None:
    return None if study.factors is None else study.factors.market


@stage(group="inputs", settings="factors", files=_factor_files, sealed=True)
def factors(settings: Study, build: Build) -> None:
    """The factors' returns, each dated by the last day of the period in which it was earned."""
    from panelgrove.inputs.factors import read_factors

    assert settings.factors is not None
    build.draft.write(factors=read_factors(settings.factors, risk_free=True))


@stage(
    group="development",
    needs="factors",
    checks=(SEAL,),
    exports=FACTOR_RETURNS,
)
def factor_returns(folds: Entry, build: Build) -> dict[str, pl.DataFrame]:
    """The factors' returns up to the seal, as decimals."""
    from panelgrove.inputs.factors import RISK_FREE

    seal = folds.read("seal").item()
    known = build.inputs["factors"].read("factors").filter(pl.col("timestamp") < seal)
    check_seal(build, known, seal, "factor returns")
    return {"factor_returns": known.drop(RISK_FREE, strict=False), "with_risk_free": known}


@stage(group="evaluation", settings=_ALPHAS, exports=FACTOR_ALPHAS)
def factor_alphas(
    spread_timeseries: pl.DataFrame,
    tradability: pl.DataFrame,
    factor_returns: pl.DataFrame,
    settings: Study,
) -> dict[str, pl.DataFrame]:
    """Each feature's spread, regressed on the market and on all the factors."""
    from panelgrove.evaluation.alphas import feature_alphas

    spec, market = PanelSpec.of(settings), _market(settings)
    return feature_alphas(spread_timeseries, tradability, factor_returns, spec, market)


@stage(group="models", settings=_ALPHAS, exports=PORTFOLIO_ALPHAS)
def portfolio_alphas(
    portfolio_returns: pl.DataFrame,
    labeled_panel: Entry,
    factor_returns: pl.DataFrame,
    settings: Study,
) -> dict[str, pl.DataFrame]:
    """Each model's portfolio, regressed on the market and on all the factors."""
    from panelgrove.evaluation import alphas

    calendar, has_returns = labeled_panel.read("calendar"), "returns" in labeled_panel.tables
    spec, market = PanelSpec.of(settings), _market(settings)
    return alphas.portfolio_alphas(
        portfolio_returns, calendar, factor_returns, spec, market, has_returns=has_returns
    )


@stage(
    group="evaluation",
    settings=(*SETTINGS, "name", "candidates", "controls", *_FACTOR_KEYS, *COST_SETTINGS),
    exports=CANDIDATE_VERDICTS,
    pages=("candidates.html", "paper_tables.tex", "paper_tables.xlsx", *_SHEETS.values()),
)
def candidate_verdicts(
    labeled_panel: Entry,
    triage_ledger: pl.DataFrame,
    feature_correlations: pl.DataFrame,
    settings: Study,
    build: Build,
    factor_returns: Entry | None = None,
) -> dict[str, pl.DataFrame]:
    """Whether each candidate adds anything to its controls: alphas, sorts, Fama-MacBeth and
    spanning. It also writes their tables for papers."""
    from panelgrove.evaluation.candidates.sorts import Sample
    from panelgrove.evaluation.candidates.verdicts import candidate_tables, choose_controls
    from panelgrove.report.candidates import candidates_page
    from panelgrove.report.exports import to_csv
    from panelgrove.report.paper import PaperTables

    limits, named = settings.triage, (settings.candidates, settings.controls)
    controls = choose_controls(triage_ledger, feature_correlations, *named, limits.closest)
    needed = [*controls, *(name for names in controls.values() for name in names)]
    stored = StoredPanel.of(labeled_panel, settings)
    panel = stored.load(features=[*needed, limits.breakpoints])
    panel = panel.replace(executions=stored.executions())
    costs, market = cost_model(labeled_panel, settings), _market(settings)
    known, with_rate = (
        None if factor_returns is None else factor_returns.read(table)
        for table in ("factor_returns", "with_risk_free")
    )
    tables = candidate_tables(panel, controls, triage_ledger, limits, costs, known, market)
    excess = settings.factors is not None and settings.factors.excess_label
    paper = PaperTables.of(Sample(panel, limits), controls, with_rate, market, excess)
    build.draft.write_file("paper_tables.tex", paper.to_latex().encode())
    build.draft.write_file("paper_tables.xlsx", paper.to_excel())
    about = f"{settings.name}, from {panel.dates[0]} to {panel.dates[-1]}"
    build.draft.write_file("candidates.html", candidates_page(tables, about).encode())
    for name, table in tables.items():
        build.draft.write_file(_SHEETS[name], to_csv(table).encode())
    build.show(
        {"candidates": len(controls), "add": int(tables["candidate_verdicts"]["adds"].sum())}
    )
    return tables


def stages_for(study: Study) -> list[Stage]:
    alphas = [factors, factor_returns, factor_alphas, portfolio_alphas]
    verdicts = [candidate_verdicts]
    return [*(alphas if study.factors else []), *(verdicts if study.candidates else [])]
