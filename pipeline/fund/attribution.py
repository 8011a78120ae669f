"""Where each period's return came from. The sources add up to the net return."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from panelgrove.panel.keys import KEYS
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.risk import Exposures, Forecasts, regress
from panelgrove.portfolio.simulator import Simulation

COSTS = ("spread", "impact", "borrow")
SIGNAL = "signal: "
_CLIP = 5


def attribution(
    panel: Panel, runs: Mapping[str, Simulation], risk: Forecasts
) -> dict[str, pl.DataFrame]:
    """Each run's timestamp, source and contribution.

    A period's returns are regressed on the market, what is left on sectors, then on styles, and
    then on signals. A source gets the fund's exposures times its slopes, and `selection` the rest.
    """
    exposures = Exposures(panel)
    sectors, styles = 1 + exposures.sectors, 1 + exposures.sectors + exposures.styles
    sources = ["market", "sectors", "styles", *(SIGNAL + name for name in exposures.features)]
    weights = np.array([row_weights(panel, run) for run in runs.values()])
    earned = _earned(panel, any(run.sleeves.marked for run in runs.values()))
    parts = np.zeros((len(runs), len(panel.dates), len(sources)))
    for at, day in enumerate(panel.dates):
        if not (held := weights[:, exposures.rows(at)]).any():
            continue
        forecast, residual, x = risk(day), earned[exposures.rows(at)], exposures.matrix(at)
        sigma, usual = np.sqrt(forecast.specific), np.median(residual)
        residual = usual + (residual - usual).clip(-_CLIP * sigma, _CLIP * sigma)
        blocks = forecast.beta[:, None], x[:, 1:sectors], x[:, sectors:styles], x[:, styles:]
        for place, block in enumerate(blocks):
            design = np.hstack([x[:, :1], block])
            slopes = regress(design, residual[:, None], sigma)[:, 0]
            residual, gains = residual - design @ slopes, held @ design * slopes
            parts[:, at, 0] += gains[:, 0]
            if place < 3:
                parts[:, at, place] += gains[:, 1:].sum(axis=1)
            else:
                parts[:, at, 3:] = gains[:, 1:]
    return {
        name: _stacked(run, panel.dates, pl.DataFrame(own, sources, orient="row"))
        for (name, run), own in zip(runs.items(), parts, strict=True)
    }


def row_weights(panel: Panel, run: Simulation) -> np.ndarray:
    """The weight that each of the panel's rows had."""
    held = panel.rows.select(KEYS).join(run.positions, on=KEYS, how="left", maintain_order="left")
    return held["weight"].fill_null(0).to_numpy()


def _earned(panel: Panel, marked: bool) -> np.ndarray:
    """Each row's return in the period that the simulator books for its date."""
    if not marked or panel.returns is None:
        return panel.rows["label"].fill_null(0).to_numpy()
    following = panel.rows.select("symbol", pl.col("period") + 1)
    known = following.join(
        panel.returns, on=["symbol", "period"], how="left", maintain_order="left"
    )
    return known["value"].fill_null(0).to_numpy()


def _stacked(run: Simulation, dates: pl.Series, parts: pl.DataFrame) -> pl.DataFrame:
    rows = run.returns.drop_nulls("gross").select("timestamp", "gross", *COSTS)
    rows = rows.join(parts.with_columns(dates), on="timestamp", maintain_order="left")
    selection = pl.col("gross") - pl.sum_horizontal(rows[name] for name in parts.columns)
    named = [rows[name] for name in parts.columns]
    wide = rows.select("timestamp", *named, selection.alias("selection"), -pl.col(COSTS))
    long = wide.unpivot(index="timestamp", variable_name="source", value_name="contribution")
    return long.sort("timestamp", maintain_order=True)
