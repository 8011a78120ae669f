"""The regime settings of a study, with a notebook's changes to them."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from panelgrove.study import Study
from panelgrove.study.regimes import RegimeSettings
from panelgrove.study.section import refusal

DEFAULTS = RegimeSettings()


def checked_settings(changes: Mapping[str, Any], study: Study | None = None) -> RegimeSettings:
    """The study's regime settings, or the defaults, with a notebook's `changes` applied."""
    settings = study.regimes if study else DEFAULTS
    try:
        return RegimeSettings.model_validate({**settings.model_dump(), **changes})
    except ValidationError as error:
        raise refusal("Bad settings for regimes", error) from error
