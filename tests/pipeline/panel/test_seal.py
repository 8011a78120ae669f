from datetime import date, timedelta

import polars as pl
import pytest
from support.data import keys_of, label_of, make_study, month

from panelgrove.errors import InputError
from panelgrove.panel import build_timeline, checks
from panelgrove.panel.periods import period_end

MARKET = {"path": "market.csv", "date": "date", "close": "close"}


def timeline_on(days, **sections):
    study = make_study(**sections)
    keys = keys_of(label_of({"A": dict.fromkeys(days, 0.0)}))
    keys = keys.with_columns(timestamp=period_end(keys["stated"], study.panel.frequency))
    return build_timeline(keys, keys.select("timestamp", "symbol", value=0.0), study)


@pytest.mark.parametrize(
    ("frequency", "day", "end"),
    [
        ("daily", date(2020, 2, 28), date(2020, 2, 28)),
        ("weekly", date(2020, 12, 28), date(2021, 1, 3)),
        ("weekly", date(1969, 12, 28), date(1969, 12, 28)),
        ("monthly", date(2020, 2, 28), date(2020, 2, 29)),
        ("monthly", date(1926, 7, 1), date(1926, 7, 31)),
        ("quarterly", date(1963, 4, 1), date(1963, 6, 30)),
    ],
)
def test_a_date_belongs_to_the_period_that_ends_on(frequency, day, end):
    assert period_end(pl.Series([day, None]), frequency).to_list() == [end, None]


def test_rows_fall_on_one_side_of_the_seal_or_in_neither():
    holdout = {"start": date(2021, 1, 1), "end": date(2021, 6, 30)}
    timeline = timeline_on(range(18), label={"horizon": 3}, holdout=holdout)
    parts = ["development"] * 9 + ["straddling"] * 2 + ["holdout"] * 4 + ["after_holdout"] * 3
    assert timeline.calendar["part"].to_list() == parts
    assert timeline.rows["timestamp"].to_list() == [month(m) for m in [*range(9), *range(11, 15)]]
    assert timeline.rows["known_time"][8] == date(2020, 12, 31)


def test_a_seal_inside_a_period_puts_that_periods_return_in_neither_part():
    calendar = timeline_on(range(10, 14), holdout={"start": date(2021, 1, 15)}).calendar
    assert calendar["part"].to_list() == ["development", "straddling", "holdout", "holdout"]


@pytest.mark.parametrize(("day", "part"), [(30, "holdout"), (15, "straddling")])
def test_a_label_is_earned_from_the_day_after_its_decision(day, part):
    days = [date(2013, 7, 31), date(2013, 8, day), date(2013, 9, 30)]
    calendar = timeline_on(days, holdout={"start": date(2013, 9, 1)}).calendar
    assert calendar["decision_time"].to_list() == days
    assert calendar["part"].to_list() == ["development", part, "holdout"]


def test_a_period_is_decided_on_its_latest_typed_date():
    label = label_of({"A": {1: 0.0}, "B": {1: 0.0}})
    keys = keys_of(label).with_columns(stated=pl.Series([date(2020, 2, 11), date(2020, 2, 28)]))
    rows = build_timeline(keys, label, make_study()).rows
    assert rows["decision_time"].to_list() == [date(2020, 2, 28)] * 2


def test_lagged_features_are_decided_a_horizon_earlier():
    days = [date(2020, 1, 31), date(2020, 2, 28), date(2020, 3, 31)]
    calendar = timeline_on(days, label={"timing": "features_lagged"}).calendar
    assert calendar["decision_time"].to_list() == [date(2019, 12, 31), *days[:2]]
    assert calendar["known_time"].to_list() == [month(0), month(1), month(2)]


def test_first_of_month_keys_need_known_at_beside_a_market():
    days = [date(2020, 1, 1), date(2020, 2, 1)]
    with pytest.raises(InputError, match=r"panel\.known_at"):
        timeline_on(days, market=MARKET)
    for known_at, decided in (("start", days), ("end", [month(0), month(1)])):
        rows = timeline_on(days, market=MARKET, panel={"known_at": known_at}).rows
        assert rows["decision_time"].to_list() == decided


