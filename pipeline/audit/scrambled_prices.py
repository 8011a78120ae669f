"""A copy of a study's prices in which everything after a cut is different."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from panelgrove.audit.plain import UNCHECKED_LABEL, UNCHECKED_PANEL, plain_settings
from panelgrove.audit.scrambled_series import scramble_label, scramble_market
from panelgrove.inputs.files import price_files
from panelgrove.inputs.label import read_label
from panelgrove.panel.periods import Periods
from panelgrove.study import Study
from panelgrove.study.label import LabelSettings
from panelgrove.study.market import MarketSettings
from panelgrove.study.prices import PriceSettings


def scramble_prices(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> dict[str, Any]:
    """Write the copy into `folder`, and return the study's sections that read it."""
    from panelgrove.inputs.prices import read_bars

    prices, path = study.prices, folder / "scrambled_prices.parquet"
    assert prices is not None
    bars = read_bars(prices, price_files(study))
    _scramble_bars(bars, cut, study.label, rng).write_parquet(path, compression="lz4")
    keys = {"path": path, "date": "timestamp", "entity": "symbol"}
    parts = {part: part for part in prices.columns()} | {"signals": prices.signals}

    label = study.label.model_dump() | UNCHECKED_LABEL
    if study.label.path is not None:
        own = folder / "scrambled_label.parquet"
        periods = Periods(study.panel.frequency)
        scramble_label(read_label(study), periods, cut, study.label, rng).write_parquet(own)
        label |= plain_settings("label") | keys | {"path": own, "column": "value"}
        label["unmatched"] = "allow"
    sections: dict[str, Any] = {
        "prices": PriceSettings.model_validate(plain_settings("prices") | keys | parts),
        "panel": study.panel.model_copy(update=UNCHECKED_PANEL | {"path": path}),
        "label": LabelSettings.model_validate(label),
    }
    if prices.builds(study.market):
        sections["market"] = MarketSettings(path=path, date="timestamp", close="close")
    elif study.market is not None:
        sections["market"] = scramble_market(study, cut, folder, rng)
    return sections


def _scramble_bars(
    bars: pl.DataFrame, cut: date, label: LabelSettings, rng: np.random.Generator
) -> pl.DataFrame:
    """Later bars become a random walk, and each firm splits, which restates its earlier bars."""
    from panelgrove.signals.own import after_split

    def draw(low: float, high: float) -> pl.Series:
        return pl.Series(rng.uniform(low, high, len(bars)))

    later, close = pl.col("timestamp") > cut, pl.col("close")
    # A month of steps this small keeps within the label's bounds.
    step = min(0.03, -label.min_return / 35, label.max_return / 70)
    last_known = close.filter(~later).last().fill_null(100.0).over("symbol")
    walk = (pl.col("step") * later).cum_sum().over("symbol").exp()
    bars = bars.with_columns(step=draw(-step, step))
    bars = bars.with_columns(close=pl.when(later).then(last_known * walk).otherwise(close))
    new = {
        "open": close * draw(0.99, 1.01),
        "high": close * draw(1.01, 1.03),
        "low": close * draw(0.97, 0.99),
        "volume": pl.lit(draw(8, 16).exp()),
    }
    bars = bars.drop("step").with_columns(
        pl.when(later).then(value).otherwise(pl.col(name)).alias(name)
        for name, value in new.items()
        if name in bars.columns
    )
    firm = bars["symbol"].to_physical().to_numpy()
    ratios = 2.0 ** rng.integers(1, 4, int(firm.max()) + 1)
    return after_split(bars, pl.lit(pl.Series(ratios[firm]))).cast({"symbol": pl.String})
