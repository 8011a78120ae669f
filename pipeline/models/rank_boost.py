"""Gradient-boosted trees on binned ranks: quick to fit, stored as JSON, and explained exactly."""

from typing import Any, Self

import numpy as np

from panelgrove.errors import InputError
from panelgrove.models.base import Contributions, PanelModel
from panelgrove.models.training import training_rows
from panelgrove.numerics.boosting import Rule, Trees, grow
from panelgrove.panel.panel import Panel
from panelgrove.study.models import FitLabel
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.parameters import check_number

FORMAT_VERSION = 1
_BINS = 32
_MOST_ROWS, _MOST_FEATURES = 40_000, 16
"""A tree sees half of the rows and of the features, up to these."""


class RankBoostModel(PanelModel):
    """Many shallow trees with constant leaves, each fitted to what the earlier ones left.

    It finds bends and interactions of the features' ranks that have no simple form.

    Args:
        n_estimators: The number of trees.
        learning_rate: The weight of each.
        max_depth: The splits from a tree's root to its leaves.
        min_samples: The fewest sampled rows in a leaf. A leaf's mean is shrunk as if by as many
            more rows of zero.
        fit_label: How returns are transformed within each date, as a study's `fit_label`.
        seed: The seed of the rows and features that each tree sees.

    Example:
        >>> model = RankBoostModel(n_estimators=200, learning_rate=0.03)
    """

    def __init__(
        self,
        *,
        n_estimators: int = 120,
        learning_rate: float = 0.05,
        max_depth: int = 4,
        min_samples: int = 200,
        fit_label: FitLabel = "blend",
        seed: int = 0,
    ) -> None:
        self.n_estimators, self.learning_rate = n_estimators, learning_rate
        self.max_depth, self.min_samples = max_depth, min_samples
        self.fit_label, self.seed = fit_label, seed

    def fit(self, panel: Panel, y: None = None) -> Self:
        check_number("n_estimators", self.n_estimators, 1, 10_000, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        check_number("max_depth", self.max_depth, 1, 8, whole=True)
        check_number("min_samples", self.min_samples, 1, whole=True)
        rows, rng = training_rows(panel, self.fit_label), np.random.default_rng(self.seed)
        self.fills_, self.inputs_ = panel.fills, [n for n in panel.inputs if n not in panel.fills]
        order = rng.permutation(len(rows.label))
        bins, residual = self._binned(rows.column, len(order))[:, order], rows.label[order]
        bins, size = np.ascontiguousarray(bins), min(len(order) // 2 + 1, _MOST_ROWS)
        rule = Rule(_BINS, int(self.min_samples), int(self.min_samples), float(self.learning_rate))
        self.feature_, self.edge_, self.value_ = trees = Trees.blank(
            self.n_estimators, self.max_depth
        )
        for tree in trees.each() if len(bins) else ():
            tried = rng.permutation(len(bins))[: min(len(bins) // 2 + 1, _MOST_FEATURES)]
            first = int(rng.integers(len(order))) + np.arange(2) * size
            grow(bins, residual, first, tried, rule, *tree)
        return self

    @property
    def inputs(self) -> list[str]:
        return self.inputs_

    @property
    def _trees(self) -> Trees:
        return Trees(self.feature_, self.edge_, self.value_)

    def _predict(self, panel: Panel) -> np.ndarray:
        return sum(self._explain(panel).by_input.values(), np.zeros(len(panel)))

    def _explain(self, panel: Panel) -> Contributions:
        parts = self._trees.parts(self._binned(self._columns(panel), len(panel)))
        return Contributions(0.0, dict(zip(self.inputs_, parts, strict=True)))

    def _binned(self, column: Columns, rows: int) -> np.ndarray:
        bins = np.empty((len(self.inputs_), rows), dtype=np.uint8)
        for row, name in zip(bins, self.inputs_, strict=True):
            row[:] = column(name) * _BINS
        return bins

    def to_dict(self) -> dict[str, Any]:
        trees = {name: part.tolist() for name, part in self._trees._asdict().items()}
        return {
            "kind": "rank_boost",
            "format_version": FORMAT_VERSION,
            "names": self.inputs_,
        } | trees

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The model that `to_dict` described."""
        if data.get("format_version") != FORMAT_VERSION:
            raise InputError("These trees were written by a later panelgrove. Upgrade to use them.")
        model = cls()
        model.inputs_, model.fills_ = data["names"], {}
        model.value_ = np.array(data["value"], float)
        model.feature_, model.edge_ = (np.array(data[key], np.int64) for key in ("feature", "edge"))
        count, nodes = model.feature_.shape
        whole = model.edge_.shape == (count, nodes) and model.value_.shape == (count, 2 * nodes)
        known = (model.feature_ >= 0) & (model.feature_ < max(len(model.inputs_), 1))
        if not (whole and known.all() and nodes.bit_count() == 1):
            raise InputError("The saved model is damaged. Save it again.")
        return model
