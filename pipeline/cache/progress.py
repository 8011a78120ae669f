"""What this process is computing, for whatever wants to show it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Work:
    """One stage's count of its folds or blocks. A total of 0 is unknown."""

    stage: str = ""
    unit: str = ""
    total: int = 0
    done: int = 0
    since: float = field(default_factory=time.monotonic)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self) -> None:
        with self._lock:
            self.done += 1


class Progress:
    def __init__(self) -> None:
        self._under_way: list[Work] = []
        self._this_thread = threading.local()

    @contextmanager
    def working_on(self, stage: str) -> Iterator[None]:
        self._this_thread.work = work = Work(stage)
        self._under_way.append(work)
        try:
            yield
        finally:
            self._under_way.remove(work)

    def expect(self, total: int, unit: str) -> Work:
        """Start counting the pieces of the stage that this thread is computing."""
        work = getattr(self._this_thread, "work", None) or Work()
        work.unit, work.done, work.total = unit, 0, total
        return work

    def now(self) -> tuple[str, str, float] | None:
        """The stage that has run the longest, how much of it is done, and its seconds so far."""
        for work in self._under_way[:1]:
            of = f" of {work.total}" if work.total else ""
            done = f"{work.done}{of} {work.unit}" if work.unit else "working"
            return work.stage, done, time.monotonic() - work.since
        return None


PROGRESS = Progress()
