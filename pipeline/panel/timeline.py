"""A panel's rows with their labels, their times and their side of the seal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from panelgrove.panel.calendar import DEVELOPMENT, PARTS, build_calendar, execution_days
from panelgrove.panel.histories import Histories, sample_firms
from panelgrove.panel.labels import Labels
from panelgrove.panel.periods import Periods
from panelgrove.study import Study


@dataclass(frozen=True)
class Timeline:
    """Everything about a study's rows but their features."""

    rows: pl.DataFrame
    """timestamp, symbol, period, decision_time, known_time, label and part, of the kept rows. With
    a delay, also execution_time and label_no_delay."""
    returns: pl.DataFrame | None
    """symbol, period (in which it was earned), value and known_time, sealed ones included."""
    accounting: pl.DataFrame
    """reason and rows, which add up to the panel's rows."""
    calendar: pl.DataFrame
    """timestamp, period, decision_time, known_time and part, of each period that has rows."""
    seal: date
    """The holdout's first day."""
    label_only_rows: int
    """The rows of the label file that `label.unmatched: allow` dropped."""
    executions: pl.DataFrame | None = None
    """A panel's `executions`, each with its known_time, sealed ones included."""


def decision_times(
    keys: pl.DataFrame, label_dates: pl.Series, study: Study
) -> tuple[pl.DataFrame, Periods]:
    """timestamp, symbol and decision_time of each of `keys`, and the study's periods."""
    periods = Periods.of(study.panel.frequency, keys["timestamp"], label_dates)
    times = build_calendar(keys, periods, study)[0].select("timestamp", "decision_time")
    return keys.drop("stated").join(times, on="timestamp", maintain_order="left"), periods


def build_timeline(
    keys: pl.DataFrame,
    label: pl.DataFrame,
    study: Study,
    left_out: pl.Series | None = None,
    daily: Mapping[str, pl.DataFrame] | None = None,
) -> Timeline:
    """Label and seal a panel. Both frames have passed the checks of their keys and values.

    `left_out` says why each of `keys` is outside the universe, and is null for those inside. The
    whole panel sets the labels, the decision times and the seal, so a universe moves none of them.
    `daily` holds the `execution_tables` of a label that comes from daily prices.
    """
    periods = Periods.of(study.panel.frequency, keys["timestamp"], label["timestamp"])
    days, delay = daily["trading_days"].to_series() if daily else None, study.label.delay
    calendar, seal = build_calendar(keys, periods, study, days)
    labels = undelayed = Labels(keys, label, periods, study.label)
    if daily and delay:
        labels = Labels(keys, daily["executions"], periods, study.label)

    order = _by_period_and_firm(labels.period, labels.firm)
    firm, period = labels.firm[order], labels.period[order]
    firsts = np.searchsorted(period, periods.number(calendar["timestamp"]))
    sizes = np.diff(firsts, append=len(period))
    day = np.repeat(np.arange(len(calendar), dtype=np.uint32), sizes)
    rows_of = {part: np.repeat((calendar["part"] == part).to_numpy(), sizes) for part in PARTS}
    inside = np.ones(len(keys), bool) if left_out is None else left_out.is_null().to_numpy()[order]
    chosen = _chosen_firms(labels.firms, firm[rows_of[DEVELOPMENT] & inside], study)
    value = labels.build(firm, period)
    if daily and delay:
        # A stock with no trade on the day of execution has no price for its label to start from.
        traded = daily["executions"].select(pl.col("can_buy") | pl.col("can_sell")).to_series()
        cells = labels.label_firm, labels.label_period, traded.cast(pl.Float64).to_numpy()
        value[Histories(len(labels.firms), *cells).at(firm, period) != 1] = np.nan

    sampled, labelled = chosen.take(firm) & inside, ~np.isnan(value)
    development, straddling, holdout, later = (rows_of[part] & sampled for part in PARTS)
    has_source = labels.has_source(firm, period)
    reasons = {
        "development_labelled": development & labelled,
        "development_no_label_row": development & ~has_source,
        "development_label_missing": development & has_source & ~labelled,
        "straddles_seal": straddling,
        "holdout_labelled": holdout & labelled,
        "holdout_unlabelled": holdout & ~labelled,
        "after_holdout": later,
        "firm_not_sampled": ~sampled & inside,
    }
    accounting = pl.DataFrame(
        {"reason": list(reasons), "rows": [int(np.count_nonzero(r)) for r in reasons.values()]}
    )
    if left_out is not None:
        outside = left_out.drop_nulls().alias("reason").value_counts(name="rows").sort("reason")
        accounting = pl.concat([accounting, outside], how="vertical_relaxed")

    origin = int(min(calendar["period"][0], labels.label_period.min(initial=period[0])))
    calendar = calendar.with_columns(pl.col("period") - origin)
    kept = development | holdout
    rows = calendar[day[kept]].with_columns(
        symbol=labels.firms.gather(firm[kept]), label=pl.Series(value[kept], nan_to_null=True)
    )
    if left_out is not None:
        calendar = calendar.filter(np.bincount(day[inside], minlength=len(calendar)) > 0)
    columns = ["timestamp", "symbol", "period", "decision_time", "known_time", "label", "part"]
    if delay:
        at_once = undelayed.build(undelayed.firm[order], period)[kept]
        rows = rows.with_columns(label_no_delay=pl.Series(at_once, nan_to_null=True))
        columns += ["execution_time", "label_no_delay"]
    ends = partial(execution_days, periods, days=days, delay=delay)
    returns = None if study.panel.entity is None else _returns(labels, chosen, ends, origin)
    dropped = len(undelayed.label_only()) if study.label.unmatched == "allow" else 0
    executions = None if returns is None else _executions(labels, daily, periods, ends, origin)
    return Timeline(rows.select(columns), returns, accounting, calendar, seal, dropped, executions)


