from datetime import date
from itertools import takewhile

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support.data import keys_of, label_of, make_study, month

from panelgrove.panel import build_timeline

FAR = {"start": date(2030, 1, 1)}


def labels(values, timing, horizon=1, holdout=FAR, firm="A"):
    label = label_of(values)
    study = make_study(label={"timing": timing, "horizon": horizon}, holdout=holdout)
    rows = build_timeline(keys_of(label), label, study).rows
    return rows.filter(symbol=firm)["label"].to_list()


@pytest.mark.parametrize("horizon", [1, 3])
def test_every_timing_gives_the_same_rows_for_the_same_returns(horizon):
    rng = np.random.default_rng(0)
    returns = {firm: rng.normal(0, 0.1, 24 + horizon) for firm in "ABC"}
    prices = {firm: 50 * np.cumprod(1 + earned) for firm, earned in returns.items()}
    ahead = {f: {m: p[m + horizon] / p[m] - 1 for m in range(24)} for f, p in prices.items()}
    forward = label_of(ahead)
    lagged = label_of({f: {m + horizon: v for m, v in s.items()} for f, s in ahead.items()})
    inputs = {
        "forward": (forward, forward),
        "features_lagged": (lagged, lagged),
        "same_period": (forward, label_of({f: dict(enumerate(r)) for f, r in returns.items()})),
        "price": (forward, label_of({f: dict(enumerate(p)) for f, p in prices.items()})),
    }
    timelines = [
        build_timeline(keys_of(panel), label, make_study(label={"timing": t, "horizon": horizon}))
        for t, (panel, label) in inputs.items()
    ]
    for timeline in timelines[1:]:
        found, expected = (t.rows.drop("timestamp") for t in (timeline, timelines[0]))
        assert_frame_equal(found, expected, abs_tol=1e-14, rel_tol=0)
        assert timeline.accounting.equals(timelines[0].accounting)
    for timing, timeline in zip(inputs, timelines, strict=True):
        if horizon > 1 and timing in ("forward", "features_lagged"):
            assert timeline.returns is None
        else:
            earned = timeline.returns.filter(symbol="B", period=5)
            assert earned["value"].item() == pytest.approx(returns["B"][5], abs=1e-14)
            assert earned["known_time"].item() == month(5)


def test_a_firm_that_skips_march_has_no_label_for_february():
    assert labels({"A": {0: 0.1, 1: 0.2, 3: 0.3, 4: 0.4}}, "same_period") == [0.2, None, 0.4, None]
    assert labels({"A": {0: 1.0, 1: 2.0, 3: 4.0, 4: 2.0}}, "price") == [1.0, None, -0.5, None]


def test_a_delisting_return_reaches_the_row_before_it():
    label = label_of({"A": {0: 0.1, 1: 0.2, 2: -0.9}})
    study = make_study(label={"timing": "same_period"})
    assert build_timeline(keys_of(label)[:2], label, study).rows["label"].to_list() == [0.2, -0.9]


def test_returns_that_stop_compound_to_the_last_one():
    survivor = dict.fromkeys(range(8), 1.0)
    found = labels({"A": {0: 0.0, 1: 0.1, 2: -0.5}, "B": survivor}, "same_period", horizon=3)
    assert found == pytest.approx([1.1 * 0.5 - 1, -0.5, None])
    found = labels({"A": {0: 10.0, 1: 11.0, 2: 5.5}, "B": survivor}, "price", horizon=3)
    assert found == pytest.approx([-0.45, -0.5, None])


@pytest.mark.parametrize(("timing", "loss"), [("same_period", -0.5), ("price", -0.95)])
def test_whether_a_firm_trades_again_changes_no_earlier_label(timing, loss):
    survivor, stops = dict.fromkeys(range(9), 1.0), {0: 1.0, 1: 0.05 if timing == "price" else -0.5}
    for values in (stops, stops | {6: 1.0}, stops | {2: None, 3: None, 4: 1.0}):
        assert labels({"A": values, "B": survivor}, timing, 3)[0] == pytest.approx(loss)


def test_a_price_label_spans_a_hole_and_borrows_no_other_firms_price():
    prices = {"0": dict.fromkeys(range(9), 7.0), "A": {0: None, 1: 1.0, 3: 2.0, 4: 4.0, 8: 1.0}}
    assert labels(prices, "price", 3) == [None, 3.0, 1.0, None, None]


def test_the_end_of_the_file_is_not_a_delisting():
    found = labels({"A": dict.fromkeys(range(4), 0.1)}, "same_period", horizon=2)
    assert found == pytest.approx([0.21, 0.21, None, None])


@pytest.mark.parametrize("timing", ["same_period", "price"])
def test_a_return_after_the_seal_changes_no_development_label(timing):
    survivor, ends = dict.fromkeys(range(18), 1.0), {7: 1.0, 8: 2.0, 9: 3.0}
    gone, back = (
        labels({"A": a, "B": survivor}, timing, 3, {"start": date(2021, 1, 1)})[:2]
        for a in (ends, ends | {14: 1.0})
    )
    assert None not in gone
    assert back == gone


@pytest.mark.parametrize("horizon", [1, 2, 5])
def test_compounding_matches_a_loop_on_ragged_histories(horizon):
    rng = np.random.default_rng(horizon)
    values = {"all": dict.fromkeys(range(30), 0.0)}
    for firm in range(40):
        months = range(*sorted(rng.choice(31, 2, replace=False)))
        values[str(firm)] = {
            m: None if rng.random() < 0.08 else rng.normal(0, 0.1)
            for m in months
            if rng.random() > 0.08
        }

    def expected(firm, start):
        known = {m: value for m, value in values[firm].items() if value is not None}
        earned = list(takewhile(known.__contains__, range(start + 1, start + horizon + 1)))
        if start + horizon > 29 or not earned:
            return None
        return np.prod([1 + known[m] for m in earned]) - 1

    label = label_of(values).sample(fraction=1, shuffle=True, seed=0)
    study = make_study(label={"timing": "same_period", "horizon": horizon}, holdout=FAR)
    rows = build_timeline(keys_of(label).reverse(), label, study).rows
    assert rows.equals(rows.sort("timestamp", "symbol"))
    wanted = [expected(*key) for key in rows.select("symbol", "period").rows()]
    assert rows["label"].to_list() == pytest.approx(wanted, abs=1e-14)


def test_a_day_that_only_the_label_file_has_is_a_period():
    days = [date(2020, 7, 1), date(2020, 7, 2), date(2020, 7, 6), date(2020, 7, 7)]
    label = label_of({"A": dict(zip(days, [0.1, 0.2, 0.3, 0.4], strict=True))})
    study = make_study(
        panel={"frequency": "daily"},
        label={"timing": "same_period", "path": "label.csv", "unmatched": "allow"},
    )
    timeline = build_timeline(keys_of(label)[[0, 2]], label, study)
    assert timeline.rows["label"].to_list() == [0.2, 0.4]
    assert timeline.rows["known_time"].to_list() == [days[1], days[3]]
