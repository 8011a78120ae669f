"""From the newest scores, and the last stored weights, to weights and trades.

The last weights are not drifted, since the returns that would move them may be sealed.
"""

import polars as pl

from panelgrove.portfolio import rebalance
from panelgrove.study import Study

_HELD = {"symbol": pl.String, "model": pl.String, "weight": pl.Float64, "leg": pl.Int8}
_SCORES = ("timestamp", "symbol", "model", "score", "rank", "weight", "trade", "leg")


def with_trades(
    scores: pl.DataFrame, firms: pl.DataFrame, last: pl.DataFrame | None, study: Study
) -> dict[str, pl.DataFrame]:
    """`scores` with weight, trade and leg; and `score_trades`, which also closes departed firms.

    Args:
        scores: Each model's scores of the newest period.
        firms: That period's symbol, and size if the study names it.
        last: The latest stored period before it, if any.
        study: The study whose `portfolio` section applies.
    """
    followed = study.panel.entity is not None
    held = last.select(*_HELD) if last is not None and followed else pl.DataFrame(schema=_HELD)
    held = held.rename({"weight": "last_weight", "leg": "last_leg"})
    rows = scores.join(firms, on="symbol", maintain_order="left")
    rows = rows.join(held, on=["symbol", "model"], how="left", maintain_order="left")
    rows = pl.concat(_decide(own, study) for own in rows.partition_by("model", maintain_order=True))
    departed = (
        held.filter(pl.col("model").is_in(scores["model"].unique().implode()))
        .join(scores, on=["symbol", "model"], how="anti", maintain_order="left")
        .with_columns(timestamp=scores["timestamp"][0], weight=0.0, trade=-pl.col("last_weight"))
    )
    if not followed:
        rows = rows.with_columns(trade=pl.lit(None, pl.Float64))
    trades = pl.concat([rows, departed], how="diagonal_relaxed").filter(pl.col("trade") != 0)
    trades = trades.select(
        "timestamp", "symbol", "model", pl.col("last_weight").fill_null(0), "weight", "trade"
    )
    return {"scores": rows.select(*_SCORES, "rule", "reasons"), "score_trades": trades}


def _decide(rows: pl.DataFrame, study: Study) -> pl.DataFrame:
    decision = rebalance(
        rows["score"].to_numpy(),
        rows["last_weight"].to_numpy(),
        settings=study.portfolio,
        sizes=rows["size"].to_numpy() if "size" in rows.columns else None,
        legs=rows["last_leg"].cast(pl.Float64).to_numpy(),
        groups=study.triage.groups,
    )
    legs = pl.Series(decision.legs).cast(pl.Int8)
    return rows.with_columns(weight=decision.weights, trade=decision.trades, leg=legs)
