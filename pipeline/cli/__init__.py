"""The `panelgrove` command."""

import io
import os
import sys

from panelgrove.cli.commands import app, owns_process
from panelgrove.numerics.machine import collect_seldom, cores

__all__ = ["app", "main"]


def main() -> None:
    collect_seldom()
    owns_process.set()
    # Each is read once, when its library loads. Apple's BLAS can be limited in no other way, and
    # the idle threads of OpenBLAS would spin.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("POLARS_MAX_THREADS", str(cores()))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A name may hold a letter that the console's code page lacks.
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="panelgrove")
