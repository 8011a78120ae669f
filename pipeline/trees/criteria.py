"""Split criteria: each turns the metrics of a candidate's two children into a score."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from panelgrove.trees.inputs import check_choice, check_number
from panelgrove.trees.metrics import CLASSIFICATION

Metrics: TypeAlias = dict[str, Any]


class CriterionBase(BaseEstimator, ABC):
    """The highest score wins, and a score that is not above 0 makes no split.

    Each child's metrics hold `n_samples`, `n_features`, `r2`, `mse`, `sse`, and `parent_sse` (the
    parent's model on the child's rows), and whatever `needs` asks for.
    """

    @abstractmethod
    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float: ...

    def metric_key(self) -> str:
        """The metric that is reported as a node's predictability."""
        return "r2"

    def needs(self) -> tuple[str, ...]:
        """The metrics that take a pass over the rows.

        They are the classification metrics, `rank_ics` and `portfolio`. The last two hold one
        value for each date of the node, NaN where the child has none.
        """
        return CLASSIFICATION if self.metric_key() in CLASSIFICATION else ()

    def check(self) -> None:
        """Refuse parameters that make no sense."""


def _balance(left: Metrics, right: Metrics) -> float:
    sizes = left["n_samples"], right["n_samples"]
    return min(sizes) / sum(sizes)


def _gap(left: Metrics, right: Metrics, metric: str, balanced: bool) -> float:
    return abs(left[metric] - right[metric]) * (_balance(left, right) if balanced else 1)


class R2DiffCriterion(CriterionBase):
    """The gap between the children's R², times the smaller one's share if `weight_by_size`."""

    def __init__(self, weight_by_size: bool = False) -> None:
        self.weight_by_size = weight_by_size

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        return _gap(left_metrics, right_metrics, "r2", self.weight_by_size)


class WeightedR2DiffCriterion(CriterionBase):
    """The gap in R², discounted where one child is small and so fits well by chance."""

    def __init__(
        self,
        balance: bool = True,
        shrinkage_k: float = 0.0,
        use_adjusted_r2: bool = False,
        min_child_weight: float = 0.0,
    ) -> None:
        self.balance = balance
        self.shrinkage_k = shrinkage_k
        self.use_adjusted_r2 = use_adjusted_r2
        self.min_child_weight = min_child_weight

    def check(self) -> None:
        check_number("shrinkage_k", self.shrinkage_k, 0)
        check_number("min_child_weight", self.min_child_weight, 0, 0.5)

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        share = _balance(left_metrics, right_metrics)
        if share < self.min_child_weight:
            return 0.0
        spare = min(left_metrics["n_samples"], right_metrics["n_samples"]) - 1
        shrinkage = spare / (spare + self.shrinkage_k) if self.shrinkage_k else 1
        gap = abs(self._r2(left_metrics) - self._r2(right_metrics))
        return gap * (share if self.balance else 1) * shrinkage

    def _r2(self, metrics: Metrics) -> float:
        if not self.use_adjusted_r2:
            return metrics["r2"]
        freedom = metrics["n_samples"] - metrics["n_features"] - 1
        if freedom <= 0:
            return np.nan
        return 1 - (1 - metrics["r2"]) * (metrics["n_samples"] - 1) / freedom


class RankICDiffCriterion(CriterionBase):
    """The gap between the children's mean per-date rank IC. Each needs `min_periods` dates."""

    def __init__(
        self, balance: bool = False, min_child_weight: float = 0.0, min_periods: int = 3
    ) -> None:
        self.balance = balance
        self.min_child_weight = min_child_weight
        self.min_periods = min_periods

    def check(self) -> None:
        check_number("min_child_weight", self.min_child_weight, 0, 0.5)
        check_number("min_periods", self.min_periods, 1, whole=True)

    def needs(self) -> tuple[str, ...]:
        return ("rank_ics",)

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        share = _balance(left_metrics, right_metrics)
        sides = left_metrics["rank_ics"], right_metrics["rank_ics"]
        left, right = (ics[~np.isnan(ics)] for ics in sides)
        if share < self.min_child_weight or min(len(left), len(right)) < self.min_periods:
            return 0.0
        return abs(left.mean() - right.mean()) * (share if self.balance else 1)


class MeanVarianceCriterion(CriterionBase):
    """The best Sharpe ratio of a mix of the children's long-short portfolios, on shared dates."""

    def __init__(
        self, annualization: float = 12.0, ridge: float = 1e-6, min_periods: int = 3
    ) -> None:
        self.annualization = annualization
        self.ridge = ridge
        self.min_periods = min_periods

    def check(self) -> None:
        check_number("annualization", self.annualization, 1e-6)
        check_number("ridge", self.ridge, 0)
        check_number("min_periods", self.min_periods, 2, whole=True)

    def needs(self) -> tuple[str, ...]:
        return ("portfolio",)

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        returns = np.stack([left_metrics["portfolio"], right_metrics["portfolio"]])
        returns = returns[:, ~np.isnan(returns).any(axis=0)]
        if returns.shape[1] < self.min_periods:
            return 0.0
        means, covariance = returns.mean(axis=1), np.cov(returns) + self.ridge * np.eye(2)
        return np.sqrt(self.annualization * means @ np.linalg.lstsq(covariance, means)[0])


class ClassificationCriterion(CriterionBase):
    """The gap in `precision`, `f1`, `auc` or `logloss`."""

    def __init__(self, metric: str = "precision", weight_by_size: bool = False) -> None:
        self.metric = metric
        self.weight_by_size = weight_by_size

    def check(self) -> None:
        check_choice("metric", self.metric, CLASSIFICATION)

    def metric_key(self) -> str:
        return self.metric

    def needs(self) -> tuple[str, ...]:
        return (self.metric,)

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        return _gap(left_metrics, right_metrics, self.metric, self.weight_by_size)


class LossReductionCriterion(CriterionBase):
    """The fall in weighted squared error from the parent's model to the children's.

    It sees a slope that changes sign, where both children have the same R².
    """

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        return sum(side["parent_sse"] - side["sse"] for side in (left_metrics, right_metrics))
