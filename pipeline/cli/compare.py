"""What `panelgrove compare` prints."""

from pathlib import Path


def show_comparison(first: Path, second: Path) -> None:
    raise NotImplementedError
