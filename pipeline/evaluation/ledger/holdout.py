"""The features of a ledger, scored on dates that the ledger never saw."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.firms import stored_covariance
from panelgrove.numerics.inference import MeanTest, mean_test
from panelgrove.panel.spec import PanelSpec
from panelgrove.study.triage import TriageSettings

_TEST_COLUMNS = ("hac_t", "hac_p", "t", "p_value")
_SCHEMA = {
    "n_periods": pl.Int64,
    **dict.fromkeys(("ic_mean", *_TEST_COLUMNS, "ci_low", "ci_high"), pl.Float64),
    "reason": pl.String,
}


def score_features(
    ic_timeseries: pl.DataFrame,
    ledger: pl.DataFrame,
    spec: PanelSpec,
    settings: TriageSettings,
    firms: Iterable[pl.DataFrame] = (),
) -> pl.DataFrame:
    """Each feature's mean IC over a new series, beside its statistics from the ledger.

    Every IC is multiplied by `direction`, the sign of the ledger's mean, so that a positive one
    means that the feature held up.

    Args:
        ic_timeseries: The ICs of dates that the ledger never saw.
        ledger: The development period's `triage_ledger`.
        spec: That of the panel from which the ICs came.
        settings: A study's `triage` section.
        firms: `period_firms` of the same dates, as blocks in date order, for the firm term.
    """
    series = FeatureGrid.of(ic_timeseries)
    ic = dict(zip(series.features, series["ic"].T, strict=True))
    horizon = spec.horizon
    covariances = stored_covariance(firms, len(series.features), horizon)
    covariance = dict(zip(series.features, covariances, strict=True))
    direction = pl.col("ic_mean").sign().cast(pl.Int64).replace(0, 1)
    known = ledger.select(
        "feature",
        "family",
        "decision",
        "note",
        "confirmed",
        "ranks_only",
        direction.alias("direction"),
        (pl.col("ic_mean") * direction).alias("development_ic"),
        pl.col("median_fold_ic", "worst_fold_ic", "best_fold_ic") * direction,
    )

    def test_of(feature: str, sign: int | None, decision: str) -> MeanTest:
        if sign is None:
            return MeanTest(0, reason="the ledger gives it no direction")
        values = sign * ic.get(feature, np.empty(0))
        test = mean_test(values, horizon=horizon, firm_covariance=covariance.get(feature, 0))
        stopped = MeanTest(test.n, test.mean, reason="the ledger stopped it")
        return stopped if decision == "STOP" else test

    tests = [test_of(*row) for row in known.select("feature", "direction", "decision").rows()]
    intervals = np.reshape([test.interval(settings.confidence) for test in tests], (-1, 2))
    columns = {
        "n_periods": [test.n for test in tests],
        "ic_mean": [test.mean for test in tests],
        "ci_low": intervals[:, 0],
        "ci_high": intervals[:, 1],
        **{n: [getattr(t, n) for t in tests] for n in (*_TEST_COLUMNS, "reason")},
    }
    return known.hstack(typed_frame(columns, _SCHEMA))
