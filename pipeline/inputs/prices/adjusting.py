"""Putting the parts of a bar on the close's scale, and what a file says of each day's return."""

import numpy as np
import polars as pl

from panelgrove.errors import Unsettled
from panelgrove.inputs.names import plain_name
from panelgrove.study.prices import PriceSettings

BESIDE_CLOSE = ("unadjusted", "adjusted", "previous_close", "change")
"""The columns that bear on the close. Only `previous_close` is left of them in adjusted bars."""

ROUNDING = 0.002
"""A stated previous close within this share of the last one is the same."""
_SPLIT = np.log(1.2)
_BARS_AROUND = 21
_CLOSE, _FOLLOWS = pl.col("close"), pl.col("symbol") == pl.col("symbol").shift()


def is_adjusted(column: str) -> bool:
    """Whether a column's name says that it is adjusted for splits."""
    name = plain_name(column)
    return "adj" in name and "unadj" not in name


def adjusted_alike(bars: pl.DataFrame, prices: PriceSettings, notes: list[str]) -> pl.DataFrame:
    """Clean bars with every part on the scale of the close, and with any `previous_close`."""
    if "unadjusted" in bars.columns:
        bars = _scaled(bars, prices, notes)
    stated = [
        _stated_previous_close(bars, name, prices)
        for name in ("previous_close", "change")
        if name in bars
    ]
    for other in {"adjusted", "unadjusted"}.intersection(bars.columns):
        # Where one close jumps and the other does not, the jump is no return.
        own, move = (_growth(pl.col(name)).log() for name in ("close", other))
        calm = ((own - move).abs() > _SPLIT) & (move.abs() < own.abs() / 2)
        stated.append(pl.when(calm).then(_CLOSE / _growth(pl.col(other))))
    previous = bars.select(previous_close=pl.coalesce(*stated, None)).to_series()
    return bars.select(pl.exclude(BESIDE_CLOSE), *[previous] * (previous.count() > 0))


def _growth(price: pl.Expr) -> pl.Expr:
    return pl.when(_FOLLOWS & (price > 0) & (price.shift() > 0)).then(price / price.shift())


def _scaled(bars: pl.DataFrame, prices: PriceSettings, notes: list[str]) -> pl.DataFrame:
    """The bars with their other prices and their volume adjusted as the close is.

    Close times volume stays the money traded. What is adjusted already is not scaled again.
    """
    ratio = _CLOSE / pl.col("unadjusted")
    bars = bars.with_columns(factor=pl.when(ratio.is_between(0, np.inf, "none")).then(ratio))
    factor, named, scaled = pl.col("factor"), prices.columns(), []
    for parts in (["open"], ["high", "low"]):
        if parts[0] in named and not is_adjusted(named[parts[0]]):
            done = _is_adjusted_already(bars, (pl.col(parts[0]) * pl.col(parts[-1])).sqrt())
            scaled.append(pl.col(parts) * pl.when(done).then(1.0).otherwise(factor))
            if done.any():
                notes.append(f"did not scale the {' and '.join(parts)} where adjusted already.")
    if "volume" in named and not is_adjusted(named["volume"]):
        step = _growth(factor)
        splits = bars.select(pl.when(step.log().abs() > _SPLIT).then(step).otherwise(1.0))
        if _ignores_splits(bars, np.flatnonzero(splits.to_series() != 1)):
            notes.append(f"'{named['volume']}' is adjusted for splits already.")
            bars = bars.with_columns(split=splits.to_series())
            factor *= (pl.col("split").cum_prod(reverse=True) / pl.col("split")).over("symbol")
        scaled.append(pl.col("volume") / factor)
    if "previous_close" in bars.columns and not is_adjusted(prices.previous_close or ""):
        scaled.append(pl.col("previous_close") * pl.col("factor"))
    return bars.with_columns(scaled).drop("factor", "split", strict=False)


def _is_adjusted_already(bars: pl.DataFrame, price: pl.Expr) -> pl.Series:
    """Whether `price` lies nearer the adjusted close than the raw one.

    A firm's own bars decide where they are clear, since the files of a folder may differ.
    """
    raw, adjusted = ((price / pl.col(name)).log().abs() for name in ("unadjusted", "close"))
    votes, vote = bars.select("symbol", vote=(raw - adjusted).sign().fill_nan(0)), pl.col("vote")
    own = pl.when(vote.sum() ** 2 > 16 * vote.abs().sum()).then(vote.sum()).over("symbol")
    return votes.select(own.fill_null(vote.sum()) > 0).to_series()


def _ignores_splits(bars: pl.DataFrame, splits: np.ndarray) -> bool:
    """Whether the volume stays level across most splits, where raw shares would multiply."""
    firm, votes = bars["symbol"].to_physical().to_numpy(), 0.0
    logs = bars.select(pl.col("volume", "factor").log()) if len(splits) else bars
    for row in splits:
        first, stop = np.searchsorted(firm, [firm[row], firm[row] + np.int64(1)])
        sides = (
            logs[max(first, row - _BARS_AROUND) : row],
            logs[row : min(stop, row + _BARS_AROUND)],
        )
        before, after = (side.median().to_numpy()[0] for side in sides)
        shares, ratio = after - before
        if np.isfinite(shares) and abs(ratio) > _SPLIT:
            votes += np.sign(abs(shares - ratio) - abs(shares)) * abs(ratio)
    return votes > 0


def _stated_previous_close(bars: pl.DataFrame, role: str, prices: PriceSettings) -> pl.Expr:
    """The previous close by the file's own account. A change may be in percent or a fraction."""
    value = pl.col(role)
    readings = [value] if role != "change" else [_CLOSE / (1 + value / unit) for unit in (100, 1)]
    differs = [_FOLLOWS & ((stated / _CLOSE.shift() - 1).abs() > ROUNDING) for stated in readings]
    counts = [bars.select(rows.sum()).item() for rows in differs]
    if 4 * min(counts) > len(bars):
        raise Unsettled(
            f"{prices.path}: '{getattr(prices, role)}' disagrees with '{prices.close}' on "
            f"{min(counts) / len(bars):.0%} of the bars, too many for splits and dividends. Name "
            f"another column in prices.{role}, or remove that setting.",
            **{role: None},
        )
    stated = readings[int(np.argmin(counts))]
    return pl.when(stated.is_between(0, np.inf, "none")).then(stated)
