"""The tables about alphas, and about whether a candidate adds anything."""

from panelgrove.tables.table import FEATURE, MODEL, PERIODS, Table

_TEST = {"t, p_value": "Its two-sided test"}
_FACTORS = {"factors": "`market` or `all`"}
_OF_SPREAD = {**FEATURE, **_FACTORS, "weights": "`equal` or `value`"}
_OF_PORTFOLIO = {**MODEL, **_FACTORS, "basis": "`gross` or `net`"}
_ALPHA = {
    "alpha, annual_alpha": "The return that the factors leave, over one horizon and over a year",
    **_TEST,
    "r_squared": "The share of variance that they explain",
    **PERIODS,
}
_LOADING = {"factor, loading": "A factor, and the slope on it", **_TEST}

FACTOR_RETURNS = (
    Table(
        "factor_returns",
        "The factors' returns up to the seal.",
        {"timestamp": "The period's last day", "*": "Each factor, as a decimal"},
        timing="point_in_time",
    ),
)

FACTOR_ALPHAS = (
    Table(
        "factor_alphas",
        "The alpha of each feature's spread.",
        _OF_SPREAD | _ALPHA,
        timing="summary",
    ),
    Table(
        "factor_loadings",
        "The loadings of each feature's spread.",
        _OF_SPREAD | _LOADING,
        timing="summary",
    ),
)

PORTFOLIO_ALPHAS = (
    Table(
        "portfolio_alphas",
        "The alpha of each model's portfolio.",
        _OF_PORTFOLIO | _ALPHA,
        timing="summary",
    ),
    Table(
        "portfolio_loadings",
        "The loadings of each model's portfolio.",
        _OF_PORTFOLIO | _LOADING,
        timing="summary",
    ),
)

CANDIDATE_VERDICTS = (
    Table(
        "candidate_verdicts",
        "Whether each candidate adds to its controls.",
        {
            **FEATURE,
            "adds, verdict": "The answer, as a flag and as a sentence",
            "controls": "Its controls, joined by commas",
            "ic_mean": "Its mean IC",
            "fama_macbeth, fama_macbeth_t, fama_macbeth_p": "Its slope beside all its controls",
            "spanning, spanning_t, spanning_p": "The alpha of its spread against theirs",
            "p_value, fdr_p": "The larger p-value, before and after false-discovery control",
        },
        timing="summary",
    ),
    Table(
        "candidate_tests",
        "Every estimate that was made for a candidate.",
        {
            **FEATURE,
            "test, case, weights, term": "Which estimate it is",
            "estimate": "The slope, spread, alpha or loading",
            **_TEST,
            **PERIODS,
        },
        timing="summary",
        chart="candidate_t",
    ),
)

CANDIDATE_MODELS = (
    Table(
        "candidate_models",
        "The baseline, refitted with and without each candidate.",
        {
            **FEATURE,
            **MODEL,
            "ic_with, ic_without, difference": "The validation IC both ways, and the gap",
            "t, p_value": "The paired test of that gap",
            **PERIODS,
        },
        timing="summary",
    ),
)
