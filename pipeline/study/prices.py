"""Settings of daily prices."""

from typing import Any

from panelgrove.study.files import FileSettings


class PriceSettings(FileSettings):
    """The `prices` section."""


def with_sections_from_prices(given: Any) -> Any:
    """A study file's settings, with what `prices` stands in for filled in."""
    return given
