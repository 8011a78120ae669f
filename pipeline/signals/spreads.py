"""Bid-ask spreads as daily bars show them, which can tell that volumes are not in US dollars.

The estimator is EDGE: Ardia, Guidotti and Kroencke (2024), Journal of Financial Economics 161.
"""

from math import ceil

import polars as pl

from panelgrove.study import Study
from panelgrove.study.liquidity import LiquiditySettings

_SCHEMA = {
    "timestamp": pl.Date,
    **dict.fromkeys(("half_spread", "volatility", "volume", "at_extreme"), pl.Float64),
}
_MOST_FIRMS, _FEWEST_BARS, _FEWEST_QUARTERS = 300, 40, 40
_ROUNDING = 1e-6
_TOO_WIDE = 2.5
"""Dollar data reads up to 1.6 times the estimate from volume. 15 units to a dollar make it 2.5."""
_RESOLUTION = 1 / 6
"""EDGE reads up to this share of a day's volatility into the most liquid stocks."""
_RARELY = 0.02
"""Trades at a wide bid and ask often open or close a day at its extreme. Made-up bars do not."""


def quarterly_spreads(bars: pl.DataFrame) -> pl.DataFrame:
    """EDGE's half spread for each quarter of a sample of firms, with its volatility and volume.

    An estimate keeps the sign of its square, so that noise cancels when many are pooled.
    """
    if not {"open", "high", "low", "volume"} <= set(bars.columns):
        return pl.DataFrame(schema=_SCHEMA)
    firm = pl.col("symbol").to_physical()
    o, high, low, c = (pl.col(name).log() for name in ("open", "high", "low", "close"))
    mid = (high + low) / 2

    def apart(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return ((a - b).abs() > _ROUNDING).cast(pl.Float64)

    moved = pl.max_horizontal(apart(high, low), apart(low, c.shift()))
    days = (
        bars.lazy()
        .filter(firm % ceil(bars["symbol"].n_unique() / _MOST_FIRMS) == 0)
        .select(
            "timestamp",
            firm=pl.when(firm == firm.shift()).then(firm),
            moved=moved,
            open_inside=moved * (apart(o, high) + apart(o, low)),
            close_inside=moved * (apart(c, high) + apart(c, low)).shift(),
            open_to_mid=mid - o,
            mid_to_open=o - mid.shift(),
            close_to_mid=mid - c.shift(),
            mid_to_close=(c - mid).shift(),
            close_to_open=o - c.shift(),
            ret=c.diff().exp() - 1,
            volume=pl.col("close") * pl.col("volume"),
        )
        .filter(pl.all_horizontal(pl.exclude("timestamp").is_finite()))
    )
    moved = pl.col("moved")

    def bounce(later: str, earlier: str, inside: str) -> pl.Expr:
        centred = pl.col(later) - pl.col(later).mean() / moved.mean() * moved
        return -4 / pl.col(inside).mean() * centred * pl.col(earlier)

    one = bounce("open_to_mid", "mid_to_open", "open_inside")
    one += bounce("close_to_mid", "mid_to_close", "close_inside")
    two = bounce("open_to_mid", "close_to_open", "open_inside")
    two += bounce("close_to_open", "mid_to_close", "close_inside")
    square = pl.col("square")
    return (
        days.group_by("firm", quarter=pl.col("timestamp").dt.truncate("1q"), maintain_order=True)
        .agg(
            pl.mean("volume"),
            bars=pl.len(),
            square=(two.var() * one.mean() + one.var() * two.mean()) / (one.var() + two.var()),
            volatility=(pl.col("ret") ** 2).mean().sqrt(),
            at_extreme=(2 * moved - pl.col("open_inside")).mean(),
        )
        .filter(pl.col("bars") >= _FEWEST_BARS, square.is_finite(), pl.col("volume") > 0)
        .with_columns(
            timestamp=pl.col("quarter").dt.offset_by("1q"),
            half_spread=square.sign() * square.abs().sqrt() / 2,
        )
        .select(*_SCHEMA)
        .collect()
    )


def currency_doubt(spreads: pl.DataFrame) -> str | None:
    """Why the volumes behind these `quarterly_spreads` are not in dollars, if they show it."""
    volume, sigma, seen = pl.col("volume"), pl.col("volatility"), pl.col("half_spread")
    spreads = spreads.filter(volume <= volume.median().over("timestamp"), sigma > 0)
    if spreads.height < _FEWEST_QUARTERS:
        return None
    implied = LiquiditySettings().spread_scale * (sigma**2 / volume).cbrt()
    ratio, excess, at_extreme = spreads.select(
        ratio=(seen / implied).median(),
        excess=((seen - implied) / sigma).median(),
        at_extreme=pl.median("at_extreme"),
    ).row(0)
    if ratio < _TOO_WIDE or excess < _RESOLUTION or at_extreme < _RARELY:
        return None
    return f"The bars' spreads are {ratio:.0f} times what such volumes in dollars would give."


def before_validation(spreads: pl.DataFrame, dates: pl.Series, study: Study) -> pl.DataFrame:
    """The quarters that ended before a study with these panel `dates` can begin to validate."""
    dates, holdout, folds = dates.unique().sort(), study.holdout, study.folds
    unsealed = len(dates) - holdout.last if holdout.last else int((dates < holdout.start).sum())
    # The last labels before the seal are not known in time, and one more may wait for its trade.
    training = unsealed - study.label.horizon - 2 - folds.count * folds.validation
    return spreads.filter(pl.col("timestamp") <= dates[training] if training > 0 else False)
