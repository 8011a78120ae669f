"""The tables about what features and models would earn after costs."""

from panelgrove.tables.table import FEATURE, MEAN_TEST, MODEL, PERIODS, Table

_DATES = {
    "timestamp": "The date of the rows that formed it",
    "earned": "The last day of the return",
}
_IC_TEST = {"ic_mean": "The mean IC", **MEAN_TEST, **PERIODS}

TRADABILITY = (
    Table(
        "tradability",
        "What each feature would earn and cost.",
        {
            **FEATURE,
            "top, bottom, spread": "The mean return over one horizon of the highest and lowest "
            "groups that exist, and top less bottom. Groups are formed from all firms with a "
            "value, before it is known which will have a label. A position without a label "
            "earns nothing",
            "annual_spread, sharpe": "The spread and its Sharpe ratio, annualised and before costs",
            "turnover_top, turnover_bottom": "The share of a leg that is replaced: half of what is "
            "traded in it, from the weights of one horizon earlier after their drift. The first "
            "purchase is not counted",
            "break_even_cost": "The one-way cost, as a share of the value traded, that would "
            "cancel the spread when it is traded in the direction of the IC. It is negative if "
            "that trade loses before costs",
            "spread_ex_small, annual_spread_ex_small, turnover_ex_small": "The spread, and its "
            "legs' turnover, when the groups are formed without the smallest fifth of firms",
            "cost": "The mean one-way cost that is paid, as a share of the value traded",
            "borrow": "The mean fee for borrowing the leg that is sold short, over one horizon",
            "net_spread, net_spread_ex_small, annual_net_spread, annual_net_spread_ex_small": "The "
            "spread traded in the direction of the IC, less the costs of its trades and the "
            "borrowing fee",
            "turnover": "The mean of the two legs' turnover",
            "horizon": "The periods over which a spread is earned",
            "rank_autocorrelation": "The correlation of firms' ranks with their ranks one horizon "
            "earlier",
            "ic_neutral": "The correlation of the feature's and the label's ranks once both are "
            "regressed on sector dummies and the size rank. Firms with no sector form one; firms "
            "with no size are left out",
            "ic_ex_small": "The IC without the smallest fifth of firms, and without those that "
            "have no size",
            "ic_no_delay": "The mean IC against the return from the signal's own close, which "
            "cannot be earned. The ledger's `ic_mean` has the delay. Null without `label.delay`",
            "fama_macbeth, fama_macbeth_controls": "The mean slope of the return on the feature's "
            "rank, in a regression on each date that also holds its six most correlated features "
            "(`triage.closest`), and their names. A missing rank counts as the middle one",
            "*_vw": "The same with groups weighted by market value, which needs `panel.size`, as "
            "the `_ex_small` columns do",
            "*_t, *_p": "The mean test of the column of that name",
            "spread_firm_se, spread_vw_firm_se": "The square root of the spread's firm term",
            "n_periods": "The periods with a spread",
            "unavailable": "Why some columns are null throughout",
        },
        timing="summary",
        chart=("spreads", "feature_turnover"),
    ),
    Table(
        "ic_decay",
        "Each feature's IC against later single-period returns.",
        {**FEATURE, "lag": "How many periods ahead the return lies", **_IC_TEST},
        timing="summary",
        chart="feature_decay",
    ),
    Table(
        "spread_timeseries",
        "Each feature's spread on each date.",
        {
            **FEATURE,
            **_DATES,
            "top, bottom, spread": "The returns of the end groups, and top less bottom",
            "top_vw, bottom_vw, spread_vw": "The same, weighted by market value",
        },
        timing="realised",
        chart="feature_spread",
    ),
    Table(
        "ic_by_group",
        "Each feature's IC within each sector and each group of size.",
        {
            **FEATURE,
            "by, group": "`size` or `sector`, and the group",
            **_IC_TEST,
            "firms": "The mean number of firms in the group",
            "p_holm": "`p_value` after Holm's adjustment for all of the feature's groups",
        },
        timing="summary",
    ),
)

PORTFOLIO_SCORES = (
    Table(
        "portfolio_scores",
        "What each model's portfolio earns over the validation windows.",
        {
            **MODEL,
            "annual_gross, annual_net": "The mean return times the periods in a year",
            "annual_long, annual_short": "What each leg adds to `annual_gross`",
            "sharpe_gross, sharpe_net": "The mean over the sample deviation, annualised",
            "basis": "The return that is tested: `net`, or `gross` where costs are unknown",
            "cost_model": "What was charged: a `flat` cost, a `column` of costs, each firm's half "
            "`spread` and borrowing fee, those and `impact`, or a cost model of your `own`",
            "volume": "Whether the money traded a day is `known`, `unknown`, or was set aside as "
            "`not_dollars`",
            **MEAN_TEST,
            "annual_low, annual_high, confidence": "That test's interval, widened for the number "
            "of models, and its level",
            "p_holm": "`p_value` after Holm's adjustment for the number of models. A portfolio is "
            "said to earn if its return is positive and this is below 0.05",
            "max_drawdown": "The largest share of its peak that the compounded value lost, as a "
            "positive number",
            "traded": "The mean amount traded in a period, where each leg holds 1",
            "break_even_cost, mean_cost": "The one-way cost that would cancel the gross return, "
            "and the one that was paid, with any borrowing fees. Both are shares of the value "
            "traded, so 0.001 is 10 basis points",
            "*_ex_small": "The returns, Sharpe ratios and test of the portfolio formed again "
            "without the smallest `triage.small_firms` of each date's firms, and without those "
            "that have no size",
            "n_periods": "The periods with a return",
            "missing_labels": "The positions that had no label",
            "never_returned": "The firms whose returns stopped while they were held, and had not "
            "resumed by the end. Each counts at its last price",
            "annual_delisting_effect": "What the annual return would gain or lose, had each of "
            "those lost 30% instead",
            "unavailable": "Why some columns are null",
        },
        timing="summary",
        holdout=True,
        compared=("annual_gross", "annual_net", "sharpe_gross", "sharpe_net"),
    ),
    Table(
        "portfolio_returns",
        "What each model's portfolio earns from each date.",
        {
            **MODEL,
            **_DATES,
            "gross, net": "The return before and after costs",
            "traded, cost": "The amount traded, and what that cost",
            "long, short": "What each leg adds to `gross`",
            "n_long, n_short": "The firms in each leg",
            "missing_labels": "The positions that had no label",
        },
        timing="realised",
        traded=("traded", "cost", "n_long", "n_short"),
        chart="net_value",
        holdout=True,
    ),
    Table(
        "portfolio_weights",
        "What each model's portfolio holds after the trade of each date.",
        {
            **MODEL,
            "timestamp": _DATES["timestamp"],
            "decision_time": "The day by which the weight, and the drift before it, could be known",
            "symbol, weight": "The firm, and its weight, which is negative for a short position",
        },
        timing="point_in_time",
        holdout=True,
    ),
    Table(
        "portfolio_years",
        "What each model's portfolio earns in each year.",
        {
            **MODEL,
            "year": "The year in which the returns were earned",
            "gross, net": "The compounded return before and after costs",
            "traded": "The sum of what was traded",
            **PERIODS,
        },
        timing="summary",
        holdout=True,
    ),
    Table(
        "portfolio_costs",
        "What each model's portfolio would earn at a range of flat costs.",
        {
            **MODEL,
            "cost_bps": "The one-way cost, in basis points",
            "annual_net, sharpe_net": "The annual return and the Sharpe ratio at that cost",
        },
        timing="summary",
        chart="sharpe_by_cost",
        holdout=True,
    ),
)
