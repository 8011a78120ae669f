"""Fitting a node's model and its candidates' children, by the fastest route that each allows."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from panelgrove.panel.ranking import date_starts
from panelgrove.trees.criteria import CriterionBase, Metrics
from panelgrove.trees.design import Design, child_fits, chunks
from panelgrove.trees.inputs import need_dates
from panelgrove.trees.logit import RidgeLogitClassifier
from panelgrove.trees.metrics import CLASSIFICATION, Cells, pooled, r_squared, summarise
from panelgrove.trees.moments import label_variation, squared_error
from panelgrove.trees.predictors import MomentPredictor, expected_label, is_built_in
from panelgrove.trees.side_ics import side_ics

_FITS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Sides:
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


def predict_rows(model: Any, design: Design, rows: np.ndarray) -> np.ndarray:
    if is_built_in(model):
        return model.response(design.linear(model.coefficients, rows))
    return expected_label(model, design.x(rows)) if len(rows) else np.empty(0)


class Fitter:
    """Fits copies of one predictor, and measures them for one criterion."""

    def __init__(self, design: Design, predictor: Any, criterion: CriterionBase) -> None:
        self.design, self.predictor, self.criterion = design, predictor, criterion
        self.by_moments = is_built_in(predictor) and isinstance(predictor, MomentPredictor)
        self.is_logit = is_built_in(predictor) and isinstance(predictor, RidgeLogitClassifier)
        self.classifies = hasattr(predictor, "predict_proba") or (
            criterion.metric_key() in CLASSIFICATION
        )

    def fit(self, rows: np.ndarray, gram: np.ndarray) -> Any:
        design, model = self.design, deepcopy(self.predictor)
        if self.by_moments:
            return model.adopt(model.solve(gram[None], design.shift)[0])
        model.fit(design.x(rows), design.label[rows], weights=design.sample.weights[rows])
        return model

    def node_metrics(self, model: Any, rows: np.ndarray, gram: np.ndarray) -> dict[str, float]:
        design = self.design
        if self.by_moments and not self.classifies:
            error = squared_error(design, gram, model.coefficients)
        else:
            fit, weights = predict_rows(model, design, rows), design.sample.weights[rows]
            error = pooled(design.label[rows], fit, weights).sse()[0]
        metrics = {name: float(value) for name, value in _error_metrics(error, gram).items()}
        if self.classifies:
            label, fit = design.sample.label[rows], fit + design.offset[rows]
            metrics |= summarise(CLASSIFICATION, label, fit, weights, None)
        return metrics | {"n_samples": len(rows)}

    def scores(self, parent: Any, fitted_on: Sides, scored_on: Sides) -> np.ndarray:
        """The criterion's score of each candidate."""
        design, grams, candidates = self.design, scored_on.grams, len(scored_on.cuts)
        metrics: Metrics = {"n_samples": scored_on.counts}
        metrics["n_features"] = np.full((2, candidates), len(design.regressors))
        coefficients = None
        if self.by_moments:
            stack = fitted_on.grams.reshape(-1, *grams.shape[2:])
            coefficients = self.predictor.solve(stack, design.shift).reshape(2, candidates, -1)
            metrics["sse"] = squared_error(design, grams, coefficients)
            metrics["parent_sse"] = squared_error(design, grams, parent.coefficients)
        if self.criterion.needs() or not self.by_moments:
            metrics |= self._from_rows(parent, coefficients, fitted_on, scored_on)
        metrics |= _error_metrics(metrics["sse"], grams)

        def child(side: int, candidate: int) -> Metrics:
            return {name: values[side, candidate] for name, values in metrics.items()}

        score = self.criterion.calculate_score
        return np.array([score(child(0, c), child(1, c)) for c in range(candidates)], dtype=float)

    def _from_rows(
        self, parent: Any, coefficients: np.ndarray | None, fitted_on: Sides, scored_on: Sides
    ) -> Metrics:
        design, rows = self.design, scored_on.rows
        label, weights = design.label[rows], design.sample.weights[rows]
        if not self.by_moments:
            parent_errors = weights * (label - predict_rows(parent, design, rows)) ** 2
        batches = []
        for some in chunks(len(scored_on.cuts), max(1, _FITS_AT_ONCE // len(rows))):
            left = scored_on.goes_left(some)
            if coefficients is not None:
                fits = self._linear_fits(coefficients[:, some], rows, left)
            elif self.is_logit:
                sides = fitted_on.rows, fitted_on.goes_left(some), fitted_on.grams[:, some]
                fits = self._linear_fits(parent.solve_children(design, *sides), rows, left)
            else:
                fits = self._own_fits(fitted_on.rows, fitted_on.goes_left(some), rows, left)
            batch = {need: self._measure(need, rows, fits, left) for need in self.criterion.needs()}
            if not self.by_moments:
                batch["sse"] = _by_side(weights * (label - fits) ** 2, left)
                batch["parent_sse"] = _by_side(parent_errors, left)
            batches.append(batch)
        return {name: np.concatenate([b[name] for b in batches], axis=1) for name in batches[0]}

    def _linear_fits(
        self, coefficients: np.ndarray, rows: np.ndarray, goes_left: np.ndarray
    ) -> np.ndarray:
        """Each row's prediction by the child that it falls in, as (candidate, row)."""
        fits, shifted = np.empty(goes_left.shape), self.design.shifted(coefficients)
        for chunk in chunks(len(rows)):
            linear = child_fits(
                shifted, self.design.z.take(rows[chunk], axis=0), goes_left[:, chunk]
            )
            fits[:, chunk] = self.predictor.response(linear)
        return fits

    def _own_fits(
        self, fit_rows: np.ndarray, fit_left: np.ndarray, rows: np.ndarray, goes_left: np.ndarray
    ) -> np.ndarray:
        design, fits = self.design, np.empty(goes_left.shape)
        fit_x, x = (np.ascontiguousarray(design.x(some)) for some in (fit_rows, rows))
        label, weights = design.label[fit_rows], design.sample.weights[fit_rows]
        for fit, taught_left, scored_left in zip(fits, fit_left, goes_left, strict=True):
            for taught, scored in ((taught_left, scored_left), (~taught_left, ~scored_left)):
                model = deepcopy(self.predictor)
                model.fit(fit_x[taught], label[taught], weights=weights[taught])
                fit[scored] = expected_label(model, x[scored])
        return fits

    def _measure(
        self, need: str, rows: np.ndarray, fits: np.ndarray, goes_left: np.ndarray
    ) -> np.ndarray:
        """One of the criterion's needs, as (side, candidate) or (side, candidate, date)."""
        design, weights = self.design, self.design.sample.weights[rows]
        if need in CLASSIFICATION:
            label, offset = design.sample.label[rows], design.offset[rows]
            scores = np.empty((2, len(fits)))
            for candidate, (fit, left) in enumerate(zip(fits, goes_left, strict=True)):
                order = np.argsort(~left, kind="stable")
                starts = np.array([0, np.count_nonzero(left), len(rows)])
                cells = Cells(label[order], (fit + offset)[order], weights[order], starts)
                scores[:, candidate] = cells.score(need)
            return scores
        starts = date_starts(need_dates(design.sample.period, type(self.criterion).__name__)[rows])
        label = design.label[rows]
        if need == "rank_ics":
            return side_ics(label, fits, goes_left, starts)
        returns = np.full((2, len(fits), len(starts) - 1), np.nan)
        for candidate, (fit, left) in enumerate(zip(fits, goes_left, strict=True)):
            for side, own in enumerate((np.flatnonzero(left), np.flatnonzero(~left))):
                bounds = np.searchsorted(own, starts)
                cells = Cells(label[own], fit[own], weights[own], np.unique(bounds))
                returns[side, candidate, np.diff(bounds) > 0] = cells.portfolio()
        return returns


def _error_metrics(error: np.ndarray, grams: np.ndarray) -> Metrics:
    return {"r2": r_squared(error, label_variation(grams)), "mse": error / grams[..., 0, 0]}


def _by_side(values: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    left = np.vecdot(values, goes_left)
    return np.stack([left, values.sum(axis=-1) - left])
