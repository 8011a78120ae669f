"""Clusters of features that rank firms alike, and the feature that represents each."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from panelgrove.study.triage import TriageSettings


def cluster_columns(
    correlation: np.ndarray,
    decisions: list[str],
    stability: Mapping[str, np.ndarray],
    settings: TriageSettings,
) -> dict[str, list]:
    """The ledger's `cluster` and `cluster_representative`.

    Stopped features are in no cluster, or a leak would represent every feature like it.
    """
    kept = np.flatnonzero([decision != "STOP" for decision in decisions])
    found = _cluster(correlation[np.ix_(kept, kept)], settings.cluster_distance, settings.linkage)
    strongest_first = np.lexsort(
        (stability["fold_iqr"][kept], -np.abs(stability["median_fold_ic"][kept]))
    )
    _, leaders = np.unique(found[strongest_first], return_index=True)
    representatives = set(kept[strongest_first[leaders]].tolist())
    clusters = dict(zip(kept.tolist(), found.tolist(), strict=True))
    features = range(len(decisions))
    return {
        "cluster": [clusters.get(feature) for feature in features],
        "cluster_representative": [feature in representatives for feature in features],
    }


def _cluster(
    correlation: np.ndarray, distance: float, linkage: Literal["complete", "single"]
) -> np.ndarray:
    """Each feature's cluster, numbered from 0 in the order of the clusters' first members."""
    if len(correlation) < 2:
        return np.arange(len(correlation))
    distances = squareform(np.maximum(1 - np.abs(correlation), 0), checks=False)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, linkage), distance, "distance")
    _, first, member_of = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[member_of]
