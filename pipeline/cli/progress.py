"""The terminal while a command works: its messages, the running stage, and Ctrl-C.

One Ctrl-C ends a command at once, whatever it is computing. A thread inside compiled code cannot be
stopped, so the work runs beside the main thread, which only waits. Leaving without unwinding is
safe, since every stored and published file survives a kill.
"""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

Result = TypeVar("Result")

INTERRUPTED = 130
TICK_SECONDS = 0.1
TIDY_SECONDS = 1.0
LOG_SECONDS = 10
"""How often a stage's progress is written where lines cannot be rewritten, as in a log file."""

_tidying: list[Callable[[], object]] = []


class Status(logging.Handler):
    """Writes the log to the terminal, above a line of progress that `tick` keeps current."""

    def __init__(self) -> None:
        super().__init__()
        self.addFilter(lambda record: not record.name.startswith("panelgrove.trees"))
        self._live = sys.stderr.isatty()
        self._shown, self._logged, self._silent = "", ("", 0), False

    def emit(self, record: logging.LogRecord) -> None:
        self._write(self.format(record) + "\n")

    def tick(self) -> None:
        # The work loads this module, and a second thread must not wait on that import.
        progress = getattr(sys.modules.get("panelgrove.cache.progress"), "PROGRESS", None)
        self.acquire()
        try:
            if progress is None or (now := progress.now()) is None:
                self._write("")
                return
            stage, done, seconds = now
            line, period = f"{stage:<22} {done}, {seconds:.0f} s", int(seconds // LOG_SECONDS)
            if self._live and line != self._shown:
                self._write(line)
                self._shown = line
            elif not self._live and period and (stage, period) != self._logged:
                self._write(line + "\n")
                self._logged = stage, period
        finally:
            self.release()

    def stop(self) -> None:
        """Say that the command was interrupted, and nothing after that."""
        logging.disable()
        self._write("Interrupted. Finished stages are kept, and the next run carries on.\n")
        self._silent = True

    def _write(self, text: str) -> None:
        if not self._silent:
            blank = f"\r{' ' * len(self._shown)}\r" if self._shown else ""
            self._shown = ""
            print(blank + text, end="", file=sys.stderr, flush=True)


@contextmanager
def on_interrupt(tidy: Callable[[], object]) -> Iterator[None]:
    """Have `tidy` called if the user interrupts this block."""
    _tidying.append(tidy)
    try:
        yield
    finally:
        _tidying.remove(tidy)


def interruptible(
    work: Callable[[], Result], tick: Callable[[], None], stopping: Callable[[], None]
) -> Result:
    """Call `work`, and `tick` while it lasts. On Ctrl-C, call `stopping` and end the process."""
    outcome: Future[Result] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=attempt, daemon=True).start()
        while not wait([outcome], TICK_SECONDS).done:
            tick()
        return outcome.result()
    except KeyboardInterrupt:
        _leave(stopping)


def _leave(stopping: Callable[[], None]) -> NoReturn:
    try:
        stopping()
        tidier = threading.Thread(target=_tidy, daemon=True)
        tidier.start()
        tidier.join(TIDY_SECONDS)
        sys.stdout.flush()
    finally:
        os._exit(INTERRUPTED)


def _tidy() -> None:
    for tidy in reversed(_tidying.copy()):
        # The next run does whatever is left undone here.
        with suppress(Exception):
            tidy()
