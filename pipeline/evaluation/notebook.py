"""The whole evaluation of one frame, without a study file."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import ValidationError

from panelgrove.evaluation.ledger.development import triage_tables
from panelgrove.evaluation.ledger.stability import windows_back
from panelgrove.evaluation.notebook_rows import development_rows
from panelgrove.evaluation.periods import period_statistics
from panelgrove.evaluation.preparation import rank_block
from panelgrove.evaluation.tradability.by_date import trading_statistics
from panelgrove.evaluation.tradability.summary import tradability
from panelgrove.inputs.frames import Frame, like, to_polars
from panelgrove.study import Study
from panelgrove.study.data import PERIODS_PER_YEAR, YEARS, Frequency
from panelgrove.study.section import refusal
from panelgrove.study.triage import TriageSettings


@dataclass(frozen=True, repr=False)
class Triage:
    """The tables of one evaluation, each the kind of frame that went in."""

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
    tradability: Any = None
    ic_decay: Any = None
    spread_timeseries: Any = None

    def __repr__(self) -> str:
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
) -> Triage:
    """Measure, test and decide on each feature of a long panel, as a study's ledger does.

    Args:
        frame: A Polars or pandas panel with a row per firm and period, in any order.
        features: The numeric column or columns to evaluate. They are known at the row's date.
        label: The column of returns earned over the `horizon` periods after the row's date.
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
        tradable: Whether to compute `tradability`, `ic_decay` and `spread_timeseries`.
    """
    panel = {"date": date, "entity": entity, "size": size, "group": group, "frequency": frequency}
    target = {"horizon": horizon, "variant": variant, "winsorize": winsorize}
    length = PERIODS_PER_YEAR.get(frequency, 1) if window_length is None else window_length
    study = _study(
        panel={"path": ".", "sample_firms": sample_firms, **panel},
        label={"column": label, "timing": "forward", **target},
        folds={"count": windows, "train": "expanding", "validation": length},
        holdout={"start": holdout_start or datetime.date(YEARS[-1], 12, 31)},
        families=families or {},
        constructed={"composites": composites or {}, "interactions": interactions or {}},
        triage=settings or {},
    )
    ranked = rank_block(development_rows(to_polars(frame), features, study), study)
    statistics = period_statistics(ranked, study)
    dates = statistics["period_shapes"]["timestamp"].to_list()
    tables = triage_tables(statistics, windows_back(dates, length, windows), study)
    tables["ledger"] = tables.pop("triage_ledger")
    tables["ic_timeseries"] = statistics["ic_timeseries"].sort("feature", "timestamp")
    del statistics
    if tradable:
        returns = ranked.rows.select("symbol", pl.col("period") + 1, value="label")
        by_date = trading_statistics(
            ranked, None, returns if horizon == 1 else None, tables["ledger"], study
        )
        tables |= tradability(by_date, study)
    return Triage(**{name: like(table, frame) for name, table in tables.items()})


def _study(**sections: Any) -> Study:
    try:
        study = Study.model_validate(sections)
    except ValidationError as error:
        raise refusal("Bad arguments to triage", error) from error
    # Messages about the data begin with its path.
    return study.model_copy(
        update={"panel": study.panel.model_copy(update={"path": Path("frame")})}
    )
