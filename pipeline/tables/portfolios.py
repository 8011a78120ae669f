"""The tables of portfolios."""

from panelgrove.tables.table import Table

TRADABILITY = (
    Table("tradability", chart="spreads"),
    Table("ic_decay"),
    Table("spread_timeseries"),
    Table("ic_by_group"),
)
PORTFOLIO_SCORES = (
    Table(
        "portfolio_scores",
        timing="summary",
        holdout=True,
        compared=("annual_gross", "annual_net", "sharpe_gross", "sharpe_net"),
    ),
    Table("portfolio_returns", chart="net_value", holdout=True),
    Table("portfolio_weights", timing="point_in_time", holdout=True),
    Table("portfolio_years", timing="summary", holdout=True),
    Table("portfolio_costs", timing="summary", holdout=True),
)
