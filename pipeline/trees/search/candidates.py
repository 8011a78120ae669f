"""The search of one node: every candidate split, its score and its p-value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from panelgrove.numerics.parallel import call_as_worker, thread_map
from panelgrove.trees.data.regression_matrix import chunks
from panelgrove.trees.search.crossing import Binned, variables_per_pass
from panelgrove.trees.search.gram import ROWS_PER_CELL, left_grams
from panelgrove.trees.search.max_t import MaxT, NodeTest, Screening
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
    left_grams: np.ndarray | None = field(default=None, repr=False)
    """Each role's, kept for the few candidates that beat noise."""


class _Options(NamedTuple):
    """A variable's thresholds in a node."""

    variable: Binned
    counts: np.ndarray
    """Rows as (role, side, threshold)."""
    allowed: np.ndarray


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
        null, screening = None, None
        if self.test is not None:
            null = self.test.at(node.rows, node.grams.sum(axis=0))
            if (screening := self._screen(node, null, names, seed)) is None:
                return []
            names = list(screening.leaders)
        work = partial(self._batch, node, model, null, screening, seed)
        batches = self._map(work, node, names)
        for _, threshold_grams in batches:
            node.threshold_grams.update(threshold_grams)
        return [candidate for candidates, _ in batches for candidate in candidates]

    def _screen(
        self, node: NodeRows, null: NodeTest, names: Sequence[str], seed: int
    ) -> Screening | None:
        """Each pass over the rows serves as many variables as memory allows."""
        width = node.grams.shape[-1]
        numbers = self.threshold_rule.count * width * max(width, len(null.by_date.held))
        groups = chunks(len(names), max(1, _BATCH_NUMBERS // max(numbers, len(node.rows) // 8)))

        def screen(some: slice) -> Screening | None:
            if not (options := self._options(node, names[some], seed)):
                return None
            variables, _, allowed = zip(*options, strict=True)
            return null.screen(variables, allowed, alone=len(groups) == 1)

        parts = list(filter(None, thread_map(screen, groups, self.threads)))
        return Screening.joined(parts, null.level) if parts else None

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

    def _options(self, node: NodeRows, names: Sequence[str], seed: int) -> list[_Options]:
        """Of those variables that can split the node at all."""

        def options(name: str) -> _Options:
            variable = self.threshold_rule.at(name, node.rows, seed)
            counts = self._counts(node, variable)
            return _Options(variable, counts, self._allowed(counts))

        large = len(node.rows) > _SMALL_NODE
        found = thread_map(options, names) if large else map(options, names)
        return [each for each in found if each.allowed.any()]

    def _batch(
        self,
        node: NodeRows,
        model: Any,
        null: NodeTest | None,
        screening: Screening | None,
        seed: int,
        names: Sequence[str],
    ) -> tuple[list[Candidate], ThresholdGrams]:
        if not (options := self._options(node, names, seed)):
            return [], {}
        variables = [each.variable for each in options]
        known = all(variable.name in node.threshold_grams for variable in variables)
        threshold_grams = node.threshold_grams if known else self._threshold_grams(node, variables)
        left = np.concatenate([threshold_grams[variable.name] for variable in variables], axis=1)
        counts = np.concatenate([each.counts for each in options], axis=2)
        kept = np.flatnonzero(np.concatenate([each.allowed for each in options]))
        tested: list[float | None] = [None] * len(kept)
        if null is not None and screening is not None:
            firsts = np.cumsum([0, *(len(variable.thresholds) for variable in variables)])
            cuts = (screening.leaders[variable.name].cuts for variable in variables)
            kept = np.concatenate([first + own for first, own in zip(firsts, cuts, strict=False)])
            p = null.exact_p_values(screening, variables, kept, left[:, kept].sum(axis=0))
            kept, tested = kept[p < null.level], p[p < null.level].tolist()

        splits = [(v, cut) for v in variables for cut in range(len(v.thresholds))]
        splits = [splits[place] for place in kept]
        scores = self._scores(node, model, splits, left[:, kept], counts[..., kept])
        grams = [None if null is None else left[:, place] for place in kept]
        found = zip(splits, scores, tested, grams, strict=True)
        candidates = [
            Candidate(variable.name, float(variable.thresholds[cut]), score, p_value, own)
            for (variable, cut), score, p_value, own in found
        ]
        return candidates, threshold_grams if self.keeps_grams and not known else {}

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
