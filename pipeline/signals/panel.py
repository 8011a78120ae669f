"""From daily bars to a panel of signals, the closes that labels are built from, and an index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.inputs.names import LIQUIDITY_ROLES, VALUE_ROLES, named_roles
from panelgrove.inputs.prices.bars import key_arrays, trading_days, whole_periods
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.keys import KEYS, feature_column
from panelgrove.panel.names import glob_matches
from panelgrove.panel.periods import Periods
from panelgrove.signals.expressions import INPUTS, signal_expressions
from panelgrove.signals.faults import Mended, mend
from panelgrove.signals.own import with_own_signals
from panelgrove.signals.summary import market_index, summarize
from panelgrove.study import Study
from panelgrove.study.data import Frequency
from panelgrove.study.liquidity import SIGNALS
from panelgrove.study.prices import OwnSignal

_RESERVED = ("timestamp", "symbol", "stated", "decision_time", "label", "period", "value")
_LONGEST_DAILY_STEP = 4
_BLOCK_BARS = 1_000_000


@dataclass(frozen=True)
class PricePanel:
    """What daily bars give a study."""

    signals: pl.DataFrame
    """timestamp, symbol, stated (the firm's last day in the period) and a column a signal."""
    closes: pl.DataFrame
    """timestamp, symbol and value, the last close, also of periods too thin for a row."""
    market: pl.DataFrame
    """timestamp and close, of the market that was given or else of the bars' own index."""
    notes: list[str]
    mended: Mended


def prepare(
    bars: pl.DataFrame, frequency: Frequency, market: pl.DataFrame | None
) -> tuple[Mended, pl.DataFrame, pl.DataFrame]:
    """The mended bars, the periods that are over, and the given market or else the bars' index."""
    days = trading_days(bars)
    if (days.to_physical().diff().drop_nulls() > _LONGEST_DAILY_STEP).sum() > len(days) / 2:
        raise InputError(
            "The prices are not daily. Give daily bars, or use the file as a panel, with "
            "label.timing: price."
        )
    calendar = whole_periods(days, Periods(frequency))
    if calendar.is_empty():
        raise InputError(f"The prices cover no whole {frequency} period. Give a longer history.")
    mended = mend(bars, days, Periods(frequency))
    if market is None:
        market = market_index(mended.bars.with_columns(close=mended.seen), days)
    return mended, calendar, market.select("timestamp", "close")


def period_rows(
    bars: pl.DataFrame, frequency: Frequency, calendar: pl.DataFrame, market: pl.DataFrame
) -> pl.DataFrame:
    """The summary of each firm and period. One that is not over has no timestamp."""
    rows = summarize(bars, Periods(frequency), market)
    at = rows.select("period").join(calendar, on="period", how="left", maintain_order="left")
    rows, close = rows.hstack(at.drop("period")), pl.col("close")
    if calendar["period"][-1] - calendar["period"][0] < len(calendar):
        return rows
    # Through a period in which the exchange was shut, the last close stands.
    shut = pl.col("timestamp").is_null()
    marked = pl.when(shut).then(close).otherwise(close.fill_null(np.nan))
    return rows.with_columns(marked.forward_fill().fill_nan(None))


def price_panel(
    bars: pl.DataFrame,
    frequency: Frequency,
    market: pl.DataFrame | None = None,
    own: Mapping[str, OwnSignal] | None = None,
) -> PricePanel:
    """Signals of the bars that `clean_bars` gave, in the order of period and firm."""
    held = {*bars.columns, "market"}
    expressions = signal_expressions(frequency, held)
    if taken := {*_RESERVED, *expressions}.intersection(own or ()):
        raise InputError(f"prices.signals: the name '{min(taken)}' is taken. Choose another.")
    mended, calendar, index = prepare(bars, frequency, market)

    # A close that was only carried forward through a whole period is no price.
    traded = pl.col("v_sum") > 0 if "volume" in held else pl.lit(False)
    moved = (pl.col("r2_sum") > 0) | (pl.col("r_days") == 0)
    priced = pl.col("timestamp").is_not_null() & (traded | moved)
    enough = pl.col("days") >= (pl.col("trading_days") * 3 // 4)
    stated = pl.col("last_day").cast(pl.Int32).cast(pl.Date).alias("stated")

    def compute(block: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        earned, block = block["earned"], block.drop("earned")
        rows = period_rows(block, frequency, calendar, index)
        table = rows.lazy().select("period", *KEYS, stated, *expressions.values())
        numbers = pl.col(pl.Float64)
        made = table.with_columns(pl.when(numbers.is_finite()).then(numbers))
        signals = made.collect(engine="in-memory")
        if own:
            signals = with_own_signals(signals, block, Periods(frequency), index, own)
        value = earned.gather(rows["last_bar"])
        closes = rows.select(*KEYS, value=value, priced=priced, kept=priced & enough)
        return signals.drop("period"), closes.fill_null(False)

    blocks = _blocks(mended.bars.with_columns(earned=mended.earned))
    tables, parts = zip(*thread_map(compute, blocks), strict=True)
    closes = pl.concat(parts, rechunk=True)
    order = _in_date_order(closes["timestamp"], calendar["timestamp"])

    def chosen(frame: pl.DataFrame, flag: str) -> pl.DataFrame:
        rows = pl.Series(order[closes[flag].to_numpy()[order]])
        # A column at a time stays in the processor's cache.
        gathered = thread_map(lambda column: column.rechunk().gather(rows), frame)
        return pl.DataFrame(gathered).cast({"symbol": pl.String})

    signals = chosen(pl.concat(tables), "kept")
    if signals.is_empty():
        raise InputError(
            f"No firm has bars on most days of a {frequency} period. Check prices.date and "
            "prices.entity."
        )
    notes = _left_out(frequency, held)
    if (last := bars.select(pl.max("timestamp")).item()) > calendar["timestamp"][-1]:
        notes.append(f"the prices end on {last}, in a period that is not over, so it has no row.")
    closes = chosen(closes.select(*KEYS, "value"), "priced")
    return PricePanel(signals, closes, index, notes, mended)


def _blocks(bars: pl.DataFrame) -> list[pl.DataFrame]:
    """Whole firms, about `_BLOCK_BARS` at a time."""
    firm = key_arrays(bars)[0]
    starts = np.unique(np.searchsorted(firm, firm[::_BLOCK_BARS])).tolist()
    return [bars[start:stop] for start, stop in pairwise([*starts, len(bars)])]


def _in_date_order(timestamps: pl.Series, ends: pl.Series) -> np.ndarray:
    """The rows' stable order by date. No two periods end in one week, so 16 bits radix-sort."""
    week = (timestamps.to_physical() - ends.to_physical()[0]).fill_null(0) // 7
    return np.argsort(week.cast(pl.UInt16).to_numpy(), kind="stable").astype(np.uint32)


def _left_out(frequency: Frequency, held: set[str]) -> list[str]:
    return [
        f"without prices.{source}, left out {', '.join(signal_expressions(frequency, [source]))}."
        for source in INPUTS
        if source not in held
    ]


def panel_columns(signals: Sequence[str], study: Study) -> list[pl.Expr]:
    """The stored panel's columns beside its keys: those with a role, then the features, sorted."""

    def meant(entries: Sequence[str], setting: str) -> set[str]:
        found = {entry: glob_matches(entry, signals) for entry in entries}
        for entry, names in found.items():
            if not names:
                hint = suggestion(entry, list(signals), f"They are {', '.join(signals)}.")
                raise InputError(f"{setting}: the prices give no signal '{entry}'. {hint}")
        return {name for names in found.values() for name in names}

    panel = study.panel
    named = {role: name for role, name in named_roles(study).items() if role in VALUE_ROLES}
    roles = {role: min(meant([name], VALUE_ROLES[role])) for role, name in named.items()}
    if panel.features is None:
        features = set(signals) - {n for role, n in roles.items() if role not in LIQUIDITY_ROLES}
    else:
        features = meant(panel.features, "panel.features")
    if not (features := features - meant(panel.exclude, "panel.exclude")):
        raise InputError("No signal is left as a feature. Check panel.features and panel.exclude.")
    roles |= {role: n for role, n in SIGNALS.items() if n in signals and role not in roles}
    stored = roles | {feature_column(name): name for name in sorted(features)}
    return [pl.col(name).alias(column) for column, name in stored.items()]
