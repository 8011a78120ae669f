"""Split criteria: each turns the metrics of a candidate's two children into a score."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.metrics import CLASSIFICATION
from panelgrove.trees.parameters import check_choice, check_number

Metrics: TypeAlias = dict[str, Any]


class CriterionBase(BaseEstimator, ABC):
    """The base class of split criteria, which score a candidate from its children's metrics.

    The highest score wins, and a score that is not above 0 makes no split.

    Each child's metrics hold `n_samples`, `n_features`, `r2`, `mse`, `sse`, and `parent_sse` (the
    parent's model on the child's rows), and whatever `needs` asks for.

    Examples
    --------
    >>> class ErrorGap(CriterionBase):
    ...     def calculate_score(self, left_metrics, right_metrics):
    ...         return abs(left_metrics["mse"] - right_metrics["mse"])
    >>> tree = PanelTreeEngine(criterion=ErrorGap(), max_depth=1).fit(X, y)
    """

    @abstractmethod
    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float: ...

    def metric_key(self) -> str:
        """The metric that is reported as a node's predictability."""
        return "r2"

    def periods_per_year(self) -> float:
        """What a node's Sharpe ratio is annualised by. At 1, it is for one period."""
        return 1.0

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
    """A criterion that scores the gap between the children's R².

    Parameters
    ----------
    weight_by_size
        Whether to multiply the gap by the smaller child's share of the rows.

    Examples
    --------
    >>> left, right = {"n_samples": 100, "r2": 0.5}, {"n_samples": 300, "r2": 0.25}
    >>> R2DiffCriterion().calculate_score(left, right)
    0.25
    """

    def __init__(self, weight_by_size: bool = False) -> None:
        self.weight_by_size = weight_by_size

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        return _gap(left_metrics, right_metrics, "r2", self.weight_by_size)


class WeightedR2DiffCriterion(CriterionBase):
    """A criterion that scores the gap in R², discounted where a small child may fit by chance.

    Parameters
    ----------
    balance
        Whether to multiply the gap by the smaller child's share of the rows.
    shrinkage_k
        Multiplies the gap by (m - 1) / (m - 1 + `shrinkage_k`), with m the smaller child's rows.
    use_adjusted_r2
        Whether to adjust each R² for the number of regressors.
    min_child_weight
        The least share of the node's rows in a child, up to 0.5.

    Examples
    --------
    >>> left, right = {"n_samples": 100, "r2": 0.5}, {"n_samples": 300, "r2": 0.25}
    >>> WeightedR2DiffCriterion(shrinkage_k=0, use_adjusted_r2=False).calculate_score(left, right)
    0.0625
    """

    def __init__(
        self,
        balance: bool = True,
        shrinkage_k: float = DEFAULTS.shrinkage_k,
        use_adjusted_r2: bool = DEFAULTS.adjusted_r2,
        min_child_weight: float = DEFAULTS.min_child_weight,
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
    """A criterion that scores the gap between the children's mean per-date rank IC.

    Parameters
    ----------
    balance
        Whether to multiply the gap by the smaller child's share of the rows.
    min_child_weight
        The least share of the node's rows in a child, up to 0.5.
    min_periods
        The fewest dates on which each child must have an IC. A date needs 5 of the child's rows.

    Examples
    --------
    >>> tree = PanelTreeEngine(criterion=RankICDiffCriterion(), max_depth=1).fit(X, y)
    """

    def __init__(
        self,
        balance: bool = False,
        min_child_weight: float = DEFAULTS.min_child_weight,
        min_periods: int = DEFAULTS.min_periods,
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
    """A criterion that scores the best Sharpe ratio of a mix of the children's portfolios.

    A child's portfolio holds each firm in proportion to its prediction less the date's mean.

    Parameters
    ----------
    annualization
        The periods in a year.
    ridge
        What is added to each portfolio's variance.
    min_periods
        The fewest dates on which both portfolios must have a return. Only those dates count.

    Examples
    --------
    >>> tree = PanelTreeEngine(criterion=MeanVarianceCriterion(), max_depth=1).fit(X, y)
    >>> sharpe = tree.root_.metrics["sharpe"]
    """

    def __init__(
        self,
        annualization: float = 12.0,
        ridge: float = DEFAULTS.covariance_ridge,
        min_periods: int = DEFAULTS.min_periods,
    ) -> None:
        self.annualization = annualization
        self.ridge = ridge
        self.min_periods = min_periods

    def check(self) -> None:
        check_number("annualization", self.annualization, 1e-6)
        check_number("ridge", self.ridge, 0)
        check_number("min_periods", self.min_periods, 2, whole=True)

    def metric_key(self) -> str:
        return "sharpe"

    def periods_per_year(self) -> float:
        return self.annualization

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
    """A criterion that scores the gap in how well the children classify a label of 0 and 1.

    Parameters
    ----------
    metric
        "precision", "f1", "auc" or "logloss". The first two cut the probability at 0.5.
    weight_by_size
        Whether to multiply the gap by the smaller child's share of the rows.

    Examples
    --------
    >>> tree = PanelTreeEngine(RidgeLogitClassifier, ClassificationCriterion("auc"), max_depth=1)
    >>> probability = tree.fit(X, y > 0).predict_proba(X)
    """

    def __init__(self, metric: str = DEFAULTS.class_metric, weight_by_size: bool = False) -> None:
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
    """A criterion that scores the fall in weighted squared error from parent to children.

    It sees a slope that changes sign, where both children have the same R².

    Examples
    --------
    >>> child = {"parent_sse": 10.0, "sse": 9.0}
    >>> LossReductionCriterion().calculate_score(child, child)
    2.0
    """

    def calculate_score(self, left_metrics: Metrics, right_metrics: Metrics) -> float:
        return sum(side["parent_sse"] - side["sse"] for side in (left_metrics, right_metrics))
