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
from panelgrove.study.data import PERIODS_PER_YEAR, Frequency
from panelgrove.study.section import refusal
from panelgrove.study.triage import TriageSettings


@dataclass(frozen=True, repr=False)
class Triage:
    """The tables of one evaluation, each the kind of frame that went in."""

    ledger: Any
    ic_timeseries: Any
    coverage_profile: Any
    feature_windows: Any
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

    `label` is the return earned over the `horizon` periods after the row's date, when its features
    are known. Rows whose label is not known before `holdout_start` are left unread. Stability is
    judged in the last `windows` runs of `window_length` periods, a year unless it is given.
    `settings` takes the keys of a study's `triage` section. Without `entity`, nothing follows a
    firm through time, and `tradable=False` skips the three tables on trading.
    """
    panel = {"date": date, "entity": entity, "size": size, "group": group, "frequency": frequency}
    target = {"horizon": horizon, "variant": variant, "winsorize": winsorize}
    length = PERIODS_PER_YEAR.get(frequency, 1) if window_length is None else window_length
    study = _study(
        panel={"path": ".", "sample_firms": sample_firms, **panel},
        label={"column": label, "timing": "forward", **target},
        folds={"count": windows, "train": "expanding", "validation": length},
        holdout={"start": holdout_start or datetime.date.max},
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
