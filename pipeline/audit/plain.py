"""The settings of a copy that holds values as they were read, so that none is converted twice."""

from typing import Any

from panelgrove.study.files import FileSettings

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
