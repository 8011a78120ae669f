"""Which features predict the label, how surely, and whether they can be traded."""

from panelgrove.evaluation.bootstrap import bootstrap_interval
from panelgrove.evaluation.ic import ic_test, rank_ic
from panelgrove.evaluation.ledger.decisions import fold_triage
from panelgrove.evaluation.ledger.development import development_triage
from panelgrove.evaluation.ledger.holdout import score_features
from panelgrove.evaluation.notebook import Triage, triage
from panelgrove.evaluation.periods import PERIOD_TABLES, period_statistics
from panelgrove.evaluation.trading.blocks import tradability
from panelgrove.ledger_changes import ledger_changes
from panelgrove.numerics.inference import MeanTest, false_discovery, mean_test

__all__ = [
    "PERIOD_TABLES",
    "MeanTest",
    "Triage",
    "bootstrap_interval",
    "development_triage",
    "false_discovery",
    "fold_triage",
    "ic_test",
    "ledger_changes",
    "mean_test",
    "period_statistics",
    "rank_ic",
    "score_features",
    "tradability",
    "triage",
]
