"""Whether a candidate signal adds anything to those that are known."""

import polars as pl

from panelgrove.assets.evaluation import COST_SETTINGS, SETTINGS, cost_model
from panelgrove.assets.factors import market_factor
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.stage import Stage, stage
from panelgrove.study import Study
from panelgrove.tables.candidates import CANDIDATE_VERDICTS

_FACTOR_KEYS = ("factors.market", "factors.excess_label")
_SHEETS = {"candidate_verdicts": "candidates.csv", "candidate_tests": "candidates_in_full.csv"}
"""A published file that has a table's name would be taken for that table."""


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
    costs, market = cost_model(labeled_panel, settings), market_factor(settings)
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
    return [candidate_verdicts] if study.candidates else []
