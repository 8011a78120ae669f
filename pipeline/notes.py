"""The notes of the ledger, on why a feature got its decision, and the note on currencies."""

CONFIRMED = "false_discovery_controlled"
UNCONFIRMED = "steady_and_above_threshold"
NOT_SIGNIFICANT = "not_significant_alone"
TOO_FEW_PERIODS = "too_few_scored_periods"
LEAK = "suspected_label_leak"
LOW_COVERAGE = "coverage_below_floor"

DECISIONS = {
    CONFIRMED: "PROCEED",
    UNCONFIRMED: "PROCEED",
    NOT_SIGNIFICANT: "REVISE",
    TOO_FEW_PERIODS: "REVISE",
    LEAK: "STOP",
    LOW_COVERAGE: "STOP",
}
"""Each note's decision, in the order of the ledger's rows."""

NOTE_MESSAGES = {
    CONFIRMED: "Confirmed: significant after allowing for the whole search.",
    UNCONFIRMED: (
        "Unconfirmed: steady and large enough, but not significant. Noise passes this way too."
    ),
    NOT_SIGNIFICANT: "No evidence that it predicts on its own. It may help in a model.",
    TOO_FEW_PERIODS: (
        "Too few periods have enough firms with differing values and a label to measure it."
    ),
    LEAK: (
        "Its IC is too large to be a forecast. Check `label.timing`, and that the feature was "
        "known before the label's return began."
    ),
    LOW_COVERAGE: "Too many rows lack a value, so it was not measured.",
}
"""Each note as a plain sentence."""

STATUS = {
    CONFIRMED: "confirmed",
    UNCONFIRMED: "unconfirmed",
    NOT_SIGNIFICANT: "not significant",
    TOO_FEW_PERIODS: "too little data",
    LEAK: "suspected leak",
    LOW_COVERAGE: "low coverage",
}
"""Each note of the ledger in a word or two, in the ledger's order."""

NOT_DOLLARS = (
    "The volumes do not seem to be in US dollars, so they are not used for costs. Setting "
    "liquidity.per_dollar, the units of their currency to a dollar, settles it."
)
