"""Which signals are a study's features, and which fill its roles."""

from collections.abc import Sequence

import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.inputs.names import matching
from panelgrove.inputs.roles import VALUE_ROLES, named_roles
from panelgrove.panel.columns import feature_column
from panelgrove.study import Study


def panel_columns(signals: Sequence[str], study: Study) -> list[pl.Expr]:
    """The stored panel's columns beside its keys: any size and cost, then the features, sorted."""

    def meant(entries: Sequence[str], setting: str) -> set[str]:
        found = {entry: matching(entry, signals) for entry in entries}
        for entry, names in found.items():
            if not names:
                hint = suggestion(entry, list(signals), f"They are {', '.join(signals)}.")
                raise InputError(f"{setting}: the prices give no signal '{entry}'. {hint}")
        return {name for names in found.values() for name in names}

    panel = study.panel
    named = {role: name for role, name in named_roles(study).items() if role in VALUE_ROLES}
    roles = {role: min(meant([name], VALUE_ROLES[role])) for role, name in named.items()}
    if panel.features is None:
        features = set(signals) - set(roles.values())
    else:
        features = meant(panel.features, "panel.features")
    if not (features := features - meant(panel.exclude, "panel.exclude")):
        raise InputError("No signal is left as a feature. Check panel.features and panel.exclude.")
    stored = roles | {feature_column(name): name for name in sorted(features)}
    return [pl.col(name).alias(column) for column, name in stored.items()]
