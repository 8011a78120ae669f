"""The delay, halts and price limits in a study of daily prices."""

from datetime import date

import polars as pl
import pytest
import yaml
from support.prices import PRICES, simulate_bars
from support.studies import Project

from panelgrove.errors import InputError

BARS = simulate_bars(12, "2021-01-04", "2022-02-25")
when, PARTS = pl.col("timestamp"), pl.col("open", "high", "low", "close")
FAVOURITE = pl.col("symbol") == "T11"
STOP, REOPENING = date(2021, 10, 8), date(2021, 11, 1)
HALT = FAVOURITE & when.is_between(STOP, REOPENING, closed="none")
CRASHED = BARS.with_columns(
    PARTS * pl.when(FAVOURITE & (when >= REOPENING)).then(0.3).otherwise(1),
    pl.col("volume") * pl.when(FAVOURITE & (when >= REOPENING)).then(30).otherwise(1),
)
WEIGHT = 5.5 / 18


def study(root, bars, **sections):
    """A weekly study whose model `mine` always ranks the firms by their names."""
    root.mkdir(exist_ok=True)
    bars.write_parquet(root / "bars.parquet")
    mine = BARS.filter(when.dt.weekday() == 5).select(
        "timestamp", "symbol", prediction=pl.col("symbol").str.slice(1).cast(float)
    )
    mine.write_parquet(root / "mine.parquet")
    settings = {
        "prices": PRICES,
        "panel": {"frequency": "weekly", "features": ["st_rev", "vol_1m"]},
        "market": None,
        "folds": {"count": 1, "train": 24, "validation": 20},
        "holdout": {"last": 4},
        "triage": {"min_obs": 5, "groups": 3},
        "models": ["ridge", {"name": "mine", "predictions": "mine.parquet"}],
    }
    (root / "study.yaml").write_text(yaml.safe_dump(settings | sections))
    return Project(root / "study.yaml", root / "results")


def built(project, stage, *tables):
    project.build(stage)
    with project.runner() as runner:
        return [runner.require(stage).read(table) for table in tables]


def close(bars, symbol, day):
    return bars.filter(symbol=symbol, timestamp=day)["close"].item()


def test_a_label_runs_from_the_next_trading_day_and_the_folds_wait_for_it(tmp_path):
    holiday, closed = (
        when == date(2021, 5, 31),
        when.is_between(date(2021, 6, 14), date(2021, 6, 18)),
    )
    idle = (pl.col("symbol") == "T03") & (when == date(2021, 6, 1))
    folds = {"count": 1, "train": 24, "validation": 20, "gap": 0}
    project = study(tmp_path, BARS.filter(~holiday, ~closed, ~idle), folds=folds)
    rows, returns = built(project, "labeled_panel", "labeled_panel", "returns")
    spans = {(5, 30): [(6, 1), (6, 7)], (6, 13): [(6, 21), (6, 28)], (6, 27): [(6, 28), (7, 5)]}
    for week, days in spans.items():
        start, end = (date(2021, *day) for day in days)
        row = rows.filter(symbol="T00", timestamp=date(2021, *week)).row(0, named=True)
        assert (row["execution_time"], row["known_time"]) == (start, end)
        assert row["label"] == pytest.approx(
            close(BARS, "T00", end) / close(BARS, "T00", start) - 1
        )
    at_once = close(BARS, "T00", date(2021, 7, 2)) / close(BARS, "T00", date(2021, 6, 25)) - 1
    assert row["label_no_delay"] == pytest.approx(at_once)
    assert returns.filter(symbol="T00", timestamp=end)["value"].item() == row["label"]
    assert rows.filter(symbol="T03", timestamp=date(2021, 5, 30))["label"].item() is None
    assert rows["known_time"].max() == date(2022, 1, 24), "the next is known on the day of the seal"
    (fold,) = built(project, "folds", "folds")[0].to_dicts()
    assert (fold["val_start"] - fold["train_end"]).days == 14


def test_the_ic_without_the_delay_is_that_of_a_study_without_one(tmp_path):
    (delayed,) = built(study(tmp_path / "a", BARS), "tradability", "tradability")
    (ics,) = built(
        study(tmp_path / "b", BARS, label={"delay": 0}), "ic_timeseries", "ic_timeseries"
    )
    shared = ics.filter(when < when.max()).group_by("feature").agg(pl.mean("ic")).sort("feature")
    assert delayed.sort("feature")["ic_no_delay"].to_list() == pytest.approx(shared["ic"].to_list())


