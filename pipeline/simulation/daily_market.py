"""The demo's market: daily bars with planted effects of a realistic size, and a few faults."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

FIRST_DAY, LAST_DAY = date(2007, 1, 2), date(2024, 12, 31)
FIRST_FIRMS, LATER_FIRMS = 300, 100
SECTORS = 8
ILLIQUID_SHARE = 0.3
FAILURE = 0.05
"""A firm is delisted when its price falls to this share of its highest."""

# The next month's return, in the firm's own deviations, per deviation of the signal.
MOMENTUM, ILLIQUID_REVERSAL, VOLATILE_VOLUME = 0.052, -0.15, 0.14
PREMIUM_DEVIATION = np.array([0.05, 0.04, 0.02])
"""How much each of the three varies from month to month, which no portfolio can diversify."""


class Fault(NamedTuple):
    """Prices that are `ratio` times the true ones, from the `first` day to the `last`."""

    kind: str
    symbol: str
    first: date
    last: date
    ratio: float


FAULTS = (
    Fault("split", "S001", date(2014, 6, 9), LAST_DAY, 1 / 4),
    Fault("bad tick", "S002", date(2017, 3, 14), date(2017, 3, 14), 10),
    Fault("change of unit", "S003", date(2020, 9, 8), date(2020, 11, 17), 100),
)
PLANTED = {
    "mom_12_1": "momentum predicts higher returns, and more so in firms that trade less",
    "st_rev": f"last month's return reverses, but only in the least traded {ILLIQUID_SHARE:.0%}",
    "abn_volume": "unusual volume predicts higher returns, but only in a volatile market",
}
"""Each effect, by the signal that measures it."""


def simulate_bars(seed: int = 0) -> pl.DataFrame:
    """date, symbol, open, high, low, close and volume for each weekday, without the faults."""
    rng = np.random.default_rng(seed)
    days = pl.date_range(FIRST_DAY, LAST_DAY, eager=True)
    days = days.filter(days.dt.is_business_day())
    shape = len(days), FIRST_FIRMS + LATER_FIRMS
    months = np.split(np.arange(len(days)), np.flatnonzero(np.diff(days.dt.month())) + 1)

    volatile = _volatile_days(rng, len(days))
    size, risk = styles = rng.standard_normal((2, shape[1]))
    usual = 0.016 * np.exp(0.18 * risk - 0.1 * size)
    deviation = usual * np.where(volatile, 1.3, 0.9)[:, None]
    surprise = _fat_tailed(rng, shape)
    common = _common_returns(rng, volatile, styles)
    returns = common + deviation * surprise
    # Trading comes in spells, and is heavy on a day of news.
    activity = _autoregression(rng, shape, 0.97) * 0.3 + rng.normal(0, 0.3, shape)
    usual_volume = np.exp(16.0 + 1.4 * size + activity) * (0.6 + 0.5 * np.abs(surprise))

    growth, traded = _with_effects(rng, returns, usual_volume, usual, volatile, months)
    close = rng.lognormal(3.7, 0.5, shape[1]) * growth
    # A fifth of each day's variance comes overnight.
    moves = np.diff(np.log(growth), axis=0, prepend=0)
    open_ = close / np.exp(rng.normal(0.8 * moves, 0.4 * deviation))
    above, below = np.exp(deviation * rng.exponential(0.4, (2, *shape)))
    prices = {
        "open": open_,
        "high": np.maximum(open_, close) * above,
        "low": np.minimum(open_, close) / below,
        "close": close,
    }
    firm, day = np.nonzero(_listed(rng, close).T)
    return pl.DataFrame(
        {
            "date": days.gather(day),
            "symbol": pl.Series([f"S{k + 1:03d}" for k in range(shape[1])]).gather(firm),
            **{name: values[day, firm].round(3) for name, values in prices.items()},
            "volume": np.ceil(traded / close)[day, firm].astype(np.int64),
        }
    )


def with_faults(bars: pl.DataFrame) -> pl.DataFrame:
    """The bars as a careless vendor would deliver them."""
    for kind, symbol, first, last, ratio in FAULTS:
        wrong = (pl.col("symbol") == symbol) & pl.col("date").is_between(first, last)
        factor = pl.when(wrong).then(ratio).otherwise(1)
        prices = pl.col("close") if kind == "bad tick" else pl.col("open", "high", "low", "close")
        bars = bars.with_columns((prices * factor).round(3))
        if kind == "split":
            bars = bars.with_columns((pl.col("volume") / factor).cast(pl.Int64))
    return bars


def _volatile_days(rng: np.random.Generator, days: int) -> np.ndarray:
    """Calm spells of about eight months alternate with volatile ones of about four."""
    spells = rng.gamma(4, [42, 21], (days // 20, 2)).astype(int)
    return np.repeat(np.tile([False, True], len(spells)), spells.ravel())[:days]


def _fat_tailed(rng: np.random.Generator, shape: int | tuple[int, int]) -> np.ndarray:
    """Student's t at unit variance, cut off so that no price turns negative."""
    return (rng.standard_t(4, shape) / np.sqrt(2)).clip(-10, 10)


