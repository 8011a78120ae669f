"""The `panelgrove` command."""

import gc

from panelgrove.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    """Scanning the libraries' objects for cycles, on loading and at exit, would cost seconds."""
    gc.set_threshold(100_000)
    try:
        app(prog_name="panelgrove")
    finally:
        gc.freeze()
