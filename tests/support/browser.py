"""Headless Chromium for the tests that look at a page."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def chromium_page(width=1366, height=900):
    """A blank Playwright page. The calling test is skipped if Chromium is not installed."""
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("there is no `chromium` on PATH")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):
        yield browser.new_page(viewport={"width": width, "height": height})
