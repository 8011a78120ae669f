"""Daily markets with known states, and folds over them."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from panelgrove.panel.fold import Fold


def weekdays(count):
    return pl.Series("timestamp", np.busday_offset("2000-01-03", np.arange(count)))


def switching_returns(days=1500, seed=0, deviations=(0.006, 0.018)):
    """Returns whose deviation visits each of `deviations` in turn, and the true states."""
    rng = np.random.default_rng(seed)
    spells = 40 + rng.geometric(1 / 80, days)
    states = np.repeat(np.arange(days) % len(deviations), spells)[:days]
    return rng.normal(0, np.array(deviations)[states]), states


def market_from(returns, seed=0):
    rng, days = np.random.default_rng([seed, 1]), len(returns)
    close = 100 * np.exp(np.cumsum(returns))
    return pl.DataFrame(
        {
            "timestamp": weekdays(days),
            "close": close,
            "volatility_index": rng.lognormal(3, 0.2, days),
            "high": close * rng.uniform(1, 1.01, days),
            "low": close * rng.uniform(0.99, 1, days),
            "volume": rng.lognormal(10, 0.5, days),
        }
    )


def switching_market(days=1500, seed=0, **options):
    return market_from(switching_returns(days, seed, **options)[0], seed)


def fold(fit_from=date(2000, 5, 31), fit_to=date(2003, 12, 31), gap=30, validation=365):
    score_from = fit_to + timedelta(gap + 1)
    bounds = (fit_from, fit_to, score_from, score_from + timedelta(validation))
    return Fold(3, *bounds, *bounds)


def blank(frame, condition, *columns):
    return frame.with_columns(pl.when(~condition).then(pl.col(c)).alias(c) for c in columns)


def rewritten_after(market, cut):
    """The same days up to `cut`; then other values, with some missing, and fewer rows."""
    later = switching_market(market.height - 7, seed=99).filter(pl.col("timestamp") > cut)
    later = blank(later, pl.col("timestamp").dt.day() == 9, "close", "volatility_index")
    return pl.concat([market.filter(pl.col("timestamp") <= cut), later])
