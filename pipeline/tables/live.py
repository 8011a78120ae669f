"""The tables of live scores. They describe the present, so they declare no timing."""

from panelgrove.tables.evaluation import LEDGER_COLUMNS
from panelgrove.tables.table import DIGESTS, FEATURE, MODEL, Table

_PERIOD = {"timestamp": "The period that was scored"}
_SCORED = {**_PERIOD, "symbol": "The firm", **MODEL}
_SCORE = {
    **_SCORED,
    "score, rank": "The model's prediction, and its rank from 1 for the highest",
    "weight, trade": "Its weight in the model's paper portfolio, and the change from the last",
    "leg": "1 for long, -1 for short and 0 for neither",
    "rule": "The rule of its leaf, in a tree",
    "reasons": "Its three largest contributions, with whether each feature is high or low",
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
        "The paper portfolios' trades, including those that close firms which have left the panel.",
        {**_SCORED, "last_weight, weight, trade": "The last weight, the new one, and the change"},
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

ORDERS = (
    Table(
        "orders",
        "What to trade: a row for each firm that the traded model holds or orders.",
        {
            **_SCORED,
            "price": "The latest close, unadjusted where the file has that",
            "held, order, target": "Shares before, to buy (or below zero, to sell), and after",
            "held_weight, target_weight": "The position before and after, as a share of capital",
            "cost": "The order's expected spread and impact, in the data's currency",
            "participation": "The order as a share of a day's volume",
            "note": "Why the firm cannot be traded freely",
        },
    ),
    Table(
        "order_exposures",
        "The fund's exposures before and after its orders.",
        {
            "exposure": "Leverage, forecast yearly volatility, net weight, beta, a sector's "
            "weight, or the weights times a standardised rank",
            "before, after": "Its value",
        },
    ),
    Table(
        "live_book",
        "The traded model, and what it earned in validation.",
        {
            **MODEL,
            "chosen": "`named` by `live.model`, validation's `best`, or `kept` from before",
            "basis": "The return that is tested: `net`, `active` or `gross`",
            "annual, sharpe": "That return a year, of any fund, and its Sharpe ratio",
            "annual_low, annual_high, confidence": "Its interval, and the interval's level",
            "p_holm, beyond_chance": "Its p-value, adjusted for the models, and the verdict, which "
            "allows for every trial too",
            "start": "What the orders start from: `holdings`, `nothing`, or the last book "
            "`drifted` or `undrifted`",
            "capital, assumed_ic": "The fund's capital, and the IC that it trusts the scores with",
        },
        preview=True,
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
            "traded_model": "The model that was traded",
            **DIGESTS,
        },
    ),
    Table(
        "live_record",
        "What each period's stored scores went on to earn.",
        {
            **MODEL,
            **_PERIOD,
            "ic, net": "Their IC, and the net return of their stored paper weights",
            "fund_net": "The net return of the fund's stored targets, for a label of one period",
            "dispersion": "The interquartile range of the firms' labels",
        },
    ),
    Table(
        "live_ranges",
        "The latest of that record, against validation.",
        {
            **MODEL,
            "measure": "`ic` or `net`",
            "periods, mean": "How many of the latest periods count, and their mean. Returns are "
            "scaled to the usual dispersion",
            "validation_mean, floor": "The mean in validation, and where a check starts to warn",
        },
        preview=True,
    ),
    Table(
        "live_checks",
        "The outcome of each check.",
        {
            "check, passed": "The check, and whether it passed; missing if it had nothing to judge",
            "warning": "What it found",
        },
        preview=True,
    ),
)
