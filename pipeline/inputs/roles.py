"""The panel's columns that have a role of their own, beside the label and the features."""

from panelgrove.study import Study

KEY_ROLES = {"stated": "panel.date", "symbol": "panel.entity"}
VALUE_ROLES = {"size": "panel.size", "group": "panel.group", "cost": "portfolio.cost_column"}
ROLES = KEY_ROLES | VALUE_ROLES
"""Each role's stored column, and the setting that names it in the user's file."""


def named_roles(study: Study) -> dict[str, str]:
    """The user's column for each role that the study fills."""
    keys = {role: setting.split(".") for role, setting in ROLES.items()}
    names = {role: getattr(getattr(study, section), key) for role, (section, key) in keys.items()}
    return {role: name for role, name in names.items() if name is not None}
