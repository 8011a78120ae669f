"""The compute pool: local threads, or a `dask.distributed` cluster."""

from collections.abc import Callable, Iterable, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from panelgrove.cache.cluster import Cluster
from panelgrove.cache.progress import PROGRESS
from panelgrove.numerics.machine import cores
from panelgrove.numerics.parallel import thread_map
from panelgrove.study.operations import ComputeSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

WAITING_THREADS = 64


class Pool:
    def __init__(self, settings: ComputeSettings) -> None:
        self.threads = settings.threads or cores()
        self.scheduler = settings.scheduler
        self._cluster: Cluster | None = None

    def connect(self) -> None:
        """Reach the cluster, if the study names one and it has not been reached yet."""
        if self.scheduler is not None and self._cluster is None:
            self._cluster = Cluster(self.scheduler)

    def close(self) -> None:
        if self._cluster is not None:
            self._cluster.close()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        at_once: int | None = None,
        unit: str | None = None,
    ) -> list[Result]:
        """Apply `function` to each item, in order. `at_once` caps the items in local memory.

        With a `unit`, such as "blocks", the terminal counts the items. A cluster may run an item
        twice, when a worker dies, so `function` must be repeatable.
        """
        items = list(items)
        if self._cluster is None:
            return thread_map(_counted(function, items, unit), items, self.threads, at_once)
        futures = [self._cluster.submit(function, item) for item in items]
        return list(map(_counted(self._cluster.result, items, unit), futures))

    def map_here(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        at_once: int | None = None,
        unit: str | None = None,
    ) -> list[Result]:
        """As `map`, but in this process, for a function that itself hands work to the pool."""
        if self._cluster is None:
            return self.map(function, items, at_once, unit)
        items = list(items)
        with ThreadPoolExecutor(WAITING_THREADS) as waiting:
            return list(waiting.map(_counted(function, items, unit), items))


def _counted(
    function: Callable[[Item], Result], items: Sized, unit: str | None
) -> Callable[[Item], Result]:
    if unit is None:
        return function
    PROGRESS.expect(len(items), unit)

    def counting(item: Item) -> Result:
        result = function(item)
        PROGRESS.count_one()
        return result

    return counting
