"""A panel in time: labels, the seal around the holdout, folds, and the checks of all three."""

from panelgrove.panel.folds import holdout_fold, make_folds
from panelgrove.panel.timeline import Timeline, build_timeline

__all__ = ["Timeline", "build_timeline", "holdout_fold", "make_folds"]
