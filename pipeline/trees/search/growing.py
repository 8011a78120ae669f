"""The growing algorithm: fit a node, choose its split, and do the same for each child."""

import logging
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.search.candidates import FIT, Candidate, NodeRows, SplitSearch
from panelgrove.trees.search.gram import gram

logger = logging.getLogger("panelgrove.trees")

_TIE = 1e-9
"""Scores this close, relative to their size, differ only by the order of a sum."""


@dataclass
class Grower:
    """One tree's rules. `roles` is each row's role in an honest tree, and None otherwise."""

    search: SplitSearch
    max_depth: int
    min_score: float
    subset_size: int
    early_stopping_score: float | None
    roles: np.ndarray | None
    refit_full: bool
    keep_rows: bool
    keep_stats: bool
    verbose: int
    rng: np.random.Generator
    _ids: count = field(default_factory=count)

    def grow(self, rows: np.ndarray) -> PanelTreeNode:
        root = PanelTreeNode(next(self._ids), metric_key=self.search.fitter.criterion.metric_key())
        self._grow(root, self._gather(rows), None, len(rows))
        if self.verbose:
            nodes = list(root.walk())
            summary = len(nodes), len(root.leaves()), max(node.depth for node in nodes)
            logger.info("Tree built: %d nodes, %d leaves, max_depth=%d", *summary)
        return root

    def _gather(self, rows: np.ndarray, grams: np.ndarray | None = None) -> NodeRows:
        by_role: list[Any] = [slice(None)]
        if self.roles is not None:
            by_role = [np.flatnonzero(self.roles[rows] == p) for p in range(self.roles.max() + 1)]
        if grams is None:
            grams = np.stack([gram(self.search.fitter.matrix, rows[roles]) for roles in by_role])
        return NodeRows(rows, by_role, grams)

    def _grow(
        self, node: PanelTreeNode, data: NodeRows, parent: PanelTreeNode | None, total: int
    ) -> None:
        started, fitter, rows = time.perf_counter(), self.search.fitter, data.rows
        whole, honest = data.grams.sum(axis=0), self.roles is not None
        fit_rows = rows[data.by_role[FIT]]
        model = fitter.fit(fit_rows, data.grams[FIT])
        node.predictor = fitter.fit(rows, whole) if honest and self.refit_full else model
        node.metrics = fitter.node_metrics(node.predictor, rows, whole)
        node.sample_ratio = len(rows) / total
        node.honest_n_samples = len(fit_rows) if honest else None
        node.gram = whole if self.keep_stats else None
        if self.keep_rows:
            node.sample_indices = np.sort(fitter.matrix.labeled.positions[rows])

        has_errors = node.metrics["r2"] < 1 - 1e-10 and np.ptp(fitter.matrix.label[rows]) > 0
        best = None
        if has_errors and self._may_split(node.depth, data):
            best = self._choose(node, data, model, parent)
        if best is not None:
            node.split_feature, node.split_threshold = best.variable, best.threshold
            node.split_score, node.p_value = best.score, best.p_value
            left, right = self._divide(data, best, node.depth + 1)
            self._log_split(node, len(left.rows), len(right.rows))
        node.elapsed_time = time.perf_counter() - started
        if best is not None:
            node.left = node.child(next(self._ids), "<")
            self._grow(node.left, left, node, total)
            node.right = node.child(next(self._ids), ">=")
            self._grow(node.right, right, node, total)

    def _may_split(self, depth: int, data: NodeRows) -> bool:
        return depth < self.max_depth and len(data.rows) >= 2 * self.search.min_samples

    def _choose(
        self, node: PanelTreeNode, data: NodeRows, model: Any, parent: PanelTreeNode | None
    ) -> Candidate | None:
        names = self.search.fitter.matrix.split_variables
        if self.subset_size < len(names):
            drawn = self.rng.choice(len(names), self.subset_size, replace=False)
            names = [names[place] for place in sorted(drawn)]
        seed = int(self.rng.integers(2**63))

        tried_first: set[str] = set()
        if self.early_stopping_score is not None and parent is not None:
            ranking = parent.feature_ranking
            tried_first = {name for name, _ in ranking[: max(1, len(ranking) // 2)]}
        # A p-value pays for every variable, so a guarded search cannot leave any for later.
        early = [name for name in names if name in tried_first or self.search.test is not None]
        candidates = self.search.run(data, model, early, seed) if early else []
        best = self._best([c for c in candidates if c.variable in tried_first])
        if (
            best is None
            or self.early_stopping_score is None
            or best.score < self.early_stopping_score
        ):
            if late := sorted(set(names) - set(early), key=str):
                candidates += self.search.run(data, model, late, seed)
            best = self._best(candidates)

        scores: dict[str, float] = {}
        for candidate in candidates:
            scores[candidate.variable] = max(scores.get(candidate.variable, 0), candidate.score)
            if self.verbose > 1:
                logger.info("  Node %d: %s", node.node_id, candidate)
        node.feature_ranking = sorted(scores.items(), key=lambda item: (-item[1], str(item[0])))
        return best

    def _best(self, candidates: list[Candidate]) -> Candidate | None:
        eligible = [c for c in candidates if c.score > 0 and c.score >= self.min_score]
        top = max((candidate.score for candidate in eligible), default=0)
        tied = (candidate for candidate in eligible if candidate.score >= top * (1 - _TIE))
        return min(tied, key=lambda c: (str(c.variable), c.threshold), default=None)

    def _divide(self, data: NodeRows, split: Candidate, depth: int) -> tuple[NodeRows, NodeRows]:
        """The two children. The larger one's sums are the parent's less the smaller one's."""
        values = self.search.fitter.matrix.labeled.column(split.variable)[data.rows]
        left, right = data.rows[values < split.threshold], data.rows[values >= split.threshold]
        if split.left_grams is not None and len(left) <= len(right):
            small = self._gather(left, split.left_grams)
        else:
            small = self._gather(min(left, right, key=len))
        large = self._gather(right if small.rows is left else left, data.grams - small.grams)
        if data.threshold_grams and self._may_split(depth, large):
            small.threshold_grams.update(
                self.search.sum_threshold_grams(small, list(data.threshold_grams))
            )
            large.threshold_grams.update(
                {n: data.threshold_grams[n] - grams for n, grams in small.threshold_grams.items()}
            )
        data.threshold_grams.clear()
        return (small, large) if small.rows is left else (large, small)

    def _log_split(self, node: PanelTreeNode, left: int, right: int) -> None:
        if self.verbose:
            tested = "" if node.p_value is None else f", p = {node.p_value:.3f}"
            logger.info(
                f"[Level {node.depth}] Splitting Node {node.node_id}...\n"
                f"  - Best Split: '{node.split_feature}' at threshold {node.split_threshold:.4f}\n"
                f"  - Metric Delta: score = {node.split_score:.6f}{tested}\n"
                f"  - Left: {left} samples | Right: {right} samples"
            )
