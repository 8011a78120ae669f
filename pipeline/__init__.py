"""Which characteristics predict returns, in which regimes and for which firms, and what they earn.

Example:
    >>> import panelgrove as pg
    >>> frame = pg.simulate_market(firms=100, months=72).panel
    >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
    >>> folds = pg.WalkForward(count=2, train=36, validation=12)
    >>> predictions = pg.walk_forward(pg.FrontierModel(), panel, folds)
    >>> result = pg.backtest(panel, score=predictions)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from panelgrove.numerics.kernels import provide_cache

if TYPE_CHECKING:
    from panelgrove.errors import InputError as InputError
    from panelgrove.evaluation import triage as triage
    from panelgrove.fund import Fund as Fund
    from panelgrove.models import Blend as Blend
    from panelgrove.models import FrontierModel as FrontierModel
    from panelgrove.models import HoldingModel as HoldingModel
    from panelgrove.models import RidgeModel as RidgeModel
    from panelgrove.models import TreeModel as TreeModel
    from panelgrove.models import walk_forward as walk_forward
    from panelgrove.panel.folds import WalkForward as WalkForward
    from panelgrove.panel.panel import Panel as Panel
    from panelgrove.portfolio import MarketCosts as MarketCosts
    from panelgrove.portfolio import ProportionalCosts as ProportionalCosts
    from panelgrove.portfolio import QuantileWeights as QuantileWeights
    from panelgrove.portfolio import RankWeights as RankWeights
    from panelgrove.portfolio import backtest as backtest
    from panelgrove.regimes import RegimeModel as RegimeModel
    from panelgrove.report import Chart as Chart
    from panelgrove.report import chart as chart
    from panelgrove.report.paper import paper_tables as paper_tables
    from panelgrove.signals import signals_from_prices as signals_from_prices
    from panelgrove.simulation import simulate_market as simulate_market

provide_cache()

_MODULES = {
    "errors": ("InputError",),
    "evaluation": ("triage",),
    "fund": ("Fund",),
    "models": ("Blend", "FrontierModel", "HoldingModel", "RidgeModel", "TreeModel", "walk_forward"),
    "panel.folds": ("WalkForward",),
    "panel.panel": ("Panel",),
    "portfolio": ("MarketCosts", "ProportionalCosts", "QuantileWeights", "RankWeights", "backtest"),
    "regimes": ("RegimeModel",),
    "report": ("Chart", "chart"),
    "report.paper": ("paper_tables",),
    "signals": ("signals_from_prices",),
    "simulation": ("simulate_market",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that importing the package costs nothing."""
    if name == "__version__":
        from importlib.metadata import version

        return version("panelgrove")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