def test_a_delay_needs_daily_prices(tmp_path):
    label = {"path": "mine.parquet", "column": "prediction", "timing": "forward", "delay": 1}
    with pytest.raises(InputError, match="must come from daily prices"):
        study(tmp_path, BARS, label=label).build("label")


def padded(bars):
    stale = pl.when(~HALT).then(PARTS).forward_fill()
    return bars.with_columns(stale, volume=pl.when(HALT).then(0).otherwise("volume"))


@pytest.mark.parametrize(
    ("bars", "delay", "start", "end"),
    [
        (CRASHED.filter(~HALT), 0, STOP, date(2021, 11, 5)),
        (padded(CRASHED), 1, date(2021, 10, 4), REOPENING),
    ],
)
def test_a_halted_holding_is_carried_and_its_loss_is_booked(tmp_path, bars, delay, start, end):
    project = study(tmp_path, bars, label={"delay": delay})
    tables = built(project, "portfolio_scores", "portfolio_returns", "portfolio_weights")
    returns, weights = (
        t.filter(model="mine", timestamp=date(2021, 10, 24 + 7 * (not delay))) for t in tables
    )
    day = date(2021, 10, 25) if delay else date(2021, 10, 29)
    others = weights.filter(~FAVOURITE).select("symbol", "weight").rows()
    rest = sum(w * (close(bars, firm, end) / close(bars, firm, day) - 1) for firm, w in others)
    before = close(bars, "T11", start)
    carried = WEIGHT * close(bars, "T11", STOP) / before
    assert weights.filter(FAVOURITE)["weight"].item() == pytest.approx(carried)
    loss = WEIGHT * close(bars, "T11", end) / before - carried
    assert returns["gross"].item() == pytest.approx(rest + loss) and loss < -0.2


def test_no_weight_depends_on_whether_a_firm_returns_and_the_rule_is_priced(tmp_path):
    tables = ("portfolio_weights", "portfolio_scores")
    gone = BARS.filter(~(FAVOURITE & (when > STOP)))
    weights, scores = built(study(tmp_path / "gone", gone), "portfolio_scores", *tables)
    other, back = built(
        study(tmp_path / "back", CRASHED.filter(~HALT)), "portfolio_scores", *tables
    )
    known = pl.col("decision_time") < REOPENING
    assert weights.filter(known).equals(other.filter(known))
    last = weights.filter(FAVOURITE, model="mine")["weight"][-1]
    row = scores.filter(model="mine").row(0, named=True)
    assert (row["never_returned"], back.filter(model="mine")["never_returned"].item()) == (1, 0)
    assert row["annual_delisting_effect"] == pytest.approx(-0.3 * last * 52 / 20)


def test_live_scores_give_no_order_for_a_halted_stock_and_keep_its_position(tmp_path):
    project = study(tmp_path, BARS.filter(when <= date(2022, 2, 11)), models=["ridge"], live={})

    def score(last_day):
        stale = (pl.col("symbol") == "T02") & (when > date(2022, 2, 14))
        bars = BARS.with_columns(
            pl.when(~stale).then(PARTS).forward_fill(), pl.col("volume") * ~stale
        ).filter(when <= last_day, ~(FAVOURITE & (when > date(2022, 2, 16))))
        bars.write_parquet(tmp_path / "bars.parquet")
        return built(project, "score_history", "live_checks") + built(
            project, "scores", "scores", "score_trades"
        )

    halted = pl.col("symbol").is_in(["T02", "T11"])
    checks, first, _ = score(date(2022, 2, 11))
    assert checks.filter(check="tradable_firms")["passed"].item()
    held = dict(first.filter(halted).select("symbol", "weight").rows())
    assert all(held.values())
    for day in (18, 25):
        checks, scores, trades = score(date(2022, 2, day))
        assert "T02, T11." in checks.filter(check="tradable_firms")["warning"].item()
        assert dict(scores.filter(halted).select("symbol", "weight").rows()) == held
        assert len(trades) and trades.filter(halted).is_empty()
