"""Two processes that compute stages, while the one that started them keeps Dagster's log.

Threads of one process would wait on one another for the interpreter. This module imports nothing
heavy, so that the workers can load the numerical libraries while their parent loads Dagster.
"""

import atexit
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

import psutil

from panelgrove.numerics.machine import cores, kill

COUNT = 2
"""Each spreads its stage over all cores, and a study seldom has more than two long branches."""
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    # Each fold reuses the memory of the last, since fresh pages cost as much as a pass over them.
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{setting}"
        for setting in ("arena_max=1", "mmap_max=0", f"trim_threshold={1 << 40}", "hugetlb=1")
    ),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # That of Polars.
    "_RJEM_MALLOC_CONF": "narenas:1,thp:always,muzzy_decay_ms:0",
}
_ENDED = (
    "A process that computed a stage ended early, most likely for lack of memory. Finished stages "
    "are kept. Run again with compute.threads set, which computes one stage at a time."
)


@dataclass
class Job:
    """A function that a worker is calling."""

    outcome: Future[Any] = field(default_factory=Future)
    counted: tuple[int, int, str] = (0, 0, "")
    """How many folds or blocks it has done, of how many, and which of those they are."""


class Workers:
    """The parent's side. Nothing happens behind its back: news arrives only in `listen`."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._jobs: dict[Connection, Job | None] = {}
        atexit.register(self.stop)

    @property
    def started(self) -> bool:
        return self._process is not None

    @property
    def idle(self) -> bool:
        return not self.started or None in self._jobs.values()

    def start(self) -> None:
        if self.started:
            return
        ours, theirs = zip(*(Pipe() for _ in range(COUNT)), strict=True)
        descriptors = [end.fileno() for end in theirs]
        # In a group of their own they get no Ctrl-C, and one signal ends them all.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "panelgrove.cache.worker", *map(str, descriptors)],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            process_group=0,
            env=os.environ | _SETTINGS,
        )
        self._jobs = dict.fromkeys(ours)
        for end in theirs:
            end.close()

    def stop(self) -> None:
        """End them at once. Every stored file survives a kill."""
        if (process := self._process) is not None:
            self._process, connections, self._jobs = None, self._jobs, {}
            # The first worker must outlive its forks, or nobody may be there to reap them.
            with suppress(psutil.NoSuchProcess):
                kill(psutil.Process(process.pid).children())
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for connection in connections:
                connection.close()

    def submit(self, function: Callable[[], Any]) -> Job:
        """Hand work to the first idle worker, so that one reuses the memory of the large stages."""
        import cloudpickle

        self.start()
        worker = next(worker for worker, job in self._jobs.items() if job is None)
        job = self._jobs[worker] = Job()
        # `listen` notices a worker that is gone.
        with suppress(ConnectionError):
            worker.send_bytes(cloudpickle.dumps(function))
        return job

    def listen(self, *, block: bool) -> None:
        """Take in the workers' log records, progress and results."""
        busy = {worker: job for worker, job in self._jobs.items() if job is not None}
        ready = wait(list(busy), None if block and busy else 0)
        try:
            for worker, job in busy.items():
                while worker in ready and self._jobs[worker] and worker.poll():
                    self._take(worker, job, *worker.recv())
        except (EOFError, ConnectionError):
            for unfinished in filter(None, self._jobs.values()):
                unfinished.outcome.set_exception(OSError(_ENDED))
            self.stop()

    def _take(self, worker: Connection, job: Job, kind: str, news: Any) -> None:
        if kind == "counted":
            job.counted = news
        elif kind == "log":
            if (logger := logging.getLogger(news.name)).isEnabledFor(news.levelno):
                logger.handle(news)
        else:
            self._jobs[worker] = None
            (job.outcome.set_result if kind == "result" else job.outcome.set_exception)(news)


def workers_help() -> bool:
    """One process loads the libraries and then forks, which is safe on Linux alone."""
    return sys.platform == "linux" and cores() > 1


WORKERS = Workers()
