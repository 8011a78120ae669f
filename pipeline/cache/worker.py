"""What the workers run: `python -m panelgrove.cache.worker DESCRIPTOR...`, one for each worker."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from importlib import import_module
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NoReturn

from panelgrove.cache.progress import PROGRESS
from panelgrove.numerics.machine import collect_seldom, release_memory

TICK_SECONDS = 0.1
LOADED = (
    *("assets.graph", "inputs.panel_source", "panel.building", "panel.timing_check"),
    *("evaluation.trading.blocks", "regimes.baum_welch", "regimes.estimators"),
    *("models.catalog", "models.scoring", "portfolio", "report.page"),
)
"""What nearly every study needs. None may compute as it loads, since a fork drops its threads."""


def main(descriptors: list[int]) -> None:
    gc.disable()
    # The terminal stops a process that writes to it from outside the foreground, if so set.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for module in LOADED:
        import_module(f"panelgrove.{module}")
    import_module("panelgrove.numerics.kernel_cache").load_compiler()
    import_module("panelgrove.report.templating").load_templates()
    gc.freeze()
    gc.enable()
    collect_seldom()
    # The only other threads are idle ones that Polars and the allocators start as they load.
    warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning, __name__)
    if (rehearsal := import_module("panelgrove.rehearsal")).is_needed() and os.fork() == 0:
        _rehearse(rehearsal.rehearse, descriptors)
    own, *others = descriptors
    while others and os.fork() == 0:
        os.close(own)
        own, *others = others
    for other in others:
        os.close(other)
    with suppress(EOFError, ConnectionError):
        serve(Connection(own))
    os._exit(0)


def _rehearse(rehearse: Callable[[], None], descriptors: list[int]) -> NoReturn:
    """Nothing waits for this process or hears from it. Whatever it leaves, the workers compile."""
    try:
        for descriptor in descriptors:
            os.close(descriptor)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        rehearse()
    finally:
        os._exit(0)


def serve(parent: Connection) -> None:
    """Work runs beside this thread, which reports on it and notices if the parent has ended."""
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    log = logging.getLogger("panelgrove")
    log.addHandler(QueueHandler(records))
    log.setLevel(logging.INFO)
    while True:
        news: Future[tuple[str, Any]] = Future()
        threading.Thread(target=_work, args=(parent.recv_bytes(), news), daemon=True).start()
        done, counted = False, None
        while not done:
            done = bool(wait([news], TICK_SECONDS).done)
            if parent.poll():
                return
            while not records.empty():
                parent.send(("log", records.get()))
            if counted != (counted := PROGRESS.counted()):
                parent.send(("counted", counted))
        parent.send(news.result())
        release_memory()


def _work(function: bytes, news: Future[tuple[str, Any]]) -> None:
    try:
        with PROGRESS.working_on("a stage"):
            result = pickle.loads(function)()
        news.set_result(("result", result))
    except BaseException as error:
        news.set_result(("error", RuntimeError(f"A worker failed with {error!r}.")))


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]])
