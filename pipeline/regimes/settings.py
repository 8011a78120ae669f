"""The regime settings of a study, with a notebook's changes to them."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from panelgrove.study.regimes import RegimeSettings
from panelgrove.study.section import refusal

DEFAULTS = RegimeSettings()


def checked_settings(
    changes: Mapping[str, Any], settings: RegimeSettings | None = None
) -> RegimeSettings:
    """`settings`, or the defaults, with a notebook's `changes` applied."""
    try:
        return RegimeSettings.model_validate({**(settings or DEFAULTS).model_dump(), **changes})
    except ValidationError as error:
        raise refusal("Bad settings for regimes", error) from error
