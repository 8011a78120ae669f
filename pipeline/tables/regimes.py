"""The tables of regimes."""

from panelgrove.tables.table import Table

MARKET_FEATURES = (Table("market_features", timing="point_in_time"),)
REGIME_PROBABILITIES = (
    Table("regime_probabilities", timing="point_in_time", chart="regime_probability"),
    Table("regime_diagnostics"),
    Table("regime_states"),
    Table("regime_models"),
)
REGIME_DESIGNS = (
    Table("regime_designs", timing="summary", chart="design_errors"),
    Table("regime_errors", timing="summary"),
    Table("regime_importances"),
    Table("regime_forecasts", timing="point_in_time"),
)
REGIME_EFFECTS = (
    Table("ic_by_regime", chart="ic_by_regime"),
    Table("regime_design_summary"),
    Table("regime_differences"),
    Table("regime_trend_days"),
)
