"""One way to spread work over threads, so that no result depends on how many there are."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from panelgrove.errors import refusing_exit
from panelgrove.numerics.machine import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_lock = threading.Lock()
_limits = ExitStack()
_holders = 0


def loaded_libraries() -> ThreadpoolController:
    return _controller(len(sys.modules))


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    """Finding BLAS and OpenMP takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its sums round differently with more.

    The limit is process-wide, so it lifts when the last holder leaves.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _limits.enter_context(loaded_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limits.close()


@contextmanager
def as_worker(threads: int = 1) -> Iterator[None]:
    """Give this thread a share of a pool: `thread_map` calls inside use at most `threads`."""
    before = getattr(_this_thread, "share", None)
    _this_thread.share = threads
    try:
        with single_threaded_blas():
            yield
    finally:
        _this_thread.share = before


def call_as_worker(function: Callable[[Item], Result], item: Item, threads: int = 1) -> Result:
    """One item's work, on a thread, in another process or on a cluster."""
    with as_worker(threads), refusing_exit():
        return function(item)


def thread_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    at_once: int | None = None,
) -> list[Result]:
    """Apply `function` to each item, in order, on `threads` threads (default: every core).

    Threads beyond `at_once`, or beyond the items, go to the `thread_map` calls inside `function`.
    Cut work into items by its size and never by the number of threads, so that sums keep their
    order.
    """
    items, share = list(items), getattr(_this_thread, "share", None)
    threads = min(threads or share, share) if share else threads or cores()
    workers = max(1, min(threads, at_once or threads, len(items)))
    work = partial(call_as_worker, function, threads=threads // workers)
    with single_threaded_blas():
        if workers == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, items))


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each of which is made while the last is used. None of them may be None."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
