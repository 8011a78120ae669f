"""Scores for the newest period, their reasons, and the checks on them."""

from panelgrove.live.stored_model import score_frame

__all__ = ["score_frame"]
