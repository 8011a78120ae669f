"""Signals from a Polars or pandas frame of daily bars."""

import logging
from collections.abc import Mapping
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from panelgrove.inputs.prices.bars import clean_bars, trading_days
from panelgrove.panel.frames import (
    Frame,
    date_column,
    key_column,
    like,
    numeric_column,
    time_series,
    to_polars,
)
from panelgrove.panel.periods import Periods
from panelgrove.signals.faults import faults_before, in_words, mend
from panelgrove.signals.panel import period_rows, prepare, price_panel
from panelgrove.study.data import Frequency
from panelgrove.study.prices import BAR_COLUMNS, OwnSignal
from panelgrove.study.section import refusal

_log = logging.getLogger(__name__)


def signals_from_prices(
    bars: Frame,
    frequency: Frequency = "monthly",
    market: "Frame | None" = None,
    signals: Mapping[str, Any] | None = None,
    date: str = "timestamp",
    entity: str = "symbol",
) -> Frame:
    """A panel of every signal that daily bars allow, by timestamp (the period's end) and symbol.

    A row uses the days of its own period and earlier ones. A period that is not over has no rows.
    False jumps are mended first, and `price_faults` lists them.

    Args:
        bars: A row per firm and day, with the adjusted `close`, and any of `open`, `high`, `low`
            and `volume`, adjusted in the same way. An exchange's `previous_close` mends splits.
        frequency: `monthly` or `weekly`.
        market: timestamp and close of a daily index. Without one, the bars make their own.
        signals: Further signals, as in the study file's `prices.signals`.
        date: The date column.
        entity: The column that names the firm.

    Example:
        >>> from panelgrove.simulation import simulate_prices
        >>> panel = signals_from_prices(simulate_prices(firms=5, days=300))
        >>> "mom_12_1" in panel.columns
        True
    """
    try:
        own = TypeAdapter(dict[str, OwnSignal]).validate_python(signals or {})
    except ValidationError as error:
        raise refusal("`signals` is not valid", error) from error
    panel = price_panel(_bars(bars, date, entity), frequency, _market(market), own)
    if len(faults := faults_before(panel.mended.faults)):
        _log.warning("Note: price_faults(bars) lists %s.", in_words(faults))
    return like(panel.signals.drop("stated"), bars)


def price_faults(bars: Frame, date: str = "timestamp", entity: str = "symbol") -> Frame:
    """The false and doubtful jumps in daily bars, as in a study's table of that name.

    The arguments are those of `signals_from_prices`.

    Example:
        >>> from panelgrove.simulation import simulate_prices
        >>> bars = simulate_prices(firms=5, days=300)
        >>> bars[100, "close"] *= 10
        >>> price_faults(bars).select("symbol", "kind", "action").rows()
        [('T000', 'bad tick', 'mended')]
    """
    daily = _bars(bars, date, entity)
    return like(faults_before(mend(daily, trading_days(daily), Periods("weekly")).faults), bars)


def summarize_periods(
    bars: Frame,
    frequency: Frequency = "monthly",
    market: "Frame | None" = None,
    date: str = "timestamp",
    entity: str = "symbol",
) -> pl.DataFrame:
    """The rows that `signal_expressions` read. The arguments are those of `signals_from_prices`.

    Each firm has a row for every period from its first to its last, in order, with the period's
    last `close`, its `days` with a bar, and sums over those days.

    Example:
        >>> from panelgrove.simulation import simulate_prices
        >>> rows = summarize_periods(simulate_prices(firms=5, days=300))
        >>> rows["days"][0]
        22.0
    """
    mended, calendar, index = prepare(_bars(bars, date, entity), frequency, _market(market))
    rows = period_rows(mended.bars, frequency, calendar, index).drop("last_bar")
    return rows.drop_nulls("timestamp").cast({"symbol": pl.String})


def _bars(given: Frame, date: str, entity: str) -> pl.DataFrame:
    owner = "`bars`"
    frame = to_polars(given, owner)
    held = [
        name
        for name in (*BAR_COLUMNS, "previous_close")
        if name in frame.columns or name == "close"
    ]
    if not {"high", "low"} <= set(held):
        held = [name for name in held if name not in ("high", "low")]
    columns = {name: numeric_column(frame, name, owner) for name in held}
    keys = {
        "timestamp": date_column(frame, date, owner),
        "symbol": key_column(frame, entity, owner),
    }
    return clean_bars(pl.DataFrame(keys | columns), owner)


def _market(given: "Frame | None") -> pl.DataFrame | None:
    if given is None:
        return None
    return time_series(given, "`market`", ["close"]).fill_nan(None).drop_nulls("close")
