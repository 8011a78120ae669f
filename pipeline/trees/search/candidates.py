"""The search of one node: every candidate split, its score and its p-value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from panelgrove.numerics.parallel import call_as_worker, thread_map
from panelgrove.trees.data.regression_matrix import chunks
from panelgrove.trees.search.crossing import Binned, variables_per_pass
from panelgrove.trees.search.gram import ROWS_PER_CELL, left_grams
from panelgrove.trees.search.max_t import MaxT, NodeTest, p_values, search_p_values
from panelgrove.trees.search.node_fitter import Children, NodeFitter
from panelgrove.trees.search.thresholds import ThresholdRule

FIT, HELD_OUT, PURGED = range(3)
"""The roles of an honest tree's rows. Any other tree has the first alone."""
_BATCH_NUMBERS = 4_000_000
_SMALL_NODE = 20_000

ThresholdGrams = dict[str, np.ndarray]
"""For each split variable, the Gram matrices left of its thresholds: (role, threshold, ...)."""


@dataclass(frozen=True)
class NodeRows:
    """A node's rows, the index of each role's among them, and each role's Gram matrix."""

    rows: np.ndarray
    by_role: list[Any]
    grams: np.ndarray
    threshold_grams: ThresholdGrams = field(default_factory=dict)


@dataclass(frozen=True)
class Candidate:
    variable: str
    threshold: float
    score: float
    p_value: float | None


@dataclass(frozen=True)
class _Batch:
    """The candidates of a few variables. Their p-values must wait for all the other batches."""

    candidates: list[Candidate]
    statistics: np.ndarray
    family: np.ndarray
    null_maxima: np.ndarray | None
    threshold_grams: ThresholdGrams


