"""Scores of predictions, each computed for many cells at once.

A cell is a run of rows between two `starts`: a node, a date, or one date of a node.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.ranking import date_starts, rank_dates
from panelgrove.panel.spearman import spearman_by_date
from panelgrove.trees.data.columns import require_dates

CLASSIFICATION = ("precision", "f1", "auc", "logloss")
BY_DATE = ("rank_ic", "sharpe")
"""The metrics that need dates."""
MIN_CELL_ROWS = 5
"""By default, a date with fewer rows than this has no score of its own."""


def r_squared(error: np.ndarray, variation: np.ndarray) -> np.ndarray:
    """A constant label leaves nothing to explain, and scores 0."""
    return 1 - ratio(error, variation, otherwise=1.0)


@dataclass(frozen=True)
class Cells:
    """Labels and predictions, cut into cells that are not empty. Only errors are weighted."""

    label: np.ndarray
    prediction: np.ndarray
    weights: np.ndarray
    starts: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def score(self, metric: str, min_rows: int = 1) -> np.ndarray:
        return np.where(self.sizes >= min_rows, CELL_METRICS[metric](self), np.nan)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)

    def _centred(self, values: np.ndarray, weighted: bool = False) -> np.ndarray:
        """Taking the first value off first makes a constant cell exactly zero."""
        values = values - np.repeat(values[self.starts[:-1]].astype(np.float64), self.sizes)
        total = self._sum(self.weights) if weighted else self.sizes
        means = self._sum(values * self.weights if weighted else values) / total
        return values - np.repeat(means, self.sizes)

    def sse(self) -> np.ndarray:
        return self._sum(self.weights * (self.label - self.prediction) ** 2)

    def mse(self) -> np.ndarray:
        return self.sse() / self._sum(self.weights)

    def r2(self) -> np.ndarray:
        variation = self._sum(self.weights * self._centred(self.label, weighted=True) ** 2)
        return r_squared(self.sse(), variation)

    def ic(self) -> np.ndarray:
        prediction, label = self._centred(self.prediction), self._centred(self.label)
        return ratio(
            self._sum(prediction * label), np.sqrt(self._sum(prediction**2) * self._sum(label**2))
        )

    def rank_ic(self) -> np.ndarray:
        ranks = rank_dates([self.prediction, self.label], self.starts)
        return spearman_by_date(ranks[:1], ranks[1:], self.starts, 2)[0].ravel()

    def mean(self) -> np.ndarray:
        return self._sum(self.label) / self.sizes

    def median(self) -> np.ndarray:
        return np.array([np.median(cell) for cell in np.split(self.label, self.starts[1:-1])])

    def std(self) -> np.ndarray:
        return np.sqrt(ratio(self._sum(self._centred(self.label) ** 2), self.sizes - 1))

    def portfolio(self) -> np.ndarray:
        """The return of holding each row in proportion to its prediction less the cell's mean."""
        holdings = self._centred(self.prediction)
        return ratio(self._sum(holdings * self.label), self._sum(np.abs(holdings)))

    def precision(self) -> np.ndarray:
        called = self.prediction >= 0.5
        return ratio(self._sum(called * self.label), self._sum(called), otherwise=0.0)

    def f1(self) -> np.ndarray:
        called = self.prediction >= 0.5
        hits = self._sum(called * self.label)
        return ratio(2 * hits, self._sum(called + self.label), otherwise=0.0)

    def auc(self) -> np.ndarray:
        positives = self._sum(self.label)
        rank_sum = self._sum(rank_dates([self.prediction], self.starts)[0] * self.label)
        pairs = positives * (self.sizes - positives)
        return ratio(rank_sum - positives * (positives + 1) / 2, pairs)

    def logloss(self) -> np.ndarray:
        likelihood = np.clip(
            np.where(self.label == 1, self.prediction, 1 - self.prediction), 1e-15, 1
        )
        return -self._sum(np.log(likelihood)) / self.sizes


CELL_METRICS: dict[str, Callable[[Cells], np.ndarray]] = {
    name: getattr(Cells, name)
    for name in ("r2", "mse", "rank_ic", "ic", "mean", "median", "std", *CLASSIFICATION)
}


def pooled(label: np.ndarray, prediction: np.ndarray, weights: np.ndarray) -> Cells:
    return Cells(label, prediction, weights, np.array([0, len(label)]))


def portfolio_returns(label: np.ndarray, prediction: np.ndarray, period: np.ndarray) -> np.ndarray:
    """One return for each date on which the predictions differ, for rows in date order."""
    if len(label) == 0:
        return np.empty(0)
    returns = Cells(label, prediction, np.ones(len(label)), date_starts(period)).portfolio()
    return returns[~np.isnan(returns)]


def portfolio_scores(returns: np.ndarray, periods_per_year: float) -> dict[str, float]:
    """The annualised Sharpe ratio, and the mean and deviation for one period."""
    mean = float(returns.mean()) if len(returns) else np.nan
    deviation = float(returns.std(ddof=1)) if len(returns) > 1 else np.nan
    sharpe = mean / deviation * periods_per_year**0.5 if deviation > 0 else np.nan
    return {"sharpe": sharpe, "port_mean": mean, "port_vol": deviation}


def summarise(
    metrics: Iterable[str],
    label: np.ndarray,
    prediction: np.ndarray,
    weights: np.ndarray,
    period: np.ndarray | None,
    min_rows: int = MIN_CELL_ROWS,
    periods_per_year: float = 1.0,
) -> dict[str, float]:
    """Score rows in date order. `rank_ic` is a mean over dates, and brings `rank_ic_ir` along."""
    scores = {}
    for metric in metrics:
        if metric == "rank_ic":
            starts = date_starts(require_dates(period, "Rank IC"))
            ics = (
                Cells(label, prediction, weights, starts).score(metric, min_rows)
                if len(prediction)
                else prediction
            )
            ics = ics[~np.isnan(ics)]
            scores[metric] = float(ics.mean()) if len(ics) else np.nan
            spread = ics.std(ddof=1) if len(ics) > 1 else 0
            scores["rank_ic_ir"] = float(ics.mean() / spread) if spread else np.nan
        elif metric == "sharpe":
            returns = portfolio_returns(label, prediction, require_dates(period, "A Sharpe ratio"))
            scores[metric] = portfolio_scores(returns, periods_per_year)[metric]
        elif len(label):
            scores[metric] = float(pooled(label, prediction, weights).score(metric)[0])
        else:
            scores[metric] = np.nan
    return scores


def higher_is_better(metric: str, score: float) -> float:
    """`score` with the sign that makes higher better."""
    return -score if metric in ("logloss", "mse") else score
