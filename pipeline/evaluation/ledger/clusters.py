"""Clusters of features that rank firms alike, and the feature that represents each."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from panelgrove.study.triage import TriageSettings

_FEWEST_DATES = 20
_MAX_ERROR_VARIANCE = 1.5
"""Pure noise gives errors a variance of 1. Features that differ in earnest give far more."""


def cluster_columns(
    correlation: np.ndarray,
    decisions: list[str],
    stability: Mapping[str, np.ndarray],
    settings: TriageSettings,
    ic: np.ndarray,
    pairs: np.ndarray,
    is_candidate: np.ndarray,
) -> dict[str, list]:
    """The ledger's `cluster` and `cluster_representative`.

    Stopped features are in no cluster, or a leak would represent every feature like it. Neither
    a study's candidate nor a noisy copy takes the place of a feature that it resembles. `ic` and
    its `pairs` are (dates, features).
    """
    correlation = np.nan_to_num(correlation)  # A pair that was never seen together is far apart.
    kept = np.flatnonzero([decision != "STOP" for decision in decisions])
    found = _cluster(correlation[np.ix_(kept, kept)], settings.cluster_distance, settings.linkage)
    strongest_first = np.lexsort(
        (
            stability["fold_iqr"][kept],
            -np.abs(stability["median_fold_ic"][kept]),
            is_candidate[kept],
        )
    )
    representatives = set()
    for cluster in np.unique(found):
        members = kept[strongest_first[found[strongest_first] == cluster]].tolist()
        members = [m for m in members if is_candidate[m] == is_candidate[members[0]]]
        originals = (
            one
            for one in members
            if not any(
                _is_noisy_copy(ic[:, one], ic[:, other], correlation[one, other], pairs[:, one])
                for other in members
                if other != one
            )
        )
        representatives.add(next(originals, members[0]))
    clusters = dict(zip(kept.tolist(), found.tolist(), strict=True))
    features = range(len(decisions))
    return {
        "cluster": [clusters.get(feature) for feature in features],
        "cluster_representative": [feature in representatives for feature in features],
    }


def _is_noisy_copy(
    ic: np.ndarray, original: np.ndarray, correlation: float, pairs: np.ndarray
) -> bool:
    """Whether a feature's ICs are those of the `original` with noise added to its values.

    Noise shrinks every date's IC by the correlation, and adds only its own sampling error.
    """
    both = ~np.isnan(ic + original)
    if both.sum() < _FEWEST_DATES or abs(correlation) >= 1:
        return False
    ic, original = ic[both], original[both]
    errors = (ic - correlation * original) * np.sqrt(pairs[both] / (1 - correlation**2))
    unexplained = (
        np.mean(errors**2) > _MAX_ERROR_VARIANCE or abs(errors.sum()) > 3 * len(errors) ** 0.5
    )
    return not unexplained and ic @ ic < original @ original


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
