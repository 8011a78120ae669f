"""Computing stages before they are asked for, so that no core waits while a run keeps its log.

This is safe because a result is stored under its fingerprint and only once its checks have passed.
A failure is held until its stage is asked for.
"""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from panelgrove.cache.runner import Runner, StageResult


class Ahead:
    """Two lanes, which each build their stages in order.

    One has the stages that spread rows over the pool, so two of those never share the memory. The
    other has the small ones, which are mostly Python.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._lanes = {spreads: ThreadPoolExecutor(1) for spreads in (False, True)}
        self._started: dict[str, Future[StageResult | None]] = {}
        self._asked: set[str] = set()

    def start(
        self, planned: Sequence[str], folds: Sequence[int], withheld: Collection[str] = ()
    ) -> None:
        """Queue what can be of a run's `planned` stages, but none that is `withheld` for now."""
        graph = self._runner.graph
        waiting = [name for name in planned if name not in {*self._started, *self._asked}]
        stale = [name for name in waiting if not self._runner.is_current(name, folds)]
        free = [name for name in waiting if graph[name].ahead and name not in withheld]
        # Two threads that import one package can fail, so this one imports for both lanes. The
        # files are read meanwhile.
        for name in sorted(stale, key=lambda name: bool(graph.needs[name])):
            graph[name].load()
            if name in free and not graph.needs[name]:
                self._queue(name, folds)
        urgent = graph.upstream(*(name for name in free if graph[name].spreads))
        for name in sorted(free, key=lambda name: name not in urgent):
            unsettled = {*graph.needs[name]}.intersection(planned) - {*self._started, *self._asked}
            if name not in self._started and not unsettled:
                self._queue(name, folds)

    def build(self, name: str, folds: Sequence[int]) -> StageResult:
        """As `Runner.build`, but a stage that was started ahead is only waited for."""
        self._asked.add(name)
        result = self._started[name].result() if name in self._started else None
        return result or self._runner.build(name, folds)

    def close(self) -> None:
        """Drop what no step has asked for. A stage under way stops after its fold or block."""
        for lane in self._lanes.values():
            lane.shutdown(wait=False, cancel_futures=True)
        with self._runner.pool.stopping():
            for lane in self._lanes.values():
                lane.shutdown()

    def _queue(self, name: str, folds: Sequence[int]) -> None:
        graph = self._runner.graph
        needs = [self._started[need] for need in graph.needs[name] if need in self._started]

        def build() -> StageResult | None:
            if all((result := need.result()) and result.error is None for need in needs):
                return self._runner.build(name, folds)
            return None

        self._started[name] = self._lanes[graph[name].spreads].submit(build)
