"""A file of factor returns, and the alphas of features and portfolios against them."""

from pathlib import Path

import polars as pl

from panelgrove.assets.development import SEAL, check_seal
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.stage import Stage, stage
from panelgrove.inputs.files import expand
from panelgrove.panel.spec import SPEC_KEYS, PanelSpec
from panelgrove.study import Study
from panelgrove.tables.candidates import FACTOR_ALPHAS, FACTOR_RETURNS, PORTFOLIO_ALPHAS

_ALPHAS = ("factors.market", *SPEC_KEYS)


def _factor_files(study: Study) -> list[Path]:
    return [] if study.factors is None else expand(study.factors.path, "factors")


def market_factor(study: Study) -> str | None:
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

    spec, market = PanelSpec.of(settings), market_factor(settings)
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
    spec, market = PanelSpec.of(settings), market_factor(settings)
    return alphas.portfolio_alphas(
        portfolio_returns, calendar, factor_returns, spec, market, has_returns=has_returns
    )


def stages_for(study: Study) -> list[Stage]:
    return [factors, factor_returns, factor_alphas, portfolio_alphas] if study.factors else []
