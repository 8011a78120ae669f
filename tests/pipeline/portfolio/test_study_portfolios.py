"""The stage, against `backtest` on the study's own files."""

import polars as pl
from polars.testing import assert_frame_equal

from panelgrove.portfolio import backtest

NAMES = {"score": "prediction", "label": "label", "date": "timestamp", "entity": "symbol"}


def test_a_study_backtests_every_models_predictions(finished):
    predictions, returns = finished.table("predictions"), finished.table("portfolio_returns")
    assert set(returns["model"]) == set(predictions["model"])
    for (model,), rows in predictions.group_by("model"):
        expected = backtest(rows, **NAMES).returns.drop("model")
        assert_frame_equal(returns.filter(model=model).drop("model"), expected)


def test_sleeves_earn_single_periods_and_pay_the_column_of_costs_inside_the_seal(unrun):
    label, keys = unrun.study.label.column, ["timestamp", "symbol"]
    panel = pl.read_parquet(unrun.panel_file).with_columns(
        pl.col("timestamp").dt.month_end(), fee=5.0 + pl.int_range(pl.len()) % 40
    )
    # The same returns, dated by the month in which they were earned.
    later = pl.col("timestamp").dt.offset_by("1mo").dt.month_end()
    earned = panel.select(later, "symbol", ret=label)
    panel.drop(label).join(earned, on=keys, how="left").write_parquet(unrun.panel_file)
    unrun.configure(
        label={"column": "ret", "timing": "same_period", "horizon": 3},
        folds={"count": 1},
        portfolio={"cost_bps": "fee", "weights": "equal", "band": 0.1},
        models=["ridge"],
        market=None,
    )
    unrun.build()
    predictions, found = unrun.table("predictions"), unrun.table("portfolio_returns")
    stated = pl.read_parquet(unrun.panel_file)
    following = stated.select(
        pl.col("timestamp").dt.offset_by("-1mo").dt.month_end(), "symbol", next="ret"
    )
    rows = predictions.join(stated.select(*keys, "fee"), on=keys)
    rows = rows.join(following, on=keys, how="left")
    expected = backtest(
        rows, horizon=3, next_return="next", cost_bps="fee", weights="equal", band=0.1, **NAMES
    ).returns
    assert_frame_equal(found.drop("model"), expected.drop("model"))
    assert found["earned"].equals(found.select(later).to_series())
    assert found["earned"].max() < unrun.table("holdout_status")["seal"][0]
    assert "basis points in <b>fee</b>" in (unrun.folder / "report.html").read_text("utf-8")