@dataclass(frozen=True)
class SplitSearch:
    """How nodes are searched. Without a `test`, every candidate passes."""

    fitter: NodeFitter
    threshold_rule: ThresholdRule
    min_samples: int
    test: MaxT | None
    keeps_grams: bool
    threads: int | None
    uses_processes: bool

    def run(self, node: NodeRows, model: Any, names: Sequence[str], seed: int) -> list[Candidate]:
        """The candidates that pass. With `keeps_grams`, this fills `node.threshold_grams`."""
        null = None if self.test is None else self.test.at(node.rows, node.grams.sum(axis=0))
        batches = self._map(lambda some: self._batch(node, model, null, some, seed), node, names)
        for batch in batches:
            node.threshold_grams.update(batch.threshold_grams)
        candidates = [candidate for batch in batches for candidate in batch.candidates]
        if null is None or not candidates:
            return candidates
        best = np.max([b.null_maxima for b in batches if b.null_maxima is not None], axis=0)
        statistics = np.concatenate([batch.statistics for batch in batches])
        family = np.concatenate([batch.family for batch in batches])
        tested = search_p_values(statistics, family, best)
        pairs = zip(candidates, tested.tolist(), strict=True)
        return [replace(candidate, p_value=p) for candidate, p in pairs if p < null.level]

    def sum_threshold_grams(self, node: NodeRows, names: Sequence[str]) -> ThresholdGrams:
        def work(some: Sequence[str]) -> ThresholdGrams:
            variables = [self.threshold_rule.at(name, node.rows, 0) for name in some]
            return self._threshold_grams(node, variables)

        batches = self._map(work, node, names)
        return {name: grams for batch in batches for name, grams in batch.items()}

    def _map(
        self, work: Callable[[Sequence[str]], Any], node: NodeRows, names: Sequence[str]
    ) -> list[Any]:
        """Run `work` on batches of variables, which are cut by the node's size alone."""
        per_pass = variables_per_pass(self.threshold_rule.count + 1, len(node.rows) / ROWS_PER_CELL)
        size = 3 * per_pass if len(node.rows) > _SMALL_NODE else 32
        in_memory = _BATCH_NUMBERS // (self.threshold_rule.count * node.grams.size)
        size = min(size, max(per_pass, in_memory))
        if not (self.fitter.from_gram or self.fitter.is_logit):
            size = 1
        batches = [names[some] for some in chunks(len(names), size)]
        if self.uses_processes:
            return Parallel(self.threads or -1)(delayed(call_as_worker)(work, b) for b in batches)
        return thread_map(work, batches, self.threads)

    def _threshold_grams(self, node: NodeRows, variables: list[Binned]) -> ThresholdGrams:
        matrix = self.fitter.matrix
        grams = np.stack([left_grams(matrix, node.rows, variables, role) for role in node.by_role])
        ends = np.cumsum([len(variable.thresholds) for variable in variables])
        names = [variable.name for variable in variables]
        return dict(zip(names, np.split(grams, ends[:-1], axis=1), strict=True))

    def _counts(self, node: NodeRows, variable: Binned) -> np.ndarray:
        """Rows as (role, side, threshold)."""
        counts = []
        for bins in (variable.bins[role] for role in node.by_role):
            left = [np.count_nonzero(bins <= cut) for cut in range(len(variable.thresholds))]
            counts.append([left, [len(bins) - count for count in left]])
        return np.array(counts)

    def _allowed(self, counts: np.ndarray) -> np.ndarray:
        """Both children are large enough, and no lower threshold makes the same two."""
        sizes = counts.sum(axis=0)
        allowed = sizes.min(axis=0) >= self.min_samples
        allowed[1:] &= sizes[0, 1:] > sizes[0, :-1]
        if len(counts) > 1:
            allowed &= counts[[FIT, HELD_OUT]].min(axis=(0, 1)) >= max(2, self.min_samples // 4)
        return allowed

    def _batch(
        self,
        node: NodeRows,
        model: Any,
        null: NodeTest | None,
        names: Sequence[str],
        seed: int,
    ) -> _Batch:
        binned = [self.threshold_rule.at(name, node.rows, seed) for name in names]
        counts_of = [self._counts(node, variable) for variable in binned]
        every = zip(binned, counts_of, map(self._allowed, counts_of), strict=True)
        counted = [
            (variable, count, allowed) for variable, count, allowed in every if allowed.any()
        ]
        if not counted:
            return _Batch([], np.empty(0), np.empty(0, np.intp), None, {})
        variables = [variable for variable, _, _ in counted]
        known = all(variable.name in node.threshold_grams for variable in variables)
        threshold_grams = node.threshold_grams if known else self._threshold_grams(node, variables)
        left = np.concatenate([threshold_grams[variable.name] for variable in variables], axis=1)
        counts = np.concatenate([count for _, count, _ in counted], axis=2)
        kept = np.flatnonzero(np.concatenate([allowed for _, _, allowed in counted]))

        statistics, family, best = np.empty(0), np.empty(0, np.intp), None
        if null is not None:
            statistics, family, best = null.statistics(variables, kept, left[:, kept].sum(axis=0))
            # What fails against this batch's null maxima would fail against the whole search's.
            may_pass = p_values(statistics, best[family]) < null.level
            kept, statistics, family = kept[may_pass], statistics[may_pass], family[may_pass]

        options = [(v, cut) for v in variables for cut in range(len(v.thresholds))]
        options = [options[place] for place in kept]
        scores = self._scores(node, model, options, left[:, kept], counts[..., kept])
        candidates = [
            Candidate(variable.name, float(variable.thresholds[cut]), score, None)
            for (variable, cut), score in zip(options, scores, strict=True)
        ]
        to_keep = threshold_grams if self.keeps_grams and not known else {}
        return _Batch(candidates, statistics, family, best, to_keep)

    def _scores(
        self,
        node: NodeRows,
        model: Any,
        options: list[tuple[Binned, int]],
        left: np.ndarray,
        counts: np.ndarray,
    ) -> list[float]:
        if not options:
            return []

        def children(role: int) -> Children:
            among = node.by_role[role]
            bins = [variable.bins[among] for variable, _ in options]
            grams = np.stack([left[role], node.grams[role] - left[role]])
            cuts = np.array([cut for _, cut in options])
            return Children(node.rows[among], bins, cuts, grams, counts[role])

        fitted_on = children(FIT)
        scored_on = children(HELD_OUT) if len(node.by_role) > 1 else fitted_on
        return self.fitter.scores(model, fitted_on, scored_on).tolist()
