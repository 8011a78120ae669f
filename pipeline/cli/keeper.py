"""Runs a server, and ends it and all that it started when this process's input closes.

The system closes that pipe however the parent ends, so not even `kill -9` leaves a server behind.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from panelgrove.numerics.machine import kill

GRACE_SECONDS = 10


def keep(command: list[str]) -> None:
    server = psutil.Popen(command, stdin=subprocess.DEVNULL)
    family = {server}
    parent = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    parent.start()
    try:
        while parent.is_alive() and server.poll() is None:
            note_descendants(family)
            parent.join(1)
    finally:
        note_descendants(family)
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            server.terminate()
            server.wait(GRACE_SECONDS)
        kill_family(family)


def note_descendants(family: set[psutil.Process]) -> None:
    """A process whose parent has died can no longer be found from it, so they are remembered."""
    family -= {process for process in family if not process.is_running()}
    for process in list(family):
        with suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))


def kill_family(family: set[psutil.Process]) -> None:
    note_descendants(family)
    kill(family)


if __name__ == "__main__":
    keep(sys.argv[1:])
