"""The tables about all that was tried on the study's data."""

from panelgrove.tables.table import FEATURE, Table

_CURRENT = {"current": "Whether it belongs to the study as it is now"}

TRIALS = (
    Table(
        "trials",
        "Each model of each trial on these data, with a test that allows for them all.",
        {
            "trial": "Its number, from 1 for the oldest",
            "settings": "Its values of the settings in which the trials differ, as JSON",
            "model": "The model's name. Null if the run fitted none",
            "source, basis": "The return that is tested: of the `fund` or the `paper` portfolio, "
            "and `net`, `active` or `gross`",
            "ic_mean": "The mean IC over the validation windows",
            "annual_return, sharpe": "The tested return, annualised, and its Sharpe ratio",
            "sharpe_net": "The Sharpe ratio after costs",
            "p_value": "The two-sided test of that return, taken alone",
            "p_search": "The test that it earns, allowing for every row. It is 1 for a loss",
            "p_best": "Below 0.05, its Sharpe ratio is shown to be lower than the best row's",
            **_CURRENT,
        },
        timing="summary",
    ),
    Table(
        "trial_features",
        "Each test of a feature or of a candidate that any trial made.",
        {
            "test": "`ic` for the ledger's test, or `candidate`",
            **FEATURE,
            "trial": "The first trial that made it",
            "p_value, p_search": "Its p-value, before and after false-discovery control over all "
            "rows of its kind",
            "level": "The study's `triage.fdr_alpha`",
            **_CURRENT,
        },
        timing="summary",
    ),
)
