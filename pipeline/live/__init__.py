"""Scores for the newest period, their reasons, and the checks on them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from panelgrove.live.stored_model import score_frame

__all__ = ["score_frame"]


def __getattr__(name: str) -> Any:
    """The models load on first use, since the command's own process reads `deliveries`."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from panelgrove.live.stored_model import score_frame

    return score_frame
