"""The signals, as Polars expressions over the rows of `summarize_periods`."""

from collections.abc import Collection
from math import ceil

import polars as pl

from panelgrove.errors import InputError
from panelgrove.study.data import PERIODS_PER_YEAR, Frequency

# A variance below this share of the mean square is rounding, and the values are all equal.
_ROUNDING = 1e-12


class _Windows:
    """Sums over a firm's last month and year. In a weekly study those are 4 and 52 periods."""

    def __init__(self, frequency: Frequency) -> None:
        if frequency not in ("monthly", "weekly"):
            raise InputError(f"Signals from prices are monthly or weekly, not {frequency!r}.")
        self.year_length = PERIODS_PER_YEAR[frequency]
        self.month_length = self.periods(1)

    def periods(self, months: int) -> int:
        return round(months * self.year_length / 12)

    def month(self, column: str, how: str = "sum") -> pl.Expr:
        return _rolling(pl.col(column), how, self.month_length)

    def year(self, value: str | pl.Expr, how: str = "sum") -> pl.Expr:
        return _rolling(pl.col(value) if isinstance(value, str) else value, how, self.year_length)

    def close(self, months_ago: int) -> pl.Expr:
        return _close(self.periods(months_ago))


def _rolling(value: pl.Expr, how: str, periods: int) -> pl.Expr:
    """A rolling statistic within a listing, which needs two thirds of the window's periods."""
    if periods == 1:
        return value
    rolled: pl.Expr = getattr(value, f"rolling_{how}")(periods, min_samples=ceil(periods * 2 / 3))
    return rolled.over("listing")


def _close(periods_ago: int) -> pl.Expr:
    same = pl.col("listing")
    return pl.when(same == same.shift(periods_ago)).then(pl.col("close").shift(periods_ago))


def _centered(squares: pl.Expr, total: pl.Expr, count: pl.Expr) -> pl.Expr:
    spread = squares - total * total / count
    return pl.when(spread > _ROUNDING * squares).then(spread).when(count > 1).then(0.0)


def _of_closes(w: _Windows) -> dict[str, pl.Expr]:
    close = pl.col("close")
    days, total, squares, cubes = map(w.month, ("r_days", "r_sum", "r2_sum", "r3_sum"))
    mean, spread = total / days, _centered(squares, total, days)
    third = cubes / days - 3 * mean * squares / days + 2 * mean * mean * mean
    vol_1m, vol_12m = (spread / (days - 1)).sqrt(), (w.year("r2_sum") / w.year("r_days")).sqrt()
    spans = [(1, 0)] * (w.month_length > 1) + [(3, 1), (6, 1), (12, 1), (12, 6)]
    up_share = pl.when(pl.col("r_days") > 0).then(pl.col("up_days") / pl.col("r_days"))
    return {
        "st_rev": close / _close(1) - 1,
        **{f"mom_{a}_{b}": w.close(b) / w.close(a) - 1 for a, b in spans},
        "seasonality": _close(w.year_length - 1) / _close(w.year_length) - 1,
        "day_ret": pl.col("r_last"),
        "week_ret": pl.col("week_growth").log(),
        "ma_gap": close / (w.month("close_sum") / w.month("days")) - 1,
        "high_52w": close / w.year("close_max", "max"),
        "low_52w": close / w.year("close_min", "min"),
        "up_days_12m": w.year(up_share, "mean"),
        "vol_1m": vol_1m,
        "max_ret_1m": w.month("r_max", "max"),
        "min_ret_1m": w.month("r_min", "min"),
        "skew_1m": pl.when(days > 2).then(third / (spread / days) / (spread / days).sqrt()),
        "vol_12m": vol_12m,
        "vol_change": vol_1m / vol_12m,
    }


def _against_market(w: _Windows) -> dict[str, pl.Expr]:
    sums = ("m_r2_sum", "m_r_m_sum", "m_m2_sum")
    own, both, market = (w.year(pl.when(pl.col("m_days") > 0).then(pl.col(s))) for s in sums)
    squares, product, market_squares = map(w.month, sums)
    residual = (squares - product * product / market_squares).clip(0)
    return {
        "beta_12m": both / market,
        "corr_12m": both / (own * market).sqrt(),
        "ivol_1m": (residual / w.month("m_days")).sqrt(),
    }


def _of_opens(w: _Windows) -> dict[str, pl.Expr]:
    return {"overnight_1m": w.month("overnight_sum"), "overnight_12m": w.year("overnight_sum")}


def _of_ranges(w: _Windows) -> dict[str, pl.Expr]:
    return {"range_1m": w.month("range_sum") / w.month("range_days")}


def _of_volumes(w: _Windows) -> dict[str, pl.Expr]:
    days, total = w.month("v_days"), w.month("v_sum")
    mean = total / days
    period_mean = pl.when(pl.col("v_days") > 0).then(pl.col("v_sum") / pl.col("v_days"))
    paired, shares, returns = map(w.month, ("s_days", "s_sum", "s_r_sum"))
    spreads = _centered(w.month("s2_sum"), shares, paired)
    spreads *= _centered(w.month("s_r2_sum"), returns, paired)
    return {
        "dollar_volume": mean,
        "log_dollar_volume": mean.log(),
        "amihud": w.month("impact_sum") / w.month("impact_days"),
        "volume_cv": (_centered(w.month("v2_sum"), total, days) / (days - 1)).sqrt() / mean,
        "week_volume": pl.col("v_week") / mean,
        "abn_volume": mean / w.year(period_mean.shift(w.month_length), "mean"),
        "return_volume_corr": (w.month("s_r_s_sum") - shares * returns / paired) / spreads.sqrt(),
    }


_BY_INPUT = {
    "close": _of_closes,
    "market": _against_market,
    "open": _of_opens,
    "high": _of_ranges,
    "volume": _of_volumes,
}
INPUTS = tuple(_BY_INPUT)


def signal_expressions(
    frequency: Frequency = "monthly", inputs: Collection[str] = INPUTS
) -> dict[str, pl.Expr]:
    """Each signal by name, as an expression over the rows of `summarize_periods`.

    A signal reads its own row and the firm's earlier ones. Where it is undefined, as after a
    division by zero, it is null, NaN or infinite.

    Args:
        frequency: The length of the rows' periods, `monthly` or `weekly`.
        inputs: Those of close, market, open, high (with low) and volume that the bars had.

    Example:
        >>> list(signal_expressions("monthly", inputs=["market"]))
        ['beta_12m', 'corr_12m', 'ivol_1m']
    """
    windows = _Windows(frequency)
    groups = [define(windows) for source, define in _BY_INPUT.items() if source in inputs]
    return {name: value.alias(name) for group in groups for name, value in group.items()}
