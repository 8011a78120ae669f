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

from panelgrove.cache.progress import PROGRESS, progress_line

Result = TypeVar("Result")

INTERRUPTED = 130
TICK_SECONDS = 0.1
TIDY_SECONDS = 1.0
LOG_SECONDS = 10
"""How often a stage's progress is written where lines cannot be rewritten, as in a log file."""

_tidying: list[Callable[[], object]] = []


class Status(logging.Handler):
    """Writes the log above the line of progress, or with such lines if there is no terminal."""

    def __init__(self) -> None:
        super().__init__()
        self.addFilter(lambda record: not record.name.startswith("panelgrove.trees"))
        PROGRESS.drawn = sys.stderr.isatty() and PROGRESS.console.is_interactive
        self._logged: tuple[int, float] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        PROGRESS.console.out(self.format(record), highlight=False)

    def tick(self) -> None:
        for task in [] if PROGRESS.drawn else PROGRESS.tasks[-1:]:
            period = (task.elapsed or 0) // LOG_SECONDS
            if period and (task.id, period) != self._logged:
                PROGRESS.console.out(progress_line(task), highlight=False)
                self._logged = task.id, period

    def stop(self) -> None:
        """Say that the command was interrupted, and nothing after that."""
        logging.disable()
        PROGRESS.drawn = False
        PROGRESS.live.stop()
        PROGRESS.console.out("Interrupted. Finished stages are kept, and the next run carries on.")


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
