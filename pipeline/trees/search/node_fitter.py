"""Fitting a node's model and its candidates' children, by the fastest route that each allows."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from panelgrove.panel.ranking import date_starts
from panelgrove.trees.criteria import CriterionBase, Metrics
from panelgrove.trees.data.columns import require_dates
from panelgrove.trees.data.regression_matrix import RegressionMatrix, child_predictions, chunks
from panelgrove.trees.leaves.base import (
    GramPredictor,
    fit_copy,
    is_built_in,
    predict_response,
    weight_argument,
)
from panelgrove.trees.leaves.logit import RidgeLogitClassifier
from panelgrove.trees.metrics import (
    CLASSIFICATION,
    Cells,
    pooled,
    portfolio_returns,
    portfolio_scores,
    r_squared,
    summarise,
)
from panelgrove.trees.search.child_ics import child_ics
from panelgrove.trees.search.gram import label_variation, squared_error

_PREDICTIONS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Children:
    """Some rows of a node, and how each candidate divides them.

    `bins[c] <= cuts[c]` marks the left child of candidate c. `grams` is (side, candidate, ...)
    and `counts` is (side, candidate).
    """

    rows: np.ndarray
    bins: list[np.ndarray]
    cuts: np.ndarray
    grams: np.ndarray
    counts: np.ndarray

    def goes_left(self, some: slice) -> np.ndarray:
        pairs = zip(self.bins[some], self.cuts[some].tolist(), strict=True)
        return np.stack([bins <= cut for bins, cut in pairs])


def predict_rows(model: Any, matrix: RegressionMatrix, rows: np.ndarray) -> np.ndarray:
    if is_built_in(model):
        return model.response(matrix.linear(model.coefficients, rows))
    return predict_response(model, matrix.x(rows)) if len(rows) else np.empty(0)


class NodeFitter:
    """Fits copies of one predictor, and measures them for one criterion."""

    def __init__(self, matrix: RegressionMatrix, predictor: Any, criterion: CriterionBase) -> None:
        self.matrix, self.predictor, self.criterion = matrix, predictor, criterion
        self.from_gram = is_built_in(predictor) and isinstance(predictor, GramPredictor)
        self.is_logit = is_built_in(predictor) and isinstance(predictor, RidgeLogitClassifier)
        self.weight_argument = weight_argument(predictor, matrix.labeled.weights)
        self.classifies = hasattr(predictor, "predict_proba") or (
            criterion.metric_key() in CLASSIFICATION
        )

    def fit(self, rows: np.ndarray, gram: np.ndarray) -> Any:
        matrix = self.matrix
        if self.from_gram:
            model = deepcopy(self.predictor)
            return model.set_coefficients(model.solve(gram[None], matrix.shift)[0])
        return self._fit_copy(matrix.x(rows), matrix.label[rows], matrix.labeled.weights[rows])

    def _fit_copy(self, x: np.ndarray, label: np.ndarray, weights: np.ndarray) -> Any:
        return fit_copy(self.predictor, x, label, weights, self.weight_argument)

    def node_metrics(self, model: Any, rows: np.ndarray, gram: np.ndarray) -> dict[str, float]:
        matrix = self.matrix
        trades = "portfolio" in self.criterion.needs()
        if self.from_gram and not (self.classifies or trades):
            error = squared_error(matrix, gram, model.coefficients)
        else:
            prediction, weights = predict_rows(model, matrix, rows), matrix.labeled.weights[rows]
            error = pooled(matrix.label[rows], prediction, weights).sse()[0]
        metrics = {name: float(value) for name, value in _error_metrics(error, gram).items()}
        if trades:
            period = np.asarray(matrix.labeled.period)[rows]
            returns = portfolio_returns(matrix.label[rows], prediction, period)
            metrics |= portfolio_scores(returns, self.criterion.periods_per_year())
        if self.classifies:
            label, prediction = matrix.labeled.label[rows], prediction + matrix.offset[rows]
            metrics |= summarise(CLASSIFICATION, label, prediction, weights, None)
        return metrics | {"n_samples": len(rows)}

    def scores(self, parent: Any, fitted_on: Children, scored_on: Children) -> np.ndarray:
        """The criterion's score of each candidate."""
        matrix, grams, candidates = self.matrix, scored_on.grams, len(scored_on.cuts)
        metrics: Metrics = {"n_samples": scored_on.counts}
        metrics["n_features"] = np.full((2, candidates), len(matrix.regressors))
        coefficients = None
        if self.from_gram:
            stack = fitted_on.grams.reshape(-1, *grams.shape[2:])
            coefficients = self.predictor.solve(stack, matrix.shift).reshape(2, candidates, -1)
            metrics["sse"] = squared_error(matrix, grams, coefficients)
            metrics["parent_sse"] = squared_error(matrix, grams, parent.coefficients)
        if self.criterion.needs() or not self.from_gram:
            metrics |= self._from_rows(parent, coefficients, fitted_on, scored_on)
        metrics |= _error_metrics(metrics["sse"], grams)

        def child(side: int, candidate: int) -> Metrics:
            return {name: values[side, candidate] for name, values in metrics.items()}

        score = self.criterion.calculate_score
        return np.array([score(child(0, c), child(1, c)) for c in range(candidates)], dtype=float)

    def _from_rows(
        self, parent: Any, coefficients: np.ndarray | None, fitted_on: Children, scored_on: Children
    ) -> Metrics:
        matrix, rows = self.matrix, scored_on.rows
        label, weights = matrix.label[rows], matrix.labeled.weights[rows]
        if not self.from_gram:
            parent_errors = weights * (label - predict_rows(parent, matrix, rows)) ** 2
        batches = []
        for some in chunks(len(scored_on.cuts), max(1, _PREDICTIONS_AT_ONCE // len(rows))):
            left = scored_on.goes_left(some)
            if coefficients is not None:
                predictions = self._linear_predictions(coefficients[:, some], rows, left)
            elif self.is_logit:
                sides = fitted_on.rows, fitted_on.goes_left(some), fitted_on.grams[:, some]
                predictions = self._linear_predictions(
                    parent.solve_children(matrix, *sides), rows, left
                )
            else:
                predictions = self._refitted_predictions(
                    fitted_on.rows, fitted_on.goes_left(some), rows, left
                )
            batch = {
                need: self._measure(need, rows, predictions, left)
                for need in self.criterion.needs()
            }
            if not self.from_gram:
                batch["sse"] = _by_side(weights * (label - predictions) ** 2, left)
                batch["parent_sse"] = _by_side(parent_errors, left)
            batches.append(batch)
        return {name: np.concatenate([b[name] for b in batches], axis=1) for name in batches[0]}

    def _linear_predictions(
        self, coefficients: np.ndarray, rows: np.ndarray, goes_left: np.ndarray
    ) -> np.ndarray:
        """Each row's prediction by the child that it falls in, as (candidate, row)."""
        predictions, shifted = np.empty(goes_left.shape), self.matrix.shifted(coefficients)
        for chunk in chunks(len(rows)):
            linear = child_predictions(
                shifted, self.matrix.z.take(rows[chunk], axis=0), goes_left[:, chunk]
            )
            predictions[:, chunk] = self.predictor.response(linear)
        return predictions

    def _refitted_predictions(
        self, fit_rows: np.ndarray, fit_left: np.ndarray, rows: np.ndarray, goes_left: np.ndarray
    ) -> np.ndarray:
        matrix, predictions = self.matrix, np.empty(goes_left.shape)
        fit_x, x = (np.ascontiguousarray(matrix.x(some)) for some in (fit_rows, rows))
        label, weights = matrix.label[fit_rows], matrix.labeled.weights[fit_rows]
        for prediction, train_left, scored_left in zip(
            predictions, fit_left, goes_left, strict=True
        ):
            for train, scored in ((train_left, scored_left), (~train_left, ~scored_left)):
                model = self._fit_copy(fit_x[train], label[train], weights[train])
                prediction[scored] = predict_response(model, x[scored])
        return predictions

    def _measure(
        self, need: str, rows: np.ndarray, predictions: np.ndarray, goes_left: np.ndarray
    ) -> np.ndarray:
        """One of the criterion's needs, as (side, candidate) or (side, candidate, date)."""
        matrix, weights = self.matrix, self.matrix.labeled.weights[rows]
        if need in CLASSIFICATION:
            label, offset = matrix.labeled.label[rows], matrix.offset[rows]
            scores = np.empty((2, len(predictions)))
            for candidate, (prediction, left) in enumerate(
                zip(predictions, goes_left, strict=True)
            ):
                order = np.argsort(~left, kind="stable")
                starts = np.array([0, np.count_nonzero(left), len(rows)])
                cells = Cells(label[order], (prediction + offset)[order], weights[order], starts)
                scores[:, candidate] = cells.score(need)
            return scores
        starts = date_starts(
            require_dates(matrix.labeled.period, type(self.criterion).__name__)[rows]
        )
        label = matrix.label[rows]
        if need == "rank_ics":
            return child_ics(label, predictions, goes_left, starts)
        returns = np.full((2, len(predictions), len(starts) - 1), np.nan)
        for candidate, (prediction, left) in enumerate(zip(predictions, goes_left, strict=True)):
            for side, own in enumerate((np.flatnonzero(left), np.flatnonzero(~left))):
                bounds = np.searchsorted(own, starts)
                cells = Cells(label[own], prediction[own], weights[own], np.unique(bounds))
                returns[side, candidate, np.diff(bounds) > 0] = cells.portfolio()
        return returns


def _error_metrics(error: np.ndarray, grams: np.ndarray) -> Metrics:
    return {"r2": r_squared(error, label_variation(grams)), "mse": error / grams[..., 0, 0]}


def _by_side(values: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    left = np.vecdot(values, goes_left)
    return np.stack([left, values.sum(axis=-1) - left])
