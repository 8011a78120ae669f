"""The terminal while a command works: a line for each message, and one for the running stage."""

import logging
import sys

LOG_SECONDS = 10
"""How often a stage's progress is written where lines cannot be rewritten, as in a log file."""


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
