"""The whole evaluation of one panel, without a study file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import Field, ValidationError

from panelgrove.errors import InputError
from panelgrove.evaluation.alphas import feature_alphas
from panelgrove.evaluation.candidates.verdicts import candidate_tables, choose_controls
from panelgrove.evaluation.ledger.development import development_triage
from panelgrove.evaluation.ledger.stability import windows_back
from panelgrove.evaluation.periods import period_statistics
from panelgrove.evaluation.trading.blocks import tradability
from panelgrove.inputs.factors import factor_table, read_factors
from panelgrove.inputs.formats.dates import read_dates
from panelgrove.panel.frames import Frame, like, numeric_column, numeric_column_names, to_polars
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.costs import CostModel, paper_costs
from panelgrove.study.factors import FactorSettings
from panelgrove.study.files import Texts
from panelgrove.study.section import Section, refusal
from panelgrove.study.triage import TriageSettings

if TYPE_CHECKING:
    import pandas as pd

    from panelgrove import Chart

_SUMMARY = ("feature", "decision", "confirmed", "ic_mean", "t", "ic_ir", "hit_rate")
_SHOWN = 20
_FACTOR_FRAME = "The frame of factors"


@dataclass(frozen=True, repr=False)
class Triage:
    """The tables of one evaluation, each the kind of frame that went in, or Polars for a `Panel`.

    Each is the study's table of that name, and `ledger` is `triage_ledger`. Those on trading,
    factors and candidates are None unless they were asked for.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> result = pg.triage(frame, date="timestamp", entity="symbol", label="next_return")
        >>> result.summary().columns[:3]
        ['feature', 'decision', 'confirmed']
        >>> chart = result.plot("ic_series", features=["momentum"])
    """

    ledger: Any
    ic_timeseries: Any
    coverage_profile: Any
    feature_windows: Any
    feature_history: Any
    feature_shapes: Any
    search_accounting: Any
    correlated_pairs: Any
    family_strength: Any
    funnel: Any
    feature_correlations: Any = None
    tradability: Any = None
    ic_decay: Any = None
    spread_timeseries: Any = None
    ic_by_group: Any = None
    factor_alphas: Any = None
    factor_loadings: Any = None
    candidate_verdicts: Any = None
    candidate_tests: Any = None

    def __post_init__(self) -> None:
        # Then `vars` gives only tables. What was not asked for still reads as None, from the class.
        for name in [name for name, table in vars(self).items() if table is None]:
            del vars(self)[name]

    def summary(self) -> Any:
        """A row per feature, strongest decision first, with the columns that are read most."""
        return like(self._summary(), self.ledger)

    def plot(self, name: str = "ranked_features", **options: Any) -> "Chart":
        """A chart of the report, by default the features in order of their mean IC.

        Args:
            name: The chart, such as `spreads`, `ic_series` or `correlation_matrix`.
            options: That chart's options, such as `top` or `width`.
        """
        from panelgrove import chart

        return chart(name, self, **options)

    def _summary(self) -> pl.DataFrame:
        table = to_polars(self.ledger).select(_SUMMARY)
        for source, columns in (
            (self.tradability, ("annual_spread", "spread_t", "fama_macbeth_t")),
            (self.candidate_verdicts, ("adds",)),
        ):
            if source is not None:
                more = to_polars(source).select("feature", *columns)
                table = table.join(more, on="feature", how="left", maintain_order="left")
        return table

    def _verdicts(self) -> list[str]:
        found = self.candidate_verdicts
        return [] if found is None else to_polars(found)["verdict"].to_list()

    def _leading(self) -> "pd.DataFrame":
        return self._summary().head(_SHOWN).to_pandas().round(3)

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in (self._counts(), *self._verdicts()))
        return lines + self._leading().to_html(index=False, na_rep="")

    def __repr__(self) -> str:
        table = self._leading().astype(object).fillna("").to_string(index=False)
        return "\n".join([self._counts(), table, *self._verdicts()])

    def _counts(self) -> str:
        search = to_polars(self.search_accounting).row(0, named=True)
        stopped = (to_polars(self.ledger)["decision"] == "STOP").sum()
        return (
            f"Triage(features: {search['candidates']}, confirmed: {search['confirmed']}, "
            f"unconfirmed: {search['unconfirmed']} where noise alone would give "
            f"{search['unconfirmed_by_noise']:.1f}, stopped: {stopped})"
        )


class _Arguments(Section):
    """Those of `triage`, checked as a study's settings are."""

    windows: int = Field(ge=1)
    window_length: int | None = Field(ge=1)
    families: dict[str, Texts]
    settings: TriageSettings
    candidates: Texts
    controls: Texts | None


class _Factors(Section):
    factors: FactorSettings


