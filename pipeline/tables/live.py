"""The tables of live scores. The audit leaves them out, since they describe the present."""

from panelgrove.tables.evaluation import LEDGER_COLUMNS
from panelgrove.tables.table import DIGESTS, FEATURE, MODEL, Table

_PERIOD = {"timestamp": "The period that was scored"}
_SCORED = {**_PERIOD, "symbol": "The firm", **MODEL}
_SCORE = {
    **_SCORED,
    "score, rank": "The model's prediction, and its rank from 1 for the highest",
    "weight, trade": "The firm's weight, and its change from the last stored one",
    "leg": "1 for long, -1 for short and 0 for neither",
    "rule": "The rule of its leaf, in a tree",
    "reasons": "Its three largest contributions",
}

SCORES = (
    Table("scores", "Each firm's score by each model in the newest period.", _SCORE),
    Table(
        "score_contributions",
        "What each feature adds to each score.",
        {
            **_SCORED,
            **FEATURE,
            "contribution": "Its part. With the row `(intercept)`, the parts add up to the score",
        },
    ),
    Table(
        "score_trades",
        "Every trade, including those that close firms which have left the panel.",
        {**_SCORED, "last_weight, weight, trade": "The stored weight, the new one, and the change"},
    ),
    Table(
        "live_models",
        "The models that gave the scores.",
        {
            **MODEL,
            "note": "Why it has no scores or no contributions",
            "definition": "The model as JSON",
            "train_start, train_end": "Its training window",
        },
    ),
    Table("live_triage", "The ledger of that training window.", LEDGER_COLUMNS),
    Table(
        "live_features",
        "Each feature in the newest period, against earlier ones.",
        {
            **FEATURE,
            "coverage, usual_coverage": "The share of firms with a value, now and as a rule",
            "shift": "The move of its median, in interquartile ranges",
            "rescaling": "The ratio of those ranges",
            "drifted": "Whether either is beyond its limit",
        },
    ),
    Table(
        "live_regime",
        "The market at the newest decision.",
        {
            "timestamp": "The market day",
            "p_volatile": "The probability of the volatile state",
            "volatility, highest_in_training": "Its volatility, and the highest that training saw",
        },
    ),
)

SCORE_HISTORY = (
    Table(
        "score_history",
        "The scores of every period that was ever scored.",
        {
            **_SCORE,
            "stored_at, before_label": "When they were stored, and whether their label was unknown",
            "fit_on": "The setting `live.fit_on` at that time",
            **DIGESTS,
        },
    ),
    Table(
        "live_record",
        "What each period's stored scores went on to earn.",
        {**MODEL, **_PERIOD, "ic, net": "Their IC and their net return"},
    ),
    Table(
        "live_ranges",
        "The latest of that record, against validation.",
        {
            **MODEL,
            "measure": "`ic` or `net`",
            "periods, mean": "How many of the latest periods count, and their mean",
            "validation_mean, floor": "The mean in validation, and where a check starts to warn",
        },
        preview=True,
    ),
    Table(
        "live_checks",
        "The outcome of each check.",
        {"check, passed": "The check, and whether it passed", "warning": "What it found"},
        preview=True,
    ),
)
