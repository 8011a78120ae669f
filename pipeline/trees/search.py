"""The search of one node: every candidate split, its score and its p-value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from panelgrove.numerics.parallel import call_as_worker, thread_map
from panelgrove.trees.design import chunks
from panelgrove.trees.fitting import Fitter, Sides
from panelgrove.trees.moments import ROWS_PER_CELL, Binned, left_grams, variables_per_pass
from panelgrove.trees.noise import BlockErrors, Flips, p_values, split_statistics
from panelgrove.trees.thresholds import Cuts

FIT, HELD_OUT, PURGED = range(3)
"""The parts of an honest tree's rows. Any other tree has the first alone."""
_BATCH_NUMBERS = 4_000_000
_SMALL_NODE = 20_000

Tables = dict[str, np.ndarray]
"""For each split variable, the Gram matrices left of its thresholds: (part, threshold, ...)."""


@dataclass(frozen=True)
class NodeRows:
    """A node's rows, the index of each part among them, and each part's Gram matrix."""

    rows: np.ndarray
    parts: list[Any]
    grams: np.ndarray
    tables: Tables = field(default_factory=dict)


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
    best_in_noise: np.ndarray | None
    tables: Tables


@dataclass(frozen=True)
class Search:
    """How nodes are searched. Without `flips`, no candidate is tested against noise."""

    fitter: Fitter
    cuts: Cuts
    min_samples: int
    flips: Flips | None
    significance: float
    keeps_tables: bool
    threads: int | None
    uses_processes: bool

    def run(self, node: NodeRows, model: Any, names: Sequence[str], seed: int) -> list[Candidate]:
        """The candidates that pass. With `keeps_tables`, the node's tables are filled in too."""
        errors = None
        if self.flips is not None:
            gram = node.grams.sum(axis=0)
            errors = BlockErrors(self.fitter.design, node.rows, gram, self.flips.block)
        batches = self._map(lambda some: self._batch(node, model, errors, some, seed), node, names)
        for batch in batches:
            node.tables.update(batch.tables)
        candidates = [candidate for batch in batches for candidate in batch.candidates]
        if errors is None or not candidates:
            return candidates
        best = np.max([b.best_in_noise for b in batches if b.best_in_noise is not None], axis=0)
        tested = p_values(np.concatenate([batch.statistics for batch in batches]), best)
        pairs = zip(candidates, tested.tolist(), strict=True)
        return [replace(candidate, p_value=p) for candidate, p in pairs if p < self.significance]

    def tabulate(self, node: NodeRows, names: Sequence[str]) -> Tables:
        def tables(some: Sequence[str]) -> Tables:
            return self._tables(node, [self.cuts.at(name, node.rows, 0) for name in some])

        return {name: t for batch in self._map(tables, node, names) for name, t in batch.items()}

    def _map(
        self, work: Callable[[Sequence[str]], Any], node: NodeRows, names: Sequence[str]
    ) -> list[Any]:
        """Run `work` on batches of variables, which are cut by the node's size alone."""
        per_pass = variables_per_pass(self.cuts.count + 1, len(node.rows) / ROWS_PER_CELL)
        size = 2 * per_pass if len(node.rows) > _SMALL_NODE else 32
        fitting = _BATCH_NUMBERS // (self.cuts.count * node.grams.size)
        size = min(size, max(per_pass, fitting))
        if not (self.fitter.by_moments or self.fitter.is_logit):
            size = 1
        batches = [names[some] for some in chunks(len(names), size)]
        if self.uses_processes:
            return Parallel(self.threads or -1)(delayed(call_as_worker)(work, b) for b in batches)
        return thread_map(work, batches, self.threads)

    def _tables(self, node: NodeRows, variables: list[Binned]) -> Tables:
        design = self.fitter.design
        grams = np.stack([left_grams(design, node.rows, variables, part) for part in node.parts])
        ends = np.cumsum([len(variable.thresholds) for variable in variables])
        tables = np.split(grams, ends[:-1], axis=1)
        return {variable.name: table for variable, table in zip(variables, tables, strict=True)}

    def _counts(self, node: NodeRows, variable: Binned) -> np.ndarray:
        """Rows as (part, side, threshold)."""
        counts = []
        for bins in (variable.bins[part] for part in node.parts):
            left = [np.count_nonzero(bins <= cut) for cut in range(len(variable.thresholds))]
            counts.append([left, [len(bins) - count for count in left]])
        return np.array(counts)

    def _allowed(self, counts: np.ndarray) -> np.ndarray:
        """Both children are large enough, and no lower threshold makes the same two."""
        sizes = counts.sum(axis=0)
        allowed = (sizes.min(axis=0) >= self.min_samples) & (np.diff(sizes[0], prepend=-1) > 0)
        if len(counts) > 1:
            allowed &= counts[[FIT, HELD_OUT]].min(axis=(0, 1)) >= max(2, self.min_samples // 4)
        return allowed

    def _batch(
        self,
        node: NodeRows,
        model: Any,
        errors: BlockErrors | None,
        names: Sequence[str],
        seed: int,
    ) -> _Batch:
        binned = [self.cuts.at(name, node.rows, seed) for name in names]
        counted = [(variable, self._counts(node, variable)) for variable in binned]
        counted = [(variable, count) for variable, count in counted if self._allowed(count).any()]
        if not counted:
            return _Batch([], np.empty(0), None, {})
        variables = [variable for variable, _ in counted]
        known = all(variable.name in node.tables for variable in variables)
        tables = node.tables if known else self._tables(node, variables)
        left = np.concatenate([tables[variable.name] for variable in variables], axis=1)
        counts = np.concatenate([count for _, count in counted], axis=2)
        kept = np.flatnonzero(np.concatenate([self._allowed(count) for _, count in counted]))

        statistics, best = np.empty(0), None
        if errors is not None and self.flips is not None:
            sums, grams = errors.left_sums(variables)[kept], left[:, kept].sum(axis=0)
            statistics, best = split_statistics(errors, sums, grams, self.flips.signs)
            # What fails against this batch's noise would fail against the whole search's.
            hopeful = p_values(statistics, best) < self.significance
            kept, statistics = kept[hopeful], statistics[hopeful]

        options = [(v, cut) for v in variables for cut in range(len(v.thresholds))]
        options = [options[place] for place in kept]
        scores = self._scores(node, model, options, left[:, kept], counts[..., kept])
        candidates = [
            Candidate(variable.name, float(variable.thresholds[cut]), score, None)
            for (variable, cut), score in zip(options, scores, strict=True)
        ]
        return _Batch(
            candidates, statistics, best, tables if self.keeps_tables and not known else {}
        )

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

        def sides(part: int) -> Sides:
            among = node.parts[part]
            bins = [variable.bins[among] for variable, _ in options]
            grams = np.stack([left[part], node.grams[part] - left[part]])
            cuts = np.array([cut for _, cut in options])
            return Sides(node.rows[among], bins, cuts, grams, counts[part])

        fitted_on = sides(FIT)
        scored_on = sides(HELD_OUT) if len(node.parts) > 1 else fitted_on
        return self.fitter.scores(model, fitted_on, scored_on).tolist()
