"""How well scores have predicted so far, which puts them into units of return."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.panel import Panel
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.risk import Forecasts

RECORD = {"known_time": pl.Date, "ic": pl.Float64, "noise": pl.Float64}
_SCORE_CLIP, _RETURN_CLIP = 3, 5
_HOLDING_MONTHS, _MONTHLY_DECAY = 3, 0.7
_PRIOR_DATES = 3
"""So many dates of no skill, and of twice the noise of independent firms, begin every record."""
_CHANCE = 1.0
"""The squared t below which a record earns no trust at all."""


def holding(spec: PanelSpec) -> list[float]:
    """What each coming period's return counts for, to a fund that trades slowly.

    It falls by 30% a month, and ends after a quarter. A label of several periods counts alone.
    """
    months = 12 / spec.periods_per_year
    periods = max(1, round(_HOLDING_MONTHS / months)) if spec.horizon == 1 else 1
    return [_MONTHLY_DECAY ** (period * months) for period in range(periods)]


def standard_scores(scores: np.ndarray) -> np.ndarray:
    """One date's scores at mean 0 and variance 1, clipped at 3. A missing one is 0."""
    known = ~np.isnan(scores)
    if not known.any() or np.ptp(scores[known]) == 0:
        return np.zeros(len(scores))
    z = (scores - scores[known].mean()) / scores[known].std()
    return np.where(known, z.clip(-_SCORE_CLIP, _SCORE_CLIP), 0)


def score_record(panel: Panel, scores: np.ndarray, risk: Forecasts) -> pl.DataFrame:
    """For each scored date: when its label was known, the IC, and that IC's variance by chance.

    An IC here is the slope of the returns on the standard scores times specific risk, by
    generalised least squares, which hedges the factors as a fund does.
    A position outlasts its period, so the ICs of the last dates' scores are added, by `holding`.
    """
    label, found, weights = panel.rows["label"].to_numpy(), [], np.array(holding(panel.spec))
    symbols, (firm,) = firm_codes(panel.rows["symbol"])
    recent = np.zeros((len(weights), len(symbols)))
    for at, (day, known) in enumerate(panel.calendar.select("timestamp", "known_time").iter_rows()):
        rows = slice(*panel.starts[at : at + 2])
        recent = np.roll(recent, 1, axis=0)
        recent[0] = 0
        recent[0, firm[rows]] = standard_scores(scores[rows])
        z, earned = recent[:, firm[rows]].T, label[rows]
        if not z[:, 0].any() or (missing := np.isnan(earned)).all():
            continue
        forecast = risk(day)
        scale, market = np.sqrt(forecast.specific), forecast.beta * np.nanmedian(earned)
        own = np.where(missing, 0, (earned - market) / scale).clip(-_RETURN_CLIP, _RETURN_CLIP)
        g, money = forecast.loadings / scale[:, None], 1 / scale / np.linalg.norm(1 / scale)
        hedged = z - g @ np.linalg.solve(np.eye(g.shape[1]) + g.T @ g, g.T @ z)
        hedged -= np.outer(money, money @ hedged)
        portfolio = hedged @ ratio(weights, (hedged * z).sum(axis=0), 0.0)
        found.append((known, portfolio @ own, portfolio @ portfolio + ((portfolio @ g) ** 2).sum()))
    return pl.DataFrame(found, RECORD, orient="row")


def skill(record: pl.DataFrame, today: date, horizon: int) -> float:
    """The mean IC of the dates whose labels are known `today`, shrunk by how unsure it is.

    It is never negative: a model that has been wrong is not traded the other way.
    """
    known = record["known_time"].to_numpy() <= np.datetime64(today)
    ic = record["ic"].to_numpy()[known]
    if not len(ic) or (mean := float(ic.mean())) <= 0:
        return 0.0
    chance = _PRIOR_DATES * 4 * record["noise"].to_numpy()[known].mean()
    variance = (((ic - mean) ** 2).sum() + chance) / (len(ic) - 1 + _PRIOR_DATES)
    squared_t = mean**2 * len(ic) / horizon / variance
    return mean * max(0.0, 1 - _CHANCE / squared_t)
