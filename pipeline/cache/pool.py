"""The compute pool: local threads, or a `dask.distributed` cluster."""

from collections.abc import Callable, Iterable, Sized
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import methodcaller
from typing import Any, TypeVar

from panelgrove.cache.code import package_digest
from panelgrove.cache.progress import PROGRESS
from panelgrove.errors import InputError
from panelgrove.numerics.parallel import call_as_worker, cores, thread_map
from panelgrove.study.operations import ComputeSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 3
WORKER_SECONDS = 10
WAITING_THREADS = 64


class Pool:
    def __init__(self, settings: ComputeSettings) -> None:
        self.threads = settings.threads or cores()
        self.scheduler = settings.scheduler
        self._client: Any = None

    def connect(self) -> None:
        """Reach the cluster, if the study names one and it has not been reached yet."""
        if self.scheduler is not None and self._client is None:
            self._client = _client(self.scheduler)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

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
        if self._client is None:
            return thread_map(_counted(function, items, unit), items, self.threads, at_once)
        # Each call is wrapped, or Dask would take the items apart in search of its own objects.
        calls = [partial(call_as_worker, function, item) for item in items]
        futures = [self._client.submit(call, pure=False) for call in calls]
        return list(map(_counted(methodcaller("result"), items, unit), futures))

    def map_here(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        at_once: int | None = None,
        unit: str | None = None,
    ) -> list[Result]:
        """As `map`, but in this process, for a function that itself hands work to the pool."""
        if self._client is None:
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
        PROGRESS.advance()
        return result

    return counting


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "compute.scheduler needs the cluster extra. Install it with: pip install '.[cluster]'"
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "or remove compute.scheduler from the study to use this machine's threads."
        ) from error
    try:
        _require_workers(client, address)
    except InputError:
        client.close()
        raise
    return client


def _require_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"The Dask scheduler at {address} has no workers. "
            f"Start one with `dask worker {address}`."
        ) from error
    digests = client.run(package_digest, on_error="return")
    if others := [worker for worker, digest in digests.items() if digest != package_digest()]:
        raise InputError(
            f"The Dask workers at {', '.join(others)} do not run this version of panelgrove and "
            "its numerical libraries. Install the same versions there, and restart them."
        )
