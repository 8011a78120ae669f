"""The tables about single features: their IC, the ledger and its evidence."""

from panelgrove.tables.table import FEATURE, FOLD, MEAN_TEST, PERIODS, Table

_FAMILY = {"family": "The family, from the study's `families`"}
_DECISION = {
    "decision, note": "PROCEED, REVISE or STOP, and the rule that decided",
    "confirmed": "Whether the mean IC is significant after false-discovery control",
    "ranks_only": "Whether it proceeds although its spread does not clearly follow its IC",
}
_WINDOWS = {
    "median_fold_ic, worst_fold_ic, best_fold_ic": "The windows' mean ICs. Worst and best follow "
    "the feature's own direction"
}
_INTERVAL = {"ci_low, ci_high": "The mean test's interval"}
_MEAN_IC = {"ic_mean": "The mean IC", **PERIODS}

LEDGER_COLUMNS = {
    **FEATURE,
    **_FAMILY,
    "coverage": "The share of rows with a value",
    **_MEAN_IC,
    "naive_t": "The t that takes periods to be independent",
    "hac_se, hac_t, hac_p, hac_lags": "Newey-West's test and bandwidth, which decide nothing",
    "se, firm_se": "The mean test's standard error, and the square root of its firm term",
    **MEAN_TEST,
    "fdr_p, fdr_sig": "The p-value after false-discovery control, and whether it passes",
    "n_windows, sign_consistency": "The windows scored, and the share with the sign of the mean",
    **_WINDOWS,
    "fold_iqr": "The interquartile range of the windows' mean ICs",
    "monotonicity": "The rank correlation of a group's number with its mean label",
    "cluster, cluster_representative": "Its cluster, and whether it is the member to keep",
    **_DECISION,
    "ic_ir": "The mean IC over its standard deviation, not annualised",
    "hit_rate": "The share of periods whose IC has the sign of the mean",
    "reason": "Why a test is missing",
}

IC_TIMESERIES = (
    Table(
        "ic_timeseries",
        "Each feature's IC on each date.",
        {
            **FEATURE,
            "timestamp": "The panel date",
            "ic": "Spearman's correlation with the label",
            "n_obs, n_values, n_rows": "The firms with both values, with the feature, and in all",
        },
        timing="realised",
        chart="ic_series",
    ),
)

TRIAGE_LEDGER = (
    Table(
        "triage_ledger",
        "The decision on each feature, with its evidence. A notebook calls it `ledger`.",
        {
            **LEDGER_COLUMNS,
            **_INTERVAL,
            "bootstrap_low, bootstrap_high": "The block bootstrap's interval",
            "overall_n_windows, overall_sign_consistency, overall_worst_ic": "The stability in "
            "windows that cover the whole development period",
        },
        timing="summary",
        chart=("ranked_features", "t_statistics"),
    ),
    Table(
        "coverage_profile",
        "The coverage of each family.",
        {
            **_FAMILY,
            "features, constructed, below_floor": "Its features, those built from others, and "
            "those under `triage.min_coverage`",
            "min_coverage, median_coverage": "The lowest and the median of their coverages",
        },
        timing="summary",
    ),
    Table(
        "feature_windows",
        "Each feature's IC in each validation window.",
        {**FEATURE, **FOLD, "val_start, val_end": "The window", **_MEAN_IC},
        timing="summary",
        chart=("window_strip", "feature_windows"),
    ),
    Table(
        "feature_history",
        "Each feature's IC in windows that cover the whole development period.",
        {**FEATURE, "start, end": "The window", **_MEAN_IC},
        timing="summary",
    ),
    Table(
        "feature_shapes",
        "The label in each quantile group of each feature.",
        {
            **FEATURE,
            "group": "The group, from 1 for the lowest",
            "mean_label, median_label": "The group's mean and median, averaged over dates",
            **PERIODS,
        },
        timing="summary",
        chart="group_shapes",
    ),
    Table(
        "search_accounting",
        "One row that counts the features tried and found.",
        {
            "candidates, scored, tested": "All features, those with statistics, and those that "
            "have a `p_value` and are not stopped",
            "alpha": "The level of the tests",
            "naive_significant, hac_significant, significant, fdr_significant": "Those that pass "
            "the naive test, Newey-West's, the mean test, and false-discovery control",
            "confirmed, unconfirmed, ranks_only": "Those of each status",
            "unconfirmed_by_noise": "How many would be unconfirmed if none had a true IC",
            "share_below_min_ic": "The share whose mean IC is smaller than `triage.min_ic`",
        },
        timing="summary",
    ),
    Table(
        "correlated_pairs",
        "The pairs of features that correlate enough to share a cluster.",
        {
            "feature_a, feature_b": "The pair",
            "correlation": "Their rank correlation within a date, averaged over dates",
            "same_cluster": "Whether they are in one cluster",
        },
        timing="summary",
        chart="correlated_pairs",
    ),
    Table(
        "feature_correlations",
        "Every ordered pair of features, the diagonal included.",
        {
            "feature_a, feature_b": "The pair",
            "correlation": "As in `correlated_pairs`, and null if they are never seen together",
        },
        timing="summary",
        chart="correlation_matrix",
    ),
    Table(
        "family_strength",
        "How well each family predicts.",
        {
            **_FAMILY,
            "features, confirmed": "Its features that are scored and not stopped, and those "
            "confirmed",
            "mean_abs_ic, strongest": "The mean size of their ICs, and the one with the largest",
        },
        timing="summary",
        chart="families",
    ),
    Table(
        "funnel",
        "How many features pass each step of the decision.",
        {"step": "The step", "features": "The features that pass it"},
        timing="summary",
        chart="funnel",
    ),
)

FOLD_TRIAGE = (
    Table(
        "fold_triage",
        "The ledger of each fold's training window.",
        {**FOLD, **LEDGER_COLUMNS},
        timing="training",
        chart="fold_selection",
    ),
)

HOLDOUT_FEATURES = (
    Table(
        "holdout_features",
        "Each feature in the holdout. Every IC is multiplied by `direction`, so a positive "
        "`ic_mean` means that the feature held up.",
        {
            **FEATURE,
            **_FAMILY,
            **_DECISION,
            "direction, development_ic": "The sign of the ledger's mean IC, and that IC",
            **_WINDOWS,
            **_MEAN_IC,
            "hac_t, hac_p": "Newey-West's test",
            **MEAN_TEST,
            **_INTERVAL,
            "reason": "Why there is no test. A stopped feature gets none",
        },
        timing="summary",
        holdout="holdout_features",
    ),
)

LEDGER_CHANGES = (
    Table(
        "ledger_changes",
        "How the ledger differs from the last one that was different. It is empty at first, and "
        "stands through an unchanged rerun.",
        {
            **FEATURE,
            "change": "`added`, `removed`, `decision` or `evidence`",
            "*_before, *_after": "The `decision`, `note`, `ic_mean` and `n_periods` in each ledger",
        },
    ),
)