def _executions(
    labels: Labels,
    daily: Mapping[str, pl.DataFrame] | None,
    periods: Periods,
    ends: Callable[[np.ndarray], np.ndarray],
    origin: int,
) -> pl.DataFrame | None:
    """A panel's `executions`: who could be traded by daily prices, or else the label's gaps."""
    if daily:
        rows = daily["executions"]
        period = periods.number(rows["timestamp"])
        rows, known = rows.select("symbol", "can_buy", "can_sell", value="earned"), period + 1
    elif (gaps := labels.gaps(periods)) is not None:
        period = gaps["period"].to_numpy()
        known = np.maximum(period + 1, gaps["resumed"].to_numpy())
        rows = gaps.select("symbol", "suspended", "value")
    else:
        return None
    rows = rows.with_columns(period=pl.Series(period - origin, dtype=pl.Int32))
    return rows.with_columns(known_time=ends(known)).sort("known_time", "period", "symbol")


def _by_period_and_firm(period: np.ndarray, firm: np.ndarray) -> np.ndarray | slice:
    key = pl.Series((period.astype(np.int64) << 32) + firm)
    return slice(None) if key.is_sorted() else key.arg_sort().to_numpy()


def _chosen_firms(firms: pl.Series, in_development: np.ndarray, study: Study) -> np.ndarray:
    """Which firms are sampled: from development rows, so that no sealed row displaces one."""
    if study.panel.sample_firms is None:
        return np.ones(len(firms), dtype=bool)
    candidates = firms.filter(np.bincount(in_development, minlength=len(firms)) > 0)
    return firms.is_in(sample_firms(candidates, study.panel.sample_firms).implode()).to_numpy()


def _returns(
    labels: Labels, chosen: np.ndarray, ends: Callable[[np.ndarray], np.ndarray], origin: int
) -> pl.DataFrame | None:
    if (single := labels.single_period_returns()) is None:
        return None
    kept = ~np.isnan(single[0]) & chosen.take(labels.label_firm)
    value, period, firm = (column[kept] for column in (*single, labels.label_firm))
    order = _by_period_and_firm(period, firm)
    return pl.DataFrame(
        {
            "symbol": labels.firms.gather(firm[order]),
            "period": pl.Series(period[order] - origin, dtype=pl.Int32),
            "value": value[order],
            "known_time": ends(period[order]),
        }
    )
