"""The frontier model, which weighs signals by what their portfolios earn, risk and trade."""

from panelgrove.models.frontier.model import FrontierModel

__all__ = ["FrontierModel"]
