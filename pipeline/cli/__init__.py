"""The `panelgrove` command."""

from panelgrove.cli.commands import app

__all__ = ["app"]