@pytest.mark.parametrize(
    ("frequency", "step", "seal", "last_development"),
    [
        ("daily", 1, date(2020, 1, 10), date(2020, 1, 8)),
        ("weekly", 7, date(2020, 2, 17), date(2020, 2, 9)),
        ("monthly", 31, date(2020, 8, 1), date(2020, 6, 30)),
        ("quarterly", 92, date(2021, 10, 1), date(2021, 6, 30)),
    ],
)
def test_a_rolling_seal_holds_the_last_periods(frequency, step, seal, last_development):
    days = [date(2020, 1, 3) + timedelta(step * n) for n in range(10)]
    timeline = timeline_on(days, panel={"frequency": frequency}, holdout={"last": 3})
    assert timeline.seal == seal
    assert timeline.rows.filter(part="development")["timestamp"][-1] == last_development


def test_a_rolling_seal_cannot_take_everything():
    with pytest.raises(InputError, match="has 5 periods"):
        timeline_on(range(5), holdout={"last": 5})


def test_quarterly_rows_cannot_pass_as_monthly():
    with pytest.raises(InputError, match=r"3 monthly periods apart.*panel\.frequency"):
        timeline_on(range(2, 24, 3))


def test_every_row_is_counted_with_its_reason():
    keys = keys_of(label_of({"A": dict.fromkeys(range(15))}))
    label = label_of({"A": dict.fromkeys(range(2, 14), 0.1) | {5: None}})
    study = make_study(label={"horizon": 2})
    assert dict(build_timeline(keys, label, study).accounting.rows()) == {
        "development_labelled": 7,
        "development_no_label_row": 2,
        "development_label_missing": 1,
        "straddles_seal": 1,
        "holdout_labelled": 3,
        "holdout_unlabelled": 1,
        "after_holdout": 0,
        "firm_not_sampled": 0,
    }


def test_firms_that_list_after_the_seal_do_not_change_the_sample():
    old = {f"old{n}": dict.fromkeys(range(15), 0.1) for n in range(10)}
    new = {f"new{n}": {13: 0.1} for n in range(50)}
    study = make_study(panel={"sample_firms": 3})
    before, after = (
        build_timeline(keys_of(label), label, study) for label in map(label_of, (old, old | new))
    )
    assert before.rows["symbol"].n_unique() == before.returns["symbol"].n_unique() == 3
    assert after.rows.equals(before.rows)
    assert after.accounting["rows"].sum() == 200


def panel_with(later, months=60, **sections):
    """Twenty firms, and then as many as `later` gives for each of its months."""
    firms = {f"F{n}": [*range(months), *(m for m in later if n < later[m])] for n in range(20)}
    label = label_of({firm: dict.fromkeys(held, 0.0) for firm, held in firms.items()})
    return build_timeline(keys_of(label), label, make_study(**sections))


@pytest.mark.parametrize("later", [{167: 1}, {62: 1}, {70: 2, 90: 1, 2000: 1}, {71: 20}])
def test_stray_dates_after_the_rest_are_refused(later):
    with pytest.raises(InputError, match=f"{month(min(later))} F0.*end on 2024-12-31.*remove"):
        panel_with(later, holdout={"last": 12})
    bounded = {"start": date(2024, 1, 1), "end": month(59)}
    assert panel_with(later, holdout=bounded).rows["timestamp"].max() == month(58)


@pytest.mark.parametrize("later", [{60: 1}, {61: 20}, dict.fromkeys(range(72, 84), 20)])
def test_an_early_arrival_or_a_hole_in_the_panel_is_no_stray(later):
    assert panel_with(later, holdout={"last": 1}).seal == month(max(later)).replace(day=1)


@pytest.mark.parametrize(
    ("holdout", "horizon", "remedy"),
    [
        ({"last": 1}, 1, None),
        ({"last": 3}, 3, None),
        ({"last": 2}, 3, "Raise holdout.last"),
        ({"start": date(2030, 1, 1)}, 1, "Move holdout.start earlier"),
    ],
)
def test_a_holdout_needs_a_label_though_the_newest_rows_have_none(holdout, horizon, remedy):
    label = label_of({"A": {m: 0.1 if m < 24 - horizon else None for m in range(24)}})
    study = make_study(label={"horizon": horizon}, holdout=holdout)
    problem = checks.labelled_holdout(build_timeline(keys_of(label), label, study), study)
    assert problem is None if remedy is None else remedy in problem
