"""The features of a ledger, scored on dates that the ledger never saw."""

from dataclasses import replace

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.inference import MeanTest, mean_test
from panelgrove.study import Study

_SCHEMA = {
    "n_periods": pl.Int64,
    **dict.fromkeys(("ic_mean", "hac_t", "hac_p", "p_value", "ci_low", "ci_high"), pl.Float64),
    "reason": pl.String,
}


def score_features(ic_timeseries: pl.DataFrame, ledger: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Each feature's mean IC over a new series, beside its statistics from the ledger.

    Every IC is multiplied by `direction`, the sign of the ledger's mean, so that a positive one
    means that the feature held up.

    Args:
        ic_timeseries: The ICs of dates that the ledger never saw.
        ledger: The development period's `triage_ledger`.
        study: The study whose `label` and `triage` sections apply.
    """
    series = FeatureGrid.of(ic_timeseries)
    ic = dict(zip(series.features, series["ic"].T, strict=True))
    direction = pl.col("ic_mean").sign().cast(pl.Int64).replace(0, 1)
    known = ledger.select(
        "feature",
        "family",
        "decision",
        "note",
        "confirmed",
        direction.alias("direction"),
        (pl.col("ic_mean") * direction).alias("development_ic"),
        pl.col("median_fold_ic", "worst_fold_ic", "best_fold_ic") * direction,
    )
    tests = [
        MeanTest(0, reason="the ledger gives it no direction")
        if sign is None
        else _floored_mean_test(sign * ic.get(feature, np.empty(0)), study.label.horizon)
        for feature, sign in known.select("feature", "direction").iter_rows()
    ]
    intervals = np.reshape([test.interval(study.triage.confidence) for test in tests], (-1, 2))
    columns = {
        "n_periods": [test.n for test in tests],
        "ic_mean": [test.mean for test in tests],
        "ci_low": intervals[:, 0],
        "ci_high": intervals[:, 1],
        **{n: [getattr(t, n) for t in tests] for n in ("hac_t", "hac_p", "p_value", "reason")},
    }
    return known.hstack(typed_frame(columns, _SCHEMA))


def _floored_mean_test(values: np.ndarray, horizon: int) -> MeanTest:
    """On a holdout's few periods Newey-West's error is too small, so the plain one is its floor."""
    test = mean_test(values, horizon=horizon)
    return replace(test, se=test.naive_se) if test.naive_se > test.se else test
