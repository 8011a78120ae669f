"""Which firms can be traded, and each model's paper portfolio with the trades that reach it."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.panel.panel import Panel
from panelgrove.portfolio import simulate
from panelgrove.portfolio.costs import paper_costs
from panelgrove.portfolio.policies import Snapshot, policy_of
from panelgrove.portfolio.tables import scores_by_model
from panelgrove.signals.faults import faults_since
from panelgrove.study import Study

_SCORES = ("timestamp", "symbol", "model", "score", "rank", "weight", "trade", "leg")
_BLOCKED = {
    "no last trade": "No trade on the last day, so no order is given and any position is kept",
    "price fault": "A fresh fault in the prices, so no order is given and any position is kept",
    "price limit": "Locked at a price limit on the last day, so no order is given against it",
}


class _Cash:
    """The policy of holding nothing."""

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        return np.zeros(len(snapshot.held))


def tradable_quotes(
    quotes: pl.DataFrame, last_day: pl.DataFrame, faults: pl.DataFrame, previous: date, delay: int
) -> pl.DataFrame:
    """The `quotes` of listed firms, with can_buy, can_sell, and a note where either is false.

    Orders are written before the day of execution, so the last day is all there is to judge by. A
    price limit lasts a day, and does not stop a delayed order.
    """
    buy, sell, note = pl.col("can_buy"), pl.col("can_sell"), pl.col("note")
    halted, faulty, locked = map(pl.lit, _BLOCKED)
    why = (
        pl.when(~(buy | sell))
        .then(halted)
        .when(pl.col("symbol").is_in(faults_since(faults, previous)["symbol"].implode()))
        .then(faulty)
        .when(~(buy & sell), not delay)
        .then(locked)
    )
    rows = quotes.join(last_day.select("symbol", buy, sell), on="symbol", maintain_order="left")
    rows = rows.drop_nulls("price").with_columns(note=why)
    return rows.with_columns((side & (note == locked)) | note.is_null() for side in (buy, sell))


def with_halts(newest: Panel, quotes: pl.DataFrame) -> Panel:
    """The newest period's rows, with the firms that cannot be traded freely."""
    halts = quotes.drop_nulls("note").select("symbol", "can_buy", "can_sell")
    period = pl.lit(newest.rows["period"][0], pl.Int32)
    return newest.replace(executions=halts.with_columns(period=period, value=float("nan")))


def halted_firms(quotes: pl.DataFrame, scores: pl.DataFrame) -> str | None:
    """Name the firms that are scored or held, but cannot be traded freely."""
    halts = quotes.join(scores, on="symbol", how="semi").sort("symbol")
    named = {words: halts.filter(note=note)["symbol"] for note, words in _BLOCKED.items()}
    return " ".join(f"{w}: {', '.join(firms)}." for w, firms in named.items() if len(firms)) or None


def with_trades(
    scores: pl.DataFrame, newest: Panel, last: pl.DataFrame | None, study: Study, stopped: list[str]
) -> dict[str, pl.DataFrame]:
    """`scores` with weight, trade and leg; and `score_trades`, which also closes departed firms.

    Args:
        scores: Each model's scores of the newest period.
        newest: That period's rows.
        last: The last published period before it, if any, after whatever drift may be read.
        study: The study whose `portfolio` section applies.
        stopped: The models that may hold nothing, and so close what they held.
    """
    policy = policy_of(study.portfolio, study.triage.groups)
    costs = paper_costs(newest.rows.columns, study.portfolio.cost_bps, study.liquidity)
    followed, books = newest.spec.has_firms, []
    for model, own in scores_by_model(newest, scores.rename({"score": "prediction"})).items():
        held = last.filter(model=model) if last is not None and followed else None
        run = simulate(newest, own, _Cash() if model in stopped else policy, costs, held)
        books.append(run.positions.with_columns(model=pl.lit(model)))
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
