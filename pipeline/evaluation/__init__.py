"""Which features predict the label, how surely, and whether they can be traded.

The attribute `tradability` is the function. Import from the subpackage by its modules' full names.
"""

from panelgrove.evaluation.bootstrap import bootstrap_interval
from panelgrove.evaluation.holdout import score_features
from panelgrove.evaluation.ic import ic_test, rank_ic
from panelgrove.evaluation.ledger.changes import ledger_changes
from panelgrove.evaluation.ledger.decisions import fold_triage
from panelgrove.evaluation.ledger.development import development_triage
from panelgrove.evaluation.notebook import Triage, triage
from panelgrove.evaluation.periods import PERIOD_TABLES, period_statistics
from panelgrove.evaluation.tradability.by_date import trading_statistics
from panelgrove.evaluation.tradability.summary import tradability
from panelgrove.numerics.inference import MeanTest, false_discovery, mean_test
from panelgrove.panel.building import rank_block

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
    "rank_block",
    "rank_ic",
    "score_features",
    "tradability",
    "trading_statistics",
    "triage",
]
