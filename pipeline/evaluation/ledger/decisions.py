"""One decision per feature, from the per-date statistics of some span of dates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.correlations import average_correlations
from panelgrove.evaluation.inference import MeanTest, false_discovery, mean_test
from panelgrove.evaluation.ledger.clusters import cluster_columns
from panelgrove.evaluation.ledger.stability import Window, WindowMeans, is_steady, windows_back
from panelgrove.evaluation.quantile_returns import average_quantile_returns, monotonicity
from panelgrove.notes import (
    CONFIRMED,
    DECISIONS,
    LEAK,
    LOW_COVERAGE,
    NOT_SIGNIFICANT,
    TOO_FEW_PERIODS,
    UNCONFIRMED,
)
from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.fold import Fold
from panelgrove.study import Study

_TEST_COLUMNS = ("naive_t", "hac_se", "hac_t", "hac_p", "se", "p_value")
_STABILITY_COLUMNS = (
    "sign_consistency",
    "median_fold_ic",
    "fold_iqr",
    "worst_fold_ic",
    "best_fold_ic",
)
_SCHEMA = {
    "feature": pl.String,
    "family": pl.String,
    "coverage": pl.Float64,
    "n_periods": pl.Int64,
    **dict.fromkeys(("ic_mean", *_TEST_COLUMNS, "fdr_p"), pl.Float64),
    "fdr_sig": pl.Boolean,
    "n_windows": pl.Int64,
    **dict.fromkeys((*_STABILITY_COLUMNS, "monotonicity"), pl.Float64),
    "cluster": pl.Int64,
    "cluster_representative": pl.Boolean,
    "decision": pl.String,
    "note": pl.String,
    "confirmed": pl.Boolean,
}


@dataclass(frozen=True)
class LedgerResult:
    """A ledger and what lies behind it. Every field has the features in order of name."""

    ledger: pl.DataFrame
    ic: np.ndarray
    """(dates, features), NaN throughout for a feature that is not scored."""
    tests: list[MeanTest]
    windows: WindowMeans
    quantile_returns: pl.DataFrame
    correlation: np.ndarray


def fold_triage(statistics: Mapping[str, pl.DataFrame], fold: Fold, study: Study) -> pl.DataFrame:
    """The ledger of one training window, cut into windows of the validation length.

    Args:
        statistics: The `PERIOD_TABLES` of the development period, from `period_statistics`.
        fold: Only the dates of its training window are read.
        study: The study whose `label`, `triage` and `folds.validation` apply.
    """
    training = pl.col("timestamp").is_between(fold.train_start, fold.train_end)
    statistics = {name: frame.filter(training) for name, frame in statistics.items()}
    dates = statistics["period_shapes"]["timestamp"].sort().to_list()
    windows = windows_back(dates, study.folds.validation)
    ledger = sort_ledger(build_ledger(statistics, windows, study).ledger)
    return ledger.select(pl.lit(fold.fold, pl.Int64).alias("fold"), pl.all())


def build_ledger(
    statistics: Mapping[str, pl.DataFrame], windows: Sequence[Window], study: Study
) -> LedgerResult:
    """Test, cluster and decide on every feature, over all the dates of `statistics`."""
    settings = study.triage
    series = FeatureGrid.of(statistics["ic_timeseries"])
    features, ic = series.features, series["ic"]
    coverage = ratio(np.nansum(series["n_values"], axis=0), np.nansum(series["n_rows"], axis=0))
    n_periods = np.count_nonzero(~np.isnan(ic), axis=0)
    covered = coverage >= settings.min_coverage
    scored = covered & (n_periods >= settings.min_periods)
    ic[:, ~scored] = np.nan

    tests = [mean_test(values, horizon=study.label.horizon) for values in ic.T]
    ic_mean = np.array([test.mean for test in tests])
    fdr_p = false_discovery([test.p_value for test in tests], settings.fdr_method)
    significant = fdr_p <= settings.fdr_alpha
    needed = min(settings.min_window_periods, study.folds.validation)
    window_means = WindowMeans.of(ic, series.dates, windows, needed)
    stability = window_means.summary(ic_mean)
    rules = {
        LOW_COVERAGE: ~covered,
        TOO_FEW_PERIODS: ~scored,
        LEAK: np.abs(ic_mean) > settings.leak_ic,
        CONFIRMED: significant,
        UNCONFIRMED: is_steady(ic_mean, stability["sign_consistency"], settings),
    }
    notes = np.select(list(rules.values()), list(rules), NOT_SIGNIFICANT).tolist()
    decisions = [DECISIONS[note] for note in notes]

    quantile_returns = average_quantile_returns(
        statistics["period_shapes"], features, scored, settings.groups
    )
    monotonicities = monotonicity(quantile_returns)
    correlation = average_correlations(statistics["period_correlations"], len(features))
    columns = {
        "feature": features,
        "family": [family_of(feature, study.families) for feature in features],
        "coverage": coverage,
        "n_periods": n_periods,
        "ic_mean": ic_mean,
        **{name: [getattr(test, name) for test in tests] for name in _TEST_COLUMNS},
        "fdr_p": fdr_p,
        "fdr_sig": significant,
        **stability,
        "monotonicity": [monotonicities.get(feature) for feature in features],
        **cluster_columns(correlation, decisions, stability, settings),
        "decision": decisions,
        "note": notes,
        "confirmed": [note == CONFIRMED for note in notes],
    }
    return LedgerResult(
        typed_frame(columns, _SCHEMA), ic, tests, window_means, quantile_returns, correlation
    )


def sort_ledger(ledger: pl.DataFrame) -> pl.DataFrame:
    """Sort by the strength of the decision, then by the size of the IC."""
    route = pl.col("note").cast(pl.Enum(list(DECISIONS)))
    return ledger.sort(route, -pl.col("ic_mean").abs(), "feature", nulls_last=True)


def family_of(feature: str, families: Mapping[str, Sequence[str]]) -> str:
    """The first family that lists the feature, by name or by a glob."""
    for family, globs in families.items():
        if any(feature == glob or fnmatchcase(feature, glob) for glob in globs):
            return family
    return "other"
