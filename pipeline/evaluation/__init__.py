"""Which features predict the label, how surely, and whether they can be traded."""

from panelgrove.evaluation.ic import rank_ic
from panelgrove.evaluation.inference import MeanTest, bootstrap_interval, false_discovery, mean_test

__all__ = ["MeanTest", "bootstrap_interval", "false_discovery", "mean_test", "rank_ic"]
