"""The fund: a book of real size, with its risk, its costs and its limits."""

from panelgrove.fund.backtesting import FundBacktest
from panelgrove.fund.policy import Fund

__all__ = ["Fund", "FundBacktest"]
