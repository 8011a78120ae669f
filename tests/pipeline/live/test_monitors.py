import csv
import io
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from panelgrove import Panel, RidgeModel
from panelgrove.errors import InputError
from panelgrove.live import deliveries, input_monitors, performance
from panelgrove.live.explaining import explained_scores
from panelgrove.models import load_fitted_model
from panelgrove.report.exports import to_csv
from panelgrove.study import load_study

STORED = Path(__file__).parents[2] / "stored" / "format_1"
STUDY = load_study(STORED / "study.yaml")


def alarmed(bound, live, validation):
    """Whether any of a year's monthly looks, at the end of `live`, is below its floor."""
    looks = (bound.floors(live[: len(live) - back], validation) for back in range(12))
    return any(mean < floor for floors in looks for _, mean, floor in floors)


@pytest.mark.parametrize("horizon", [1, 3])
def test_healthy_years_seldom_warn_and_a_reversal_does(horizon):
    rng, bound = np.random.default_rng(0), performance.LowerBound(12, horizon, tests=1)
    shocks = rng.standard_t(6, (400, 96 + horizon - 1)) * 0.04
    series = 0.06 + np.lib.stride_tricks.sliding_window_view(shocks, horizon, axis=1).mean(axis=2)
    assert np.mean([alarmed(bound, each[60:], each[:60]) for each in series]) <= 0.05
    assert all(alarmed(bound, -each[60:72], each[:60]) for each in series[:50])


def test_without_validation_the_record_is_held_against_zero():
    live = np.random.default_rng(0).normal(0.06, 0.02, 12)
    bound = performance.LowerBound(12, 1, tests=1)
    assert not alarmed(bound, live, np.array([]))
    assert alarmed(bound, -live, np.array([]))


@pytest.mark.parametrize(("traded", "held", "warns"), [(1.4, 1, 0), (1.6, 1, 1), (2.0, 0, 0)])
def test_turnover_is_held_to_validations_after_its_first_period(traded, held, warns):
    validation = pl.DataFrame({"model": "ridge", "traded": [2.0, 0.9, 1.0]})
    trades = pl.DataFrame({"model": ["ridge"], "trade": -traded, "last_weight": held})
    assert bool(performance.heavy_trading(trades, validation, STUDY)) == warns


def test_drift_finds_a_shift_and_new_units_and_nothing_else():
    values = np.random.default_rng(0).normal(size=(3, 25, 200))
    values[1, -1] += 6
    values[2, -1] *= 100
    names = ["feature:same", "feature:shifted", "feature:rescaled"]
    raw = pl.DataFrame(values.reshape(3, -1).T, names).with_columns(
        pl.lit(None, pl.Float64).alias("feature:empty"), timestamp=np.repeat(np.arange(25), 200)
    )
    drift = input_monitors.feature_drift(raw)
    assert drift["drifted"].to_list() == [False, True, True, False]
    assert drift["shift"][1] == pytest.approx(6 / 1.349, rel=0.1)


def test_an_unseen_market_and_a_panel_behind_the_market_warn():
    for volatility, warns in ((40, False), (50, True)):
        regime = pl.DataFrame({"volatility": volatility, "highest_in_training": 30})
        assert bool(input_monitors.unseen_market(regime)) == warns
    assert not input_monitors.late_panel(date(2020, 6, 29), date(2020, 5, 31), STUDY)
    assert input_monitors.late_panel(date(2020, 7, 29), date(2020, 5, 31), STUDY)


def test_no_text_of_a_csv_starts_a_formula():
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1", 'a",=1', "plain"]
    text = to_csv(pl.DataFrame({"symbol": names, "score": -0.5}))
    rows = list(csv.reader(io.StringIO(text, newline="")))[1:]
    assert [row[0] for row in rows] == ["'" + name for name in names[:-2]] + names[-2:]
    assert {row[1] for row in rows} == {"-0.5"}


def test_a_fitted_model_refuses_a_date_with_one_firm():
    model = load_fitted_model((STORED / "ridge.json").read_text())
    rows = pl.DataFrame({"timestamp": [1] * 10 + [2], **dict.fromkeys(model.inputs, range(11))})
    assert len(model.predict(rows.head(10))) == 10
    with pytest.raises(InputError, match="1 of the 5 firms"):
        model.predict(rows)


def test_a_loss_in_a_wild_period_is_no_warning_and_the_same_in_a_calm_one_is():
    days = pl.date_range(date(2010, 1, 1), date(2015, 3, 1), "1mo", eager=True)
    net = np.r_[np.random.default_rng(0).normal(0.01, 0.01, 60), [-0.03] * 3]
    for dispersion, warns in ((0.4, False), (0.1, True)):
        spread = [0.1] * 60 + [dispersion] * 3
        rows = pl.DataFrame(
            {"model": "m", "timestamp": days, "ic": 0.0, "net": net, "dispersion": spread}
        )
        ranges = performance.live_ranges(rows[60:], rows[:60], STUDY)
        assert bool(performance.weak_models(ranges, "net")) == warns


def test_a_period_that_is_dated_after_today_has_not_ended():
    assert deliveries.from_the_future(date(2024, 5, 31), today=date(2024, 5, 9))
    assert not deliveries.from_the_future(date(2024, 5, 31), today=date(2024, 5, 30))


def test_a_reason_says_whether_the_feature_is_high_or_low():
    frame = pl.DataFrame({"day": date(2020, 1, 31), "cost": np.arange(40.0)})
    frame = pl.concat([frame, frame.with_columns(day=date(2020, 2, 29))])
    panel = Panel(
        frame.with_columns(ret=-pl.col("cost") / 400), date="day", label="ret", features="cost"
    )
    reasons = explained_scores(
        RidgeModel().fit(panel), panel, panel.rows.select("timestamp", "symbol")
    )[0]["reasons"]
    for at, words in ((np.argmin, "low cost adds 0"), (np.argmax, "high cost takes 0")):
        assert reasons[int(at(panel.ranks[0]))].replace("1.", "0.").startswith(words)


def test_one_firm_with_a_bar_on_a_saturday_does_not_make_the_others_late():
    ends = [date(2016, 3, 31)] * 50 + [date(2016, 4, 30)] * 50
    stated = [*ends[:50], *[date(2016, 4, 29)] * 49, ends[-1]]
    assert not deliveries.incomplete(pl.DataFrame({"timestamp": ends, "stated": stated}))
