"""A few features of a study's stored panel, over all its dates."""

from collections.abc import Iterable

import numpy as np

from panelgrove.cache.entry import Entry
from panelgrove.panel.columns import FEATURE_PREFIX, feature_column, feature_names
from panelgrove.panel.ranking import RankedPanel


def load_features(entry: Entry, wanted: Iterable[str | None]) -> RankedPanel:
    """Those of `wanted` that are features. No other feature is read."""
    columns = entry.tables["labeled_panel"].columns
    features = tuple(sorted(set(feature_names(columns)).intersection(wanted)))
    stored = [feature_column(feature) for feature in features]
    others = [name for name in columns if not name.startswith(FEATURE_PREFIX)]
    ranks = np.stack([entry.read("labeled_panel", [name])[name].to_numpy() for name in stored])
    levels = entry.read("levels", stored).to_numpy().T
    return RankedPanel(entry.read("labeled_panel", others).rechunk(), features, ranks, levels)
