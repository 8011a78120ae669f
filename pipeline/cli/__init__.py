"""The `panelgrove` command."""

import io
import os
import sys

from panelgrove.cli.commands import app
from panelgrove.numerics.machine import collect_seldom, cores

__all__ = ["app", "main"]


def main() -> None:
    collect_seldom()
    # Both are read once, when the library loads. Apple's BLAS can be limited in no other way.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    os.environ.setdefault("POLARS_MAX_THREADS", str(cores()))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A name may hold a letter that the console's code page lacks.
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="panelgrove")
