"""The daily market features, and the return that the designs forecast from them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.panel.frames import Frame, like, numeric_column, time_series, to_polars
from panelgrove.regimes import indicators
from panelgrove.study.data import PERIODS_PER_YEAR
from panelgrove.study.regimes import INDICATOR_NEEDS, IndicatorName, RegimeSettings
from panelgrove.study.section import refusal

DAYS_PER_YEAR = PERIODS_PER_YEAR["daily"]
BASE_FEATURES = ("returns", "volatility", "momentum_short", "momentum_long", "index_deviation")
_INPUTS = ("close", "volatility_index", "high", "low", "volume")
DEFAULTS = RegimeSettings()


def checked_settings(
    changes: Mapping[str, Any], settings: RegimeSettings | None = None
) -> RegimeSettings:
    """`settings`, or the defaults, with a notebook's `changes` applied."""
    try:
        return RegimeSettings.model_validate({**(settings or DEFAULTS).model_dump(), **changes})
    except ValidationError as error:
        raise refusal("Bad settings for regimes", error) from error


def market_features(
    market: Frame,
    settings: RegimeSettings | None = None,
    more_indicators: Iterable[IndicatorName] = (),
    **changes: Any,
) -> Frame:
    """A daily series with its market features, the target and the requested indicators.

    Windows count the days on which their inputs exist, so a blank costs only its own day. `target`
    and `target_end`, the day it is known, are the only columns that look ahead. Given high, low and
    volume, `market_regime` is always added.

    Args:
        market: timestamp, close, and any of volatility_index, high, low and volume.
        settings: A study's `regimes` section. Without one, the defaults apply.
        more_indicators: Indicators to add beside those of the settings, such as the trees'.
        changes: Any key of that section, which overrides it.

    Example:
        >>> market_features(market, indicators=["hurst_exponent"]).columns[-1]
        'hurst_exponent'
    """
    chosen = checked_settings(changes, settings)
    names = sorted({*chosen.indicators, *more_indicators})
    days = time_series(market, "`market`", ["close"])
    if set(INDICATOR_NEEDS["market_regime"]) <= set(days.columns):
        names = sorted({*names, "market_regime"})
    for name in names:
        if absent := [column for column in INDICATOR_NEEDS[name] if column not in days.columns]:
            raise InputError(
                f"The indicator {name} reads the market's {', '.join(absent)}. "
                "Supply them, or leave the indicator out."
            )
    days = days.select("timestamp", *(_numbers(days, c) for c in _INPUTS if c in days.columns))

    groups: list[tuple[Sequence[str], dict[str, pl.Expr]]] = [((), _from_close(chosen))]
    if "volatility_index" in days.columns:
        groups.append((["volatility_index"], _from_volatility_index(chosen)))
    catalog = _catalog()
    groups += [(INDICATOR_NEEDS[name], catalog[name]) for name in names]
    features = days.select("timestamp", "close")
    for needs, columns in groups:
        computed = days.drop_nulls(["close", *needs]).select("timestamp", **columns)
        features = features.join(computed, on="timestamp", how="left", maintain_order="left")
    return like(features.cast(dict.fromkeys(indicator_columns(names), pl.Float64)), market)


def trend_days(features: Frame) -> Frame:
    """The days in each trend regime: regime, days and share. Empty without `market_regime`.

    Args:
        features: The result of `market_features`.

    Example:
        >>> counts = trend_days(market_features(market))
    """
    regime = to_polars(features).get_column("market_regime", default=None)
    rows = [
        (name, (regime == value).sum())
        for value, name in indicators.MARKET_REGIMES.items()
        if regime is not None
    ]
    counts = pl.DataFrame(rows, {"regime": pl.String, "days": pl.Int64}, orient="row")
    share = (pl.col("days") / pl.col("days").sum()).fill_nan(None)
    return like(counts.with_columns(share=share), features)


def indicator_columns(names: Iterable[IndicatorName]) -> list[str]:
    """The columns that these indicators add to the market features.

    Args:
        names: Indicators, by the names of their functions.

    Example:
        >>> indicator_columns(["hurst_exponent", "choppiness"])
        ['choppiness', 'hurst_exponent']
    """
    catalog = _catalog()
    return [column for name in sorted(set(names)) for column in catalog[name]]


def _numbers(days: pl.DataFrame, column: str) -> pl.Series:
    values = numeric_column(days, column).cast(pl.Float64).fill_nan(None)
    is_price = column in ("close", "high", "low")
    bad = values.is_infinite() | ((values <= 0) & is_price)
    if bad.any():
        wanted = "a positive price, not a return" if is_price else "finite"
        raise InputError(
            f"The market's {column} is {values.filter(bad)[0]} on "
            f"{days['timestamp'].filter(bad)[0]}. It must be {wanted}."
        )
    return values


def _from_close(settings: RegimeSettings) -> dict[str, pl.Expr]:
    def change(days: int) -> pl.Expr:
        return 100 * (pl.col("close") / pl.col("close").shift(days)).log()

    return {
        "returns": change(1),
        "volatility": change(1).rolling_std(settings.volatility_window) * math.sqrt(DAYS_PER_YEAR),
        "momentum_short": change(settings.momentum_short),
        "momentum_long": change(settings.momentum_long),
        "target": change(settings.target_days).shift(-settings.target_days),
        "target_end": pl.col("timestamp").shift(-settings.target_days),
    }


def _from_volatility_index(settings: RegimeSettings) -> dict[str, pl.Expr]:
    index = pl.col("volatility_index")
    spread = index.rolling_std(settings.momentum_long)
    deviation = (index - index.rolling_mean(settings.volatility_window)) / spread
    return {"index_deviation": pl.when(spread > 0).then(deviation)}


def _catalog() -> dict[IndicatorName, dict[str, pl.Expr]]:
    """Each indicator's columns, at its default parameters."""
    returns = pl.col("close").pct_change().alias("returns")
    regime = indicators.market_regime("high", "low", "close", "volume")
    single: dict[IndicatorName, pl.Expr] = {
        "realized_volatility": indicators.realized_volatility(returns),
        "garch_forecast": indicators.garch_forecast(returns),
        "rolling_entropy": indicators.rolling_entropy(returns),
        "hurst_exponent": indicators.hurst_exponent("close"),
        "choppiness": indicators.choppiness("high", "low", "close"),
        "market_regime": regime,
    }
    return {
        **{name: {name: column} for name, column in single.items()},
        "volatility_regime_shares": indicators.volatility_regime_shares("close"),
        "regime_conditional": indicators.regime_conditional(returns, regime),
    }
