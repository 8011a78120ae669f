"""The ledger of the whole development period, and the tables that explain it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import typed_frame
from panelgrove.evaluation.bootstrap import MIN_HORIZONS, bootstrap_interval
from panelgrove.evaluation.correlations import correlation_table
from panelgrove.evaluation.ledger.decisions import LedgerResult, build_ledger, sort_ledger
from panelgrove.evaluation.ledger.stability import Window, WindowMeans, null_pass_rate, windows_back
from panelgrove.notes import LOW_COVERAGE, NOT_SIGNIFICANT, UNCONFIRMED
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.spec import PanelSpec
from panelgrove.study.triage import TriageSettings

_WINDOWS_SCHEMA = {
    "feature": pl.String,
    "fold": pl.Int64,
    "val_start": pl.Date,
    "val_end": pl.Date,
    "ic_mean": pl.Float64,
    "n_periods": pl.Int64,
}
_PAIRS_SCHEMA = {
    "feature_a": pl.String,
    "feature_b": pl.String,
    "correlation": pl.Float64,
    "same_cluster": pl.Boolean,
}
_SCORED = pl.col("ic_mean").is_not_null()
_TESTED = _SCORED & (pl.col("decision") != "STOP")
_UNCONFIRMED = pl.col("note") == UNCONFIRMED


def development_triage(
    statistics: Mapping[str, pl.DataFrame],
    windows: Sequence[Window],
    spec: PanelSpec,
    settings: TriageSettings,
    window_length: int,
    families: Mapping[str, Sequence[str]] | None = None,
    firms: Iterable[pl.DataFrame] | None = None,
    candidates: Sequence[str] = (),
    constructed: Sequence[str] = (),
) -> dict[str, pl.DataFrame]:
    """The ledger and its tables. They see the validation windows, so no model may read them.

    Args:
        statistics: The `PERIOD_TABLES` of the development period, from `period_statistics`.
        windows: The first and last date of each window in which stability is judged, in order.
        spec: That of the panel from which the statistics came.
        settings: A study's `triage` section.
        window_length: The dates in one window of `feature_history`.
        families: Each family's features, by name or glob.
        firms: `period_firms` as blocks in date order, if it is too large for `statistics`.
        candidates: Names or globs. A candidate represents only a cluster of candidates.
        constructed: The features that `coverage_profile` counts as constructed.
    """
    result = build_ledger(
        statistics, windows, spec, settings, window_length, families, firms, candidates
    )
    every = windows_back(result.dates.tolist(), window_length)
    history = WindowMeans.of(result.ic, result.dates, every, settings, window_length)
    ledger = _with_intervals(result, spec.horizon, settings).hstack(
        _overall_stability(result, history)
    )
    return {
        "triage_ledger": sort_ledger(ledger),
        "coverage_profile": _coverage_profile(ledger, constructed),
        "feature_windows": _window_table(ledger, result.windows, windows),
        "feature_history": _window_table(ledger, history, every)
        .drop("fold")
        .rename({"val_start": "start", "val_end": "end"}),
        "feature_shapes": result.quantile_returns,
        "search_accounting": _search_accounting(result, settings),
        "correlated_pairs": _correlated_pairs(result, settings),
        "feature_correlations": correlation_table(result.correlation, ledger["feature"]),
        "family_strength": _family_strength(ledger),
        "funnel": _funnel(ledger),
    }


def _count(condition: pl.Expr) -> pl.Expr:
    return condition.sum().cast(pl.Int64)


def _with_intervals(result: LedgerResult, horizon: int, settings: TriageSettings) -> pl.DataFrame:
    bounds = np.empty((len(result.tests), 4))

    def fill(feature: int) -> None:
        bounds[feature, :2] = result.tests[feature].interval(settings.confidence)
        bounds[feature, 2:] = bootstrap_interval(
            result.ic[:, feature],
            horizon=horizon,
            confidence=settings.confidence,
            draws=settings.bootstrap_draws,
            seed=settings.seed,
            firm_covariance=result.firm_covariance[feature],
        )

    # Series of one length share their draws, which are cached.
    thread_map(fill, np.argsort([test.n for test in result.tests]).tolist())
    names = ("ci_low", "ci_high", "bootstrap_low", "bootstrap_high")
    columns = typed_frame(dict(zip(names, bounds.T, strict=True)), dict.fromkeys(names, pl.Float64))
    too_short = f"No bootstrap interval: the series is shorter than {MIN_HORIZONS} horizons."
    withheld = pl.col("ci_low").is_not_null() & pl.col("bootstrap_low").is_null()
    return result.ledger.hstack(columns).with_columns(
        reason=pl.when(withheld).then(pl.lit(too_short)).otherwise("reason")
    )


def _overall_stability(result: LedgerResult, history: WindowMeans) -> pl.DataFrame:
    """Stability over every window of the development period, and not the validation ones alone."""
    summary = history.summary(result.ledger["ic_mean"].to_numpy())
    schema = {"n_windows": pl.Int64, "sign_consistency": pl.Float64, "worst_fold_ic": pl.Float64}
    return typed_frame(summary, schema).rename(lambda name: "overall_" + name.replace("_fold", ""))


def _coverage_profile(ledger: pl.DataFrame, constructed: Sequence[str]) -> pl.DataFrame:
    return (
        ledger.group_by("family")
        .agg(
            features=pl.len().cast(pl.Int64),
            constructed=_count(pl.col("feature").is_in(list(constructed))),
            below_floor=_count(pl.col("note") == LOW_COVERAGE),
            min_coverage=pl.col("coverage").min(),
            median_coverage=pl.col("coverage").median(),
        )
        .sort(-pl.col("features"), "family")
    )


def _window_table(
    ledger: pl.DataFrame, means: WindowMeans, windows: Sequence[Window]
) -> pl.DataFrame:
    feature, window = np.nonzero(~np.isnan(means.ic.T))
    bounds = np.array(windows, dtype="datetime64[D]").reshape(-1, 2)
    columns = {
        "feature": ledger["feature"].gather(feature),
        "fold": window,
        "val_start": bounds[window, 0],
        "val_end": bounds[window, 1],
        "ic_mean": means.ic[window, feature],
        "n_periods": means.periods[window, feature],
    }
    return typed_frame(columns, _WINDOWS_SCHEMA)


def _search_accounting(result: LedgerResult, settings: TriageSettings) -> pl.DataFrame:
    alpha = settings.fdr_alpha
    naive = pl.Series([test.naive_p <= alpha for test in result.tests], dtype=pl.Boolean)
    return result.ledger.select(
        candidates=pl.len().cast(pl.Int64),
        scored=_count(_SCORED),
        tested=_count(_TESTED & pl.col("p_value").is_not_null()),
        alpha=pl.lit(alpha, pl.Float64),
        naive_significant=_count(_TESTED & naive),
        hac_significant=_count(_TESTED & (pl.col("hac_p") <= alpha)),
        significant=_count(_TESTED & (pl.col("p_value") <= alpha)),
        fdr_significant=_count(pl.col("fdr_sig")),
        confirmed=_count(pl.col("confirmed")),
        unconfirmed=_count(_UNCONFIRMED),
        ranks_only=_count(pl.col("ranks_only")),
        unconfirmed_by_noise=pl.lit(_unconfirmed_by_noise(result, settings), pl.Float64),
        share_below_min_ic=(pl.col("ic_mean").abs() < settings.min_ic).filter(_TESTED).mean(),
    )


def _unconfirmed_by_noise(result: LedgerResult, settings: TriageSettings) -> float:
    """How many of the features that reached the unconfirmed route would pass it, were all noise."""
    reached = result.ledger["note"].is_in([UNCONFIRMED, NOT_SIGNIFICANT])
    expected = 0.0
    for feature in reached.arg_true():
        test, counted = result.tests[feature], ~np.isnan(result.windows.ic[:, feature])
        se = test.hac_se if np.isnan(test.se) else test.se
        periods = result.windows.periods[counted, feature]
        expected += null_pass_rate(se, test.n, periods, settings)
    return expected


def _correlated_pairs(result: LedgerResult, settings: TriageSettings) -> pl.DataFrame:
    features, clusters = result.ledger["feature"], result.ledger["cluster"]
    kept = clusters.is_not_null().to_numpy()
    close = 1 - np.abs(result.correlation) <= settings.cluster_distance
    a, b = np.nonzero(np.triu(close, 1) & kept & kept[:, None])
    columns = {
        "feature_a": features.gather(a),
        "feature_b": features.gather(b),
        "correlation": result.correlation[a, b],
        "same_cluster": clusters.gather(a) == clusters.gather(b),
    }
    return typed_frame(columns, _PAIRS_SCHEMA).sort(
        -pl.col("correlation").abs(), "feature_a", "feature_b"
    )


def _family_strength(ledger: pl.DataFrame) -> pl.DataFrame:
    size = pl.col("ic_mean").abs()
    return (
        ledger.filter(_TESTED)
        .sort(-size, "feature")
        .group_by("family")
        .agg(
            features=pl.len().cast(pl.Int64),
            confirmed=_count(pl.col("confirmed")),
            # A running sum has one order, on any number of threads.
            mean_abs_ic=size.cum_sum().last() / pl.len(),
            strongest=pl.col("feature").first(),
        )
        .sort(-pl.col("mean_abs_ic"), "family")
    )


def _funnel(ledger: pl.DataFrame) -> pl.DataFrame:
    steps = {
        "candidates": pl.len().cast(pl.Int64),
        "cleared coverage": _count(pl.col("note") != LOW_COVERAGE),
        "scored": _count(_SCORED),
        "no suspected leak": _count(_TESTED),
        "confirmed or unconfirmed": _count(pl.col("decision") == "PROCEED"),
        "confirmed": _count(pl.col("confirmed")),
        "distinct clusters": _count(pl.col("cluster").filter("confirmed").is_first_distinct()),
    }
    return ledger.select(**steps).unpivot(variable_name="step", value_name="features")
