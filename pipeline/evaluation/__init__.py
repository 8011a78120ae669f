"""Which features predict the label, how surely, and whether they can be traded."""

from panelgrove.evaluation.blocks import (
    PERIOD_TABLES,
    period_statistics,
    rank_block,
)
from panelgrove.evaluation.changes import ledger_changes
from panelgrove.evaluation.development import development_triage
from panelgrove.evaluation.ic import rank_ic
from panelgrove.evaluation.inference import MeanTest, bootstrap_interval, false_discovery, mean_test
from panelgrove.evaluation.ledger import fold_triage
from panelgrove.evaluation.notebook import Triage, triage
from panelgrove.evaluation.scoring import score_features
from panelgrove.evaluation.tradable import tradability
from panelgrove.evaluation.trading import trading_statistics

__all__ = [
    "PERIOD_TABLES",
    "MeanTest",
    "Triage",
    "bootstrap_interval",
    "development_triage",
    "false_discovery",
    "fold_triage",
    "ledger_changes",
    "mean_test",
    "period_statistics",
    "rank_block",
    "rank_ic",
    "score_features",
    "tradability",
    "trading_statistics",
    "triage",
]