def triage(
    frame: "Panel | Frame",
    *,
    windows: int = 10,
    window_length: int | None = None,
    families: Mapping[str, Sequence[str]] | None = None,
    settings: TriageSettings | Mapping[str, Any] | None = None,
    tradable: bool = True,
    costs: CostModel | None = None,
    factors: "Frame | str | Path | Mapping[str, Any] | None" = None,
    candidates: str | Sequence[str] = (),
    controls: str | Sequence[str] | None = None,
    **columns: Any,
) -> Triage:
    """Measure, test and decide on each feature of a panel, as a study's ledger does.

    Args:
        frame: A `Panel`, or a Polars or pandas frame that `columns` describe. Without an `entity`
            the mean test has no firm term, and confirms persistent features too often.
        windows: Stability is judged in this many windows, back from the last period.
        window_length: The periods in a window. By default, a year's.
        families: Each family's features, by name or glob.
        settings: The keys of a study's `triage` section.
        tradable: Whether to compute `tradability`, `ic_decay`, `spread_timeseries` and
            `ic_by_group`. Factors need them, and so turn this on.
        costs: A cost model. By default, the panel's `cost` column; or else `MarketCosts()` if the
            panel has volumes or spreads, and 10 basis points if not.
        factors: Factor returns, dated by the period earned: a frame, the path of a file, or the
            keys of a study's `factors` section.
        candidates: The features to test for whether they add anything, by name or glob.
        controls: What they are tested against. By default, each one's six closest features.
        columns: For a frame, the arguments of `Panel`, such as `date`, `label`, `entity` and
            `features`. Its `frequency` is monthly unless one is given.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> result = pg.triage(panel)
        >>> result.ledger.height == len(panel.features)
        True
    """
    arguments = {
        "windows": windows,
        "window_length": window_length,
        "families": families or {},
        "settings": settings or {},
        "candidates": candidates,
        "controls": controls,
    }
    try:
        given = _Arguments.model_validate(arguments)
    except ValidationError as error:
        raise refusal("Bad arguments to triage", error) from error
    panel = Panel.of(frame, columns, frequency="monthly")
    if not panel.features:
        raise InputError("The panel has no feature to evaluate. Name some as its `features`.")
    known, section = given_factors(
        factors, panel, columns.get("date", "timestamp"), risk_free=False
    )
    market = None if section is None else section.market

    tables = _ledger_tables(panel, given)
    ledger, correlations = tables["ledger"], tables["feature_correlations"]
    limits, costs = given.settings, costs or paper_costs(panel.rows.columns)
    if tradable or known is not None:
        tables |= tradability(panel, ledger, correlations, limits, costs)
    if known is not None:
        spreads, summary = tables["spread_timeseries"], tables["tradability"]
        tables |= feature_alphas(spreads, summary, known, panel.spec, market)
    if given.candidates:
        chosen = choose_controls(
            ledger, correlations, given.candidates, given.controls, limits.closest
        )
        tables |= candidate_tables(panel, chosen, ledger, limits, costs, known, market)
    return Triage(**{name: like(table, frame) for name, table in tables.items()})


def _ledger_tables(panel: Panel, given: _Arguments) -> dict[str, pl.DataFrame]:
    length = given.window_length or panel.spec.periods_per_year
    statistics = period_statistics(panel, given.settings)
    tables = development_triage(
        statistics,
        windows_back(panel.dates.to_list(), length, given.windows),
        panel.spec,
        given.settings,
        length,
        given.families,
        candidates=given.candidates,
        constructed=panel.constructed,
    )
    tables["ledger"] = tables.pop("triage_ledger")
    return tables | {"ic_timeseries": statistics["ic_timeseries"].sort("feature", "timestamp")}


def given_factors(
    factors: Any, panel: Panel, date: str, *, risk_free: bool
) -> tuple[pl.DataFrame | None, FactorSettings | None]:
    """The factors up to the panel's last label, and their settings, from a notebook's argument."""
    if factors is None:
        return None, None
    section = {"path": factors if isinstance(factors, str | Path) else "."}
    try:
        given = {"factors": factors if isinstance(factors, Mapping) else section}
        settings = _Factors.model_validate(given).factors
    except ValidationError as error:
        raise refusal("Bad arguments", error) from error
    known = _read_factors(factors, settings, date, risk_free)
    return known.filter(pl.col("timestamp") <= panel.calendar["known_time"].max()), settings


def _read_factors(
    factors: Any, settings: FactorSettings, panel_date: str, risk_free: bool
) -> pl.DataFrame:
    """The factors of a path, a section or a frame, whose dates may be named like the panel's."""
    if isinstance(factors, str | Path | Mapping):
        return read_factors(settings, risk_free=risk_free)
    frame = to_polars(_with_date_column(factors), _FACTOR_FRAME)
    if not frame.width:
        raise InputError(f"{_FACTOR_FRAME} is empty. Give it dates and a column per factor.")
    named = [n for n in frame.columns if n.casefold() in (panel_date.casefold(), "date")]
    dated = [name for name, kind in frame.schema.items() if kind.is_temporal()]
    date = [*named, *dated, *frame.columns][0]
    dates, _ = read_dates(frame[date], settings, f"{_FACTOR_FRAME}: column '{date}'", "factors")
    names = [name for name in numeric_column_names(frame, _FACTOR_FRAME) if name != date]
    columns = [numeric_column(frame, name, _FACTOR_FRAME).alias(name) for name in names]
    return factor_table(dates, columns, settings, _FACTOR_FRAME, risk_free)


def _with_date_column(frame: Any) -> Any:
    """The frame with a pandas index of dates or periods named `date`, so that it is read."""
    index = getattr(frame, "index", None)
    if hasattr(index, "to_timestamp"):
        frame = frame.to_timestamp(how="end")
    return frame.rename_axis("date") if hasattr(getattr(frame, "index", None), "month") else frame
