"""How well scores have predicted so far, which puts them into units of return."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.panel.panel import Panel
from panelgrove.portfolio.risk import Forecasts

RECORD = {"known_time": pl.Date, "ic": pl.Float64, "noise": pl.Float64}
_SCORE_CLIP, _RETURN_CLIP = 3, 4
_PRIOR_DATES = 3
"""So many dates of no skill, and of twice the noise of independent firms, begin every record."""
_CHANCE = 1.0
"""The squared t below which a record earns no trust at all."""


def standard_scores(scores: np.ndarray) -> np.ndarray:
    """One date's scores at mean 0 and variance 1, clipped at 3. A missing one is 0."""
    known = ~np.isnan(scores)
    if not known.any() or np.ptp(scores[known]) == 0:
        return np.zeros(len(scores))
    z = (scores - scores[known].mean()) / scores[known].std()
    return np.where(known, z.clip(-_SCORE_CLIP, _SCORE_CLIP), 0)


def score_record(panel: Panel, scores: np.ndarray, risk: Forecasts) -> pl.DataFrame:
    """For each scored date: when its label was known, the IC, and that IC's variance by chance.

    This IC is the slope of the firms' own returns, over their specific risk, on the standard score.
    """
    label, found = panel.rows["label"].to_numpy(), []
    for at, (day, known) in enumerate(panel.calendar.select("timestamp", "known_time").iter_rows()):
        rows = slice(*panel.starts[at : at + 2])
        z, earned = standard_scores(scores[rows]), label[rows]
        if np.count_nonzero(paired := (z != 0) & ~np.isnan(earned)) < 3:
            continue
        forecast, z, earned = risk(day), z[paired], earned[paired]
        beta, scale = forecast.beta[paired], np.sqrt(forecast.specific[paired])
        own = ((earned - beta * earned.mean()) / scale).clip(-_RETURN_CLIP, _RETURN_CLIP)
        found.append((known, z @ (own - own.mean()) / (z @ z), own.var() / (z @ z)))
    return pl.DataFrame(found, RECORD, orient="row")


def skill(record: pl.DataFrame, today: date, horizon: int) -> float:
    """The mean IC of the dates whose labels are known `today`, shrunk by how unsure it is.

    It is never negative: a model that has been wrong is not traded the other way.
    """
    known = record.filter(pl.col("known_time") <= today)
    if known.is_empty() or (mean := float((ic := known["ic"].to_numpy()).mean())) <= 0:
        return 0.0
    chance = _PRIOR_DATES * 4 * known["noise"].to_numpy().mean()
    variance = (((ic - mean) ** 2).sum() + chance) / (len(ic) - 1 + _PRIOR_DATES)
    squared_t = mean**2 * len(ic) / horizon / variance
    return mean * max(0.0, 1 - _CHANCE / squared_t)