def _autoregression(rng: np.random.Generator, shape: tuple[int, int], memory: float) -> np.ndarray:
    values = rng.standard_normal(shape)
    for day in range(1, len(values)):
        values[day] = memory * values[day - 1] + np.sqrt(1 - memory**2) * values[day]
    return values


def _common_returns(
    rng: np.random.Generator, volatile: np.ndarray, styles: np.ndarray
) -> np.ndarray:
    """Each firm's part of the daily returns of the market, its sector and the styles."""
    deviation = np.where(volatile, 0.016, 0.007)
    market = deviation * _fat_tailed(rng, len(volatile))
    sectors = 0.5 * deviation[:, None] * _fat_tailed(rng, (len(volatile), SECTORS))
    factors = 0.001 * _fat_tailed(rng, (len(volatile), len(styles)))
    firms = styles.shape[1]
    beta, sector = rng.uniform(0.6, 1.4, firms), rng.integers(SECTORS, size=firms)
    # Every firm has the same premium, so that beta predicts nothing.
    return 0.0003 + market[:, None] * beta + sectors[:, sector] + factors @ styles


def _with_effects(
    rng: np.random.Generator,
    returns: np.ndarray,
    usual_volume: np.ndarray,
    deviation: np.ndarray,
    volatile: np.ndarray,
    months: list[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """By day and firm, the growth of the price and the money traded.

    Each month's drift follows from the signals at the end of the month before.
    """
    growth, traded = np.empty_like(returns), np.empty_like(returns)
    closes, volumes = [np.ones(returns.shape[1])], []
    drift = np.zeros(returns.shape[1])
    for days in months:
        growth[days] = closes[-1] * np.cumprod(1 + returns[days] + drift / len(days), axis=0)
        # Trading follows the price only in part, so that the firms' liquidity stays in its range.
        traded[days] = usual_volume[days] * growth[days] ** 0.3
        closes.append(growth[days[-1]])
        volumes.append(traded[days].mean(axis=0))
        if len(volumes) > 12:
            illiquid = volumes[-1] < np.quantile(volumes[-1], ILLIQUID_SHARE)
            premium = rng.normal([MOMENTUM, ILLIQUID_REVERSAL, VOLATILE_VOLUME], PREMIUM_DEVIATION)
            signals = [
                _standard_ranks(closes[-2] / closes[-13])
                * (1 - 0.4 * _standard_ranks(volumes[-1])),
                _standard_ranks(closes[-1] / closes[-2]) * illiquid,
                _standard_ranks(volumes[-1] / np.mean(volumes[-13:-1], axis=0))
                * volatile[days[-1]],
            ]
            drift = premium @ signals * deviation * np.sqrt(21)
    return growth, traded


def _standard_ranks(values: np.ndarray) -> np.ndarray:
    ranks = values.argsort().argsort()
    return (ranks - ranks.mean()) / ranks.std()


def _listed(rng: np.random.Generator, close: np.ndarray) -> np.ndarray:
    """Whether each firm trades on each day: from its listing, until it fails or is bought."""
    days, firms = close.shape
    day = np.arange(days)[:, None]
    first = np.r_[np.zeros(FIRST_FIRMS), rng.integers(days, size=LATER_FIRMS)]
    listed = (day >= first) & (day < first + rng.exponential(80 * 261, firms))
    failed = listed & (close < FAILURE * np.maximum.accumulate(close * listed))
    # The day of the fall itself is traded, so that a holder bears it.
    listed[1:] &= ~np.logical_or.accumulate(failed)[:-1]
    # The first firms carry the faults.
    listed[:, : len(FAULTS)] = True
    return listed
