"""The tables of candidates."""

from panelgrove.tables.table import Table

FACTOR_RETURNS = (Table("factor_returns", timing="point_in_time"),)
FACTOR_ALPHAS = (
    Table("factor_alphas"),
    Table("factor_loadings"),
)
PORTFOLIO_ALPHAS = (
    Table("portfolio_alphas"),
    Table("portfolio_loadings"),
)
CANDIDATE_VERDICTS = (
    Table("candidate_verdicts"),
    Table("candidate_tests"),
)
CANDIDATE_MODELS = (Table("candidate_models"),)
