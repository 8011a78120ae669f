"""One decision per feature, from the per-date statistics of some span of dates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.correlations import average_correlations
from panelgrove.evaluation.firms import stored_covariance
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
from panelgrove.numerics.inference import MeanTest, false_discovery, mean_test
from panelgrove.panel.fold import Fold
from panelgrove.panel.names import family_names, matching
from panelgrove.panel.spec import PanelSpec
from panelgrove.study.triage import TriageSettings

_TEST_COLUMNS = ("naive_t", "hac_se", "hac_t", "hac_p", "se", "t", "p_value")
_SPREAD_LEVEL = 0.05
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
    "ranks_only": pl.Boolean,
    "hac_lags": pl.Int64,
    **dict.fromkeys(("ic_ir", "hit_rate", "firm_se"), pl.Float64),
    "reason": pl.String,
}


@dataclass(frozen=True)
class LedgerResult:
    """A ledger and what lies behind it. Every field has the features in order of name."""

    ledger: pl.DataFrame
    ic: np.ndarray
    """(dates, features), NaN throughout for a feature that is not scored."""
    dates: np.ndarray
    firm_covariance: np.ndarray
    tests: list[MeanTest]
    windows: WindowMeans
    quantile_returns: pl.DataFrame
    correlation: np.ndarray


def fold_triage(
    statistics: Mapping[str, pl.DataFrame],
    fold: Fold,
    spec: PanelSpec,
    settings: TriageSettings,
    window_length: int,
    families: Mapping[str, Sequence[str]] | None = None,
    firms: Iterable[pl.DataFrame] | None = None,
) -> pl.DataFrame:
    """The ledger of one training window, from which the fold's models take their features.

    Args:
        statistics: The `PERIOD_TABLES` of the development period, from `period_statistics`.
        fold: Only the dates of its training window are read.
        spec: That of the panel from which the statistics came.
        settings: A study's `triage` section.
        window_length: Stability is judged in windows of this many dates, back from the last.
        families: Each family's features, by name or glob.
        firms: `period_firms` as blocks in date order, if it is too large for `statistics`.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> from panelgrove.evaluation import period_statistics
        >>> from panelgrove.study.triage import TriageSettings
        >>> (fold,) = pg.WalkForward(count=1, train=20, validation=3).folds(panel)
        >>> statistics = period_statistics(panel, settings := TriageSettings())
        >>> fold_triage(statistics, fold, panel.spec, settings, 3)["n_periods"].max()
        20
    """
    training = pl.col("timestamp").is_between(fold.train_start, fold.train_end)
    statistics = {name: frame.filter(training) for name, frame in statistics.items()}
    firms = None if firms is None else (block.filter(training) for block in firms)
    dates = statistics["period_quantiles"]["timestamp"].sort().to_list()
    windows = windows_back(dates, window_length)
    result = build_ledger(statistics, windows, spec, settings, window_length, families, firms)
    return sort_ledger(result.ledger).select(pl.lit(fold.fold, pl.Int64).alias("fold"), pl.all())


def build_ledger(
    statistics: Mapping[str, pl.DataFrame],
    windows: Sequence[Window],
    spec: PanelSpec,
    settings: TriageSettings,
    window_length: int,
    families: Mapping[str, Sequence[str]] | None = None,
    firms: Iterable[pl.DataFrame] | None = None,
    candidates: Sequence[str] = (),
) -> LedgerResult:
    """Test, cluster and decide on every feature, over all the dates of `statistics`."""
    horizon = spec.horizon
    series = FeatureGrid.of(statistics["ic_timeseries"])
    features, ic = series.features, series["ic"]
    coverage = ratio(np.nansum(series["n_values"], axis=0), np.nansum(series["n_rows"], axis=0))
    n_periods = np.count_nonzero(~np.isnan(ic), axis=0)
    covered = coverage >= settings.min_coverage
    scored = covered & (n_periods >= settings.min_periods)
    ic[:, ~scored] = np.nan

    blocks = [statistics["period_firms"]] if firms is None else firms
    covariance = stored_covariance(blocks, len(features), horizon)
    tests = [
        mean_test(values, horizon=horizon, firm_covariance=own)
        for values, own in zip(ic.T, covariance, strict=True)
    ]
    ic_mean = np.array([test.mean for test in tests])
    leaks = np.abs(ic_mean) > settings.leak_ic
    # A leak's tiny p-value would lower the bar for every other feature.
    p_values = np.where(leaks, np.nan, [test.p_value for test in tests])
    fdr_p = false_discovery(p_values, settings.fdr_method)
    significant = fdr_p <= settings.fdr_alpha
    window_means = WindowMeans.of(ic, series.dates, windows, settings, window_length)
    stability = window_means.summary(ic_mean)
    rules = {
        LOW_COVERAGE: ~covered,
        TOO_FEW_PERIODS: ~scored,
        LEAK: leaks,
        CONFIRMED: significant,
        UNCONFIRMED: is_steady(ic_mean, stability["sign_consistency"], settings),
    }
    notes = np.select(list(rules.values()), list(rules), NOT_SIGNIFICANT).tolist()
    decisions = [DECISIONS[note] for note in notes]

    quantile_returns = average_quantile_returns(
        statistics["period_quantiles"], features, scored, settings.groups
    )
    monotonicities = monotonicity(quantile_returns)
    correlation = average_correlations(statistics["period_correlations"], len(features))
    is_candidate = np.isin(features, matching(candidates, features, "candidates"))
    deviation = np.array([test.naive_se * test.n**0.5 for test in tests])
    counted = np.where(scored, n_periods, 0)
    columns = {
        "feature": features,
        "family": family_names(features, families or {}),
        "coverage": coverage,
        "n_periods": n_periods,
        "ic_mean": ic_mean,
        **{name: [getattr(test, name) for test in tests] for name in _TEST_COLUMNS},
        "fdr_p": fdr_p,
        "fdr_sig": significant,
        **stability,
        "monotonicity": [monotonicities.get(feature) for feature in features],
        **cluster_columns(
            correlation, decisions, stability, settings, ic, series["n_obs"], is_candidate
        ),
        "decision": decisions,
        "note": notes,
        "confirmed": [note == CONFIRMED for note in notes],
        "ranks_only": _ranks_only(statistics["period_quantiles"], ic_mean, decisions, horizon),
        "hac_lags": [test.lags or None for test in tests],
        "ic_ir": ic_mean / deviation,
        "hit_rate": ratio(np.count_nonzero(ic * ic_mean > 0, axis=0), counted),
        "firm_se": ratio(np.sqrt(covariance), counted),
        "reason": [
            f"No test: {test.reason}." if test.n and test.reason else None for test in tests
        ],
    }
    return LedgerResult(
        typed_frame(columns, _SCHEMA),
        ic,
        series.dates,
        covariance,
        tests,
        window_means,
        quantile_returns,
        correlation,
    )


def _ranks_only(
    period_quantiles: pl.DataFrame, ic_mean: np.ndarray, decisions: list[str], horizon: int
) -> list[bool]:
    """Whether a feature proceeds without a spread that agrees with its IC, by a one-sided test."""
    packed = b"".join(period_quantiles.sort("timestamp")["spreads"])
    spreads = np.frombuffer(packed).reshape(period_quantiles.height, len(decisions))

    def agrees(feature: int) -> bool:
        test = mean_test(spreads[:, feature], horizon=horizon)
        return bool(test.mean * ic_mean[feature] > 0 and test.p_value / 2 <= _SPREAD_LEVEL)

    return [decision == "PROCEED" and not agrees(at) for at, decision in enumerate(decisions)]


def sort_ledger(ledger: pl.DataFrame) -> pl.DataFrame:
    """Sort by the strength of the decision, then by the size of the IC."""
    route = pl.col("note").cast(pl.Enum(list(DECISIONS)))
    return ledger.sort(route, -pl.col("ic_mean").abs(), "feature", nulls_last=True)
