"""The whole evaluation of one frame, without a study file."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from panelgrove.evaluation.alphas import feature_alphas
from panelgrove.evaluation.candidates.protocol import assay, choose_controls
from panelgrove.evaluation.ledger.development import development_triage
from panelgrove.evaluation.ledger.stability import windows_back
from panelgrove.evaluation.notebook_factors import factor_section, given_factors
from panelgrove.evaluation.periods import period_statistics
from panelgrove.evaluation.tradability.blocks import Plan, measure_block, tables_of_blocks
from panelgrove.inputs.frames import Frame, like, to_polars
from panelgrove.panel.from_frame import _study_of
from panelgrove.panel.panel import Panel
from panelgrove.study.data import PERIODS_PER_YEAR, Frequency
from panelgrove.study.folds import FoldSettings
from panelgrove.study.triage import TriageSettings

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = ("feature", "decision", "confirmed", "ic_mean", "t", "ic_ir", "hit_rate")
_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Triage:
    """The tables of one evaluation, each the kind of frame that went in.

    Each is the study's table of that name, and `ledger` is `triage_ledger`. Those on trading,
    factors and candidates are None unless they were asked for.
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


def triage(
    frame: Frame,
    *,
    features: str | Sequence[str],
    label: str,
    date: str,
    entity: str | None = None,
    size: str | None = None,
    group: str | None = None,
    frequency: Frequency = "monthly",
    horizon: int = 1,
    variant: Literal["raw", "winsorized", "two_class"] = "raw",
    winsorize: float = 0.01,
    holdout_start: datetime.date | str | None = None,
    windows: int = 10,
    window_length: int | None = None,
    families: Mapping[str, Sequence[str]] | None = None,
    composites: Mapping[str, Sequence[str] | Mapping[str, int]] | None = None,
    interactions: Mapping[str, Sequence[str]] | None = None,
    sample_firms: int | None = None,
    settings: TriageSettings | Mapping[str, Any] | None = None,
    tradable: bool = True,
    timing: Literal["forward", "same_period", "price", "features_lagged"] = "forward",
    factors: "Frame | str | Path | Mapping[str, Any] | None" = None,
    candidates: str | Sequence[str] = (),
    controls: str | Sequence[str] | None = None,
) -> Triage:
    """Measure, test and decide on each feature of a long panel, as a study's ledger does.

    Args:
        frame: A Polars or pandas panel with a row per firm and period, in any order.
        features: The numeric columns to evaluate, by name or glob, known at the row's date.
        label: The column of returns or prices, as `timing` says.
        date: The column of dates.
        entity: The column that names the firm. Without it, nothing follows a firm through time,
            so the mean test has no firm term and confirms persistent features too often.
        size: The column of market values, for value weights and the ICs that allow for size.
        group: The column of sectors, for the neutral IC.
        frequency: The length of a period: `daily`, `weekly`, `monthly` or `quarterly`.
        horizon: The number of periods that a label spans.
        variant: What ICs and quantile returns use: the `raw` label, the `winsorized` one, or
            `two_class`, which is 1 above the date's median.
        winsorize: The share of each tail that the `winsorized` variant clips, within a date.
        holdout_start: Rows whose label is not known before this day are left unread.
        windows: Stability is judged in this many windows, back from the last period.
        window_length: The periods in a window. By default, a year's.
        families: Each family's features, by name or glob.
        composites: New features, each the mean of its members' centred ranks. Give a list of
            members, or a mapping from members to signs.
        interactions: New features, each the product of two members' centred ranks.
        sample_firms: Use only this many firms, chosen by a hash of `entity`.
        settings: The keys of a study's `triage` section.
        tradable: Whether to compute `tradability`, `ic_decay`, `spread_timeseries` and
            `ic_by_group`. Factors need them, and so turn this on.
        timing: As a study's `label.timing`. With `forward`, the label was earned over the `horizon`
            periods after the row's date, and with `same_period`, in the row's own period.
        factors: Factor returns, dated by the period earned: a frame, the path of a file, or the
            keys of a study's `factors` section.
        candidates: The features to test for whether they add anything, by name or glob.
        controls: What they are tested against. By default, each one's six closest features.
    """
    panel = {"date": date, "entity": entity, "size": size, "group": group, "frequency": frequency}
    target = {"horizon": horizon, "variant": variant, "winsorize": winsorize}
    length = PERIODS_PER_YEAR.get(frequency, 1) if window_length is None else window_length
    sections = {
        "panel": {"sample_firms": sample_firms, **panel},
        "label": {"column": label, "timing": timing, **target},
        "families": families or {},
        "constructed": {"composites": composites or {}, "interactions": interactions or {}},
        "triage": settings or {},
        "candidates": candidates,
        "controls": controls,
        "factors": factor_section(factors),
    }
    study = _study_of(to_polars(frame), holdout_start, sections)
    folds = FoldSettings(count=windows, train="expanding", validation=length)
    study = study.model_copy(update={"folds": folds})
    ranked = Panel(
        frame,
        features=features,
        label=label,
        timing=timing,
        holdout_start=holdout_start,
        composites=composites,
        interactions=interactions,
        sample_firms=sample_firms,
        **panel,
        **target,
    )  # type: ignore[arg-type]
    returns = ranked.returns
    statistics = period_statistics(ranked, study.triage)
    dates = statistics["period_quantiles"]["timestamp"].to_list()
    tables = development_triage(
        statistics,
        windows_back(dates, length, windows),
        ranked.spec,
        study.triage,
        length,
        study.families,
        None,
        study.candidates,
        study.constructed.names,
    )
    tables["ledger"] = tables.pop("triage_ledger")
    tables["ic_timeseries"] = statistics["ic_timeseries"].sort("feature", "timestamp")
    del statistics
    ledger, correlations = tables["ledger"], tables["feature_correlations"]
    known = given_factors(factors, study)
    if tradable or known is not None:
        calendar = ranked.rows.select("timestamp", "period")[ranked.starts[:-1]]
        plan = Plan.of(calendar, ledger, correlations, study)
        tables |= tables_of_blocks([measure_block(ranked, None, returns, plan, study)], plan, study)
    if known is not None:
        tables |= feature_alphas(tables["spread_timeseries"], tables["tradability"], known, study)
    if study.candidates:
        chosen = choose_controls(ledger, correlations, study)
        tables |= assay(ranked, chosen, ledger, known, study)
    return Triage(**{name: like(table, frame) for name, table in tables.items()})
