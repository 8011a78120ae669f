"""From the newest scores, and the last stored weights, to weights and trades.

The last weights are not drifted, since the returns that would move them may be sealed.
"""

import polars as pl

from panelgrove.panel.panel import Panel
from panelgrove.portfolio import simulate
from panelgrove.portfolio.costs import paper_costs
from panelgrove.portfolio.policies import policy_of
from panelgrove.portfolio.tables import scores_by_model
from panelgrove.study import Study

_SCORES = ("timestamp", "symbol", "model", "score", "rank", "weight", "trade", "leg")


def with_trades(
    scores: pl.DataFrame, newest: Panel, last: pl.DataFrame | None, study: Study
) -> dict[str, pl.DataFrame]:
    """`scores` with weight, trade and leg; and `score_trades`, which also closes departed firms.

    Args:
        scores: Each model's scores of the newest period.
        newest: That period's rows.
        last: The latest stored period before it, if any.
        study: The study whose `portfolio` section applies.
    """
    policy = policy_of(study.portfolio, study.triage.groups)
    costs = paper_costs(newest.rows.columns, study.portfolio.cost_bps, study.liquidity)
    followed, books = newest.spec.has_firms, []
    for model, own in scores_by_model(newest, scores.rename({"score": "prediction"})).items():
        held = last.filter(model=model) if last is not None and followed else None
        positions = simulate(newest, own, policy, costs, held).positions
        books.append(positions.with_columns(model=pl.lit(model)))
    book, keys = pl.concat(books), ["timestamp", "symbol", "model"]
    rows = scores.join(book, on=keys, how="left", maintain_order="left")
    rows = rows.with_columns(pl.col("weight", "trade", "leg").fill_null(0))
    trades = book.filter(pl.col("trade") != 0, followed).select(
        *keys, (pl.col("weight") - pl.col("trade")).alias("last_weight"), "weight", "trade"
    )
    if not followed:
        rows = rows.with_columns(trade=pl.lit(None, pl.Float64))
    return {"scores": rows.select(*_SCORES, "rule", "reasons"), "score_trades": trades}
