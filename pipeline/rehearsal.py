"""Compiles the kernels of a study's later stages, while its first ones compile their own.

numba compiles a kernel at its first call, on one core. So after an installation a spare process
makes those calls on a tiny market, and the workers find the results in numba's cache.
"""

from panelgrove.fund import Fund
from panelgrove.models.rank_boost import RankBoostModel
from panelgrove.numerics.kernel_cache import is_compiled
from panelgrove.panel.panel import Panel
from panelgrove.portfolio import backtest
from panelgrove.simulation import simulate_market
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.search.crossing import sort_by_cell


def is_needed() -> bool:
    """Whether the trees' kernels are missing from numba's cache."""
    return not is_compiled(sort_by_cell)


def rehearse() -> None:
    """The trees go first, since they need none of the kernels that a study starts with.

    Tradability is left to its stage, which only the report waits for.
    """
    frame = simulate_market(firms=60, months=36, noise=0).panel.fill_null(0)
    rows = {"time_index": "timestamp", "entity_col": "symbol"}
    tree = PanelTreeEngine(verbose=0, max_depth=1, min_samples=50)
    tree.fit(
        frame, frame["next_return"], ["reversal"], split_features=["momentum", "quality"], **rows
    )
    tree.predict(frame)
    frame = frame.with_columns(dollar_volume=frame["market_cap"] * 10_000)
    panel = Panel(frame, date="timestamp", entity="symbol", label="next_return", size="market_cap")
    RankBoostModel(n_estimators=1).fit(panel).predict(panel)
    backtest(panel, score="momentum", policy=Fund(capacity=()))
