"""What `panelgrove compare` prints and writes."""

from pathlib import Path

from panelgrove.cache.durable import write_durably
from panelgrove.cli.terminal import say, show_table
from panelgrove.errors import InputError
from panelgrove.report.comparison import SIDES, SideBySide

PAGE = "comparison.html"
_OURS = "<title>Two studies compared · panelgrove</title>".encode()


def show_comparison(first: Path, second: Path, out: Path | None = None) -> None:
    both = SideBySide.of(first, second)
    for side, folder, headline in zip(SIDES, (first, second), both.headlines(), strict=True):
        say(f"{side.title() + ':':<9}{folder}", *([f"{'':9}{headline}."] if headline else []))
    for table in both.tables():
        show_table(*table)
    say("", *both.conclusions(), "")
    page = (out or second).expanduser()
    page = page / PAGE if page.is_dir() or not page.suffix else page
    try:
        if page.exists() and _OURS not in page.read_bytes():
            raise FileExistsError(0, "another file has its name")
        write_durably(page, both.page(page.parent).encode())
    except OSError as error:
        problem = f"The page {page} was not written: {error.strerror}. Name another with --out."
        if out:
            raise InputError(problem) from error
        say(problem)
    else:
        say(f"Page:    {page}")
