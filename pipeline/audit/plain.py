"""The settings of a copy that holds values as they were read, so that none is converted twice."""

from typing import Any

from panelgrove.study.files import FileSettings
from panelgrove.study.label import TIMING_LIMITS

UNCHECKED_LABEL = dict.fromkeys(TIMING_LIMITS, 1.0)
UNCHECKED_PANEL = {"check_size": False}
"""Redrawn values say nothing of the user's timing or sizes, which the real run has checked."""

_CONVERSIONS: dict[str, dict[str, Any]] = {
    "panel": {"layout": "long", "signed": [], "drop_filler": False},
    "label": {
        "layout": "long",
        "percent": False,
        "gross": False,
        "delisting": None,
        "drop_padding": False,
    },
    "market": {"returns": False, "percent": False, "drop_filler": False},
}


def plain_settings(section: str) -> dict[str, Any]:
    """What to set in `section` for a long Parquet file of the values that its reader gave."""
    return FileSettings(missing=[]).model_dump() | _CONVERSIONS.get(section, {})
