"""The tables of the fund."""

from panelgrove.tables.table import Table

_MODEL = {"model": "The model whose scores the fund trades"}
_DATED = {**_MODEL, "timestamp": "The date of the rows that formed the book"}
_CAPITAL = {"capital": "In the data's currency"}
_RETURNS = {
    "annual_gross, annual_net": "The mean return before and after costs, annualised",
    "annual_active, information_ratio": "The net return over the benchmark's, and its Sharpe "
    "ratio. A market-neutral fund's benchmark is nothing",
    "traded, leverage": "The mean of a period's purchases and sales, and of longs and shorts, over "
    "capital",
}

FUND_SCORES = (
    Table(
        "fund_scores",
        "What each model's fund earns after costs, and how well its risk was forecast.",
        {
            **_MODEL,
            **_CAPITAL,
            **_RETURNS,
            "sharpe_gross, sharpe_net": "The mean over the sample deviation, annualised",
            "basis": "The return that is tested: `net`, or `active` for a long-only fund",
            "t, p_value": "The two-sided test of its mean",
            "annual_low, annual_high, confidence": "That test's interval, widened for the number "
            "of models, and its level",
            "p_holm": "`p_value` after Holm's adjustment for the number of models",
            "max_drawdown": "The largest share of its peak that the tested return's value lost",
            "capacity": "The capital at which `information_ratio` is half that of the curve's "
            "smallest size. Null if the curve does not reach it",
            "annual_spread, annual_impact, annual_borrow": "What each cost takes in a year",
            "volatility": "The yearly deviation of the gross return, less the benchmark's",
            "risk_ratio": "Realised over forecast volatility. Above 1, risk was underestimated",
            "n_periods, missing_labels": "The periods with a return, and the positions without one",
            "limits_broken": "The periods in which a limit gave way",
            "unavailable": "Why the return is not tested",
        },
        timing="summary",
        holdout=True,
        compared=("annual_gross", "annual_net", "sharpe_gross", "sharpe_net"),
        chart="fund_value",
    ),
    Table(
        "fund_returns",
        "What each model's fund earns and pays from each date, as shares of capital.",
        {
            **_DATED,
            "earned": "The last day of the return",
            "gross, net": "The return before and after costs",
            "spread, impact, borrow": "The costs",
            "benchmark, active": "A long-only fund's benchmark return, and `net` less it",
            "traded, leverage": "The purchases and sales, and the longs and shorts",
            "forecast_volatility": "The forecast deviation of this row's gross return, less the "
            "benchmark's",
            "model_volatility": "The risk model's forecast, before its own past bias scales it",
            "assumed_ic": "The IC that turned the scores into expected returns",
            "n_long, n_short, missing_labels": "The firms on each side, and those without a return",
            "limits_broken": "The limits that gave way, because holdings could not be traded fast "
            "enough",
        },
        chart="risk_forecasts",
        timing="realised",
        traded=(
            *("spread", "impact", "borrow", "traded", "leverage", "n_long", "n_short"),
            *("forecast_volatility", "model_volatility", "assumed_ic", "limits_broken"),
        ),
        holdout=True,
    ),
    Table(
        "fund_weights",
        "What each model's fund holds after the trade of each date.",
        {
            **_DATED,
            "decision_time": "The day by which the weight, and the drift before it, could be known",
            "symbol, weight": "The firm, and its share of capital, negative for a short position",
        },
        timing="point_in_time",
        holdout=True,
    ),
    Table(
        "fund_capacity",
        "The same fund, run again at other sizes.",
        {**_MODEL, **_CAPITAL, **_RETURNS, "sharpe_net": "The Sharpe ratio after costs"},
        chart="capacity_curve",
        timing="summary",
        holdout=True,
    ),
    Table(
        "fund_attribution",
        "Where each date's net return came from.",
        {
            **_DATED,
            "source": "`market`, `sectors`, `styles`, `signal: NAME`, `selection`, `spread`, "
            "`impact` or `borrow`",
            "contribution": "Its part of the net return. A date's parts add up to it",
        },
        chart="return_sources",
        timing="realised",
        holdout=True,
    ),
    Table(
        "fund_record",
        "Each model's record, from which its scores are put into units of return.",
        {
            **_MODEL,
            "known_time": "The day on which the period's return became known",
            "ic, noise": "The hedged IC over the holding period, and its variance by chance",
        },
        timing="summary",
    ),
)
