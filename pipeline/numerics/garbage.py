"""The garbage collector's settings, for a process that exists to run a study."""

import atexit
import gc


def collect_seldom() -> None:
    """Scanning the libraries' objects for cycles, on loading and at exit, would cost seconds."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
