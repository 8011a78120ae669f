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


def with_halts(newest: Panel, last_day: pl.DataFrame) -> Panel:
    """The newest period's rows, with the firms that could not be traded on its last day.

    Orders are written before the day of execution, so that day is all there is to judge by. A
    price limit lasts a day, and does not stop a delayed order.
    """
    buy, sell = pl.col("can_buy"), pl.col("can_sell")
    halts = last_day.filter(~(buy | sell) if newest.spec.delay else ~(buy & sell))
    period = pl.lit(newest.rows["period"][0], pl.Int32)
    return newest.replace(executions=halts.with_columns(period=period, value=float("nan")))


def halted_firms(halts: pl.DataFrame, scores: pl.DataFrame) -> str | None:
    """Name the firms that are scored or held, but cannot be traded freely."""
    halts = halts.join(scores, on="symbol", how="semi").sort("symbol")
    locked = pl.col("can_buy") | pl.col("can_sell")
    kinds = {
        "No trade on the period's last day, so no order is given and any position is kept": ~locked,
        "Locked at a price limit on that day, so no order is given against it": locked,
    }
    named = {words: halts.filter(kind)["symbol"] for words, kind in kinds.items()}
    return " ".join(f"{w}: {', '.join(firms)}." for w, firms in named.items() if len(firms)) or None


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
    # The next period starts from these rows, so they must hold a firm that has no score too.
    carried = book.filter(pl.col("weight") != 0).join(scores, on=keys, how="anti")
    rows = pl.concat([rows, carried.sort(keys)], how="diagonal")
    trades = book.filter(pl.col("trade") != 0, followed).select(
        *keys, (pl.col("weight") - pl.col("trade")).alias("last_weight"), "weight", "trade"
    )
    if not followed:
        rows = rows.with_columns(trade=pl.lit(None, pl.Float64))
    return {"scores": rows.select(*_SCORES, "rule", "reasons"), "score_trades": trades}
