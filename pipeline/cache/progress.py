"""What this process is computing, for whatever wants to show it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stage: str | None = None
        self._since = 0.0
        self._unit, self._done, self._total = "", 0, 0

    @contextmanager
    def working_on(self, stage: str) -> Iterator[None]:
        self._stage, self._since = stage, time.monotonic()
        self.expect(0, "")
        try:
            yield
        finally:
            self._stage = None

    def expect(self, total: int, unit: str) -> None:
        """Start counting folds or blocks. A total of 0 is unknown."""
        self._unit, self._done, self._total = unit, 0, total

    def advance(self) -> None:
        with self._lock:
            self._done += 1

    def now(self) -> tuple[str, str, float] | None:
        """The stage, how much of it is done, and its seconds so far."""
        if (stage := self._stage) is None:
            return None
        of = f" of {self._total}" if self._total else ""
        done = f"{self._done}{of} {self._unit}" if self._unit else "working"
        return stage, done, time.monotonic() - self._since


PROGRESS = Progress()
