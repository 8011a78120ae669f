from datetime import date
from math import inf

import polars as pl
import pytest
from support.data import keys_of, label_of, make_study

from panelgrove.panel import build_timeline, checks

LABEL = label_of({firm: dict.fromkeys(range(3), 0.1) for firm in "AB"})


def unmatched(panel, label, **settings):
    keys, label = (label_of({"A": dict.fromkeys(months, 1.0)}) for months in (panel, label))
    study = make_study(label={"path": "returns.csv"} | settings)
    return checks.matched_keys(keys_of(keys), label, study)


def implausible(values, **settings):
    label = label_of({"A": dict(enumerate(values))})
    return checks.plausible_returns(label, make_study(label=settings))


def test_repeated_and_missing_keys_are_named():
    assert checks.unique_keys(LABEL, "r.csv") is None
    repeated = checks.unique_keys(pl.concat([LABEL, LABEL[4], LABEL[4]]), "r.csv")
    assert "r.csv repeats 1 duplicate key (2020-02-29 B)" in repeated
    keyless = pl.concat([LABEL, LABEL[0].with_columns(symbol=None)])
    assert "missing in 1 row (2020-01-31 <empty>)" in checks.unique_keys(keyless, "r.csv")


def test_a_key_on_one_side_only_is_refused_unless_allowed():
    assert unmatched([0, 1, 2], [2, 1, 0]) is None
    assert "panel.parquet has 1 unmatched key (2020-02-29 A)" in unmatched([0, 1, 2], [0, 2])
    assert "returns.csv has 1 unmatched key (2020-04-30 A)" in unmatched([0, 1, 2], range(4))
    assert unmatched([0, 1, 2], [0, 2, 3], unmatched="allow") is None
    assert "matches none" in unmatched([0, 1], [7, 8], unmatched="allow")


@pytest.mark.parametrize("timing", ["same_period", "price"])
def test_later_rows_that_a_label_is_built_from_are_matched(timing):
    assert unmatched([0, 1, 2], range(4), timing=timing) is None
    assert unmatched([0, 1, 2], range(6), timing=timing, horizon=3) is None
    assert "2020-05-31 A" in unmatched([0, 1, 2], range(5), timing=timing)
    assert "2020-02-29 A" in unmatched([0, 1, 2], [0, 2, 3], timing=timing)


def test_only_the_newest_periods_may_still_lack_their_labels():
    assert unmatched([0, 1, 2], [0, 1]) is None
    assert "2020-02-29 A" in unmatched([0, 1, 2], [0])


def test_a_first_return_is_not_needed_but_a_first_price_is():
    assert unmatched([0, 1, 2], [1, 2, 3], timing="same_period") is None
    assert "2020-01-31 A" in unmatched([0, 1, 2], [1, 2, 3], timing="price")


def test_an_empty_cell_of_a_wide_file_is_not_a_label_only_key():
    label = pl.concat([LABEL, label_of({"C": {0: None}})])
    long, wide = (make_study(label={"path": "r.csv", "layout": it}) for it in ("long", "wide"))
    assert checks.matched_keys(keys_of(LABEL), label, wide) is None
    assert "2020-01-31 C" in checks.matched_keys(keys_of(LABEL), label, long)


def test_an_infinite_value_is_named_with_its_column():
    block = LABEL.with_columns(pl.Series("feature:^a.*$", [0.0, None, 0, 0, -inf, 0]))
    assert checks.finite_values(LABEL, "p.csv") is None
    assert "'^a.*$' is infinite in 1 row (2020-02-29 B)" in checks.finite_values(block, "p.csv")


def test_returns_outside_the_bounds_point_to_percent():
    assert implausible([-1.05, 20.0, None]) is None
    assert "label.percent" in implausible([0.5, -2.3])
    assert "2020-02-29 A" in implausible([0.5, 20.5], timing="same_period", horizon=6)
    assert implausible([0.5, 20.5], horizon=6) is None
    assert implausible([0.5, 20.5], max_return=30) is None
    assert "has no values" in implausible([None])


def test_prices_are_positive_and_imply_plausible_returns():
    assert implausible([500.0, None, 30.0, 35.0], timing="price") is None
    assert "zero or negative" in implausible([10.0, -10.5], timing="price")
    assert "adjusted for splits" in implausible([1.0, 50.0], timing="price")


def test_a_label_known_on_the_first_sealed_day_breaks_the_seal():
    rows = build_timeline(keys_of(LABEL), LABEL, make_study()).rows
    assert checks.inside_seal(rows, date(2020, 5, 1)) is None
    message = checks.inside_seal(rows, date(2020, 4, 30))
    assert "2 sealed rows (2020-03-31 A; 2020-03-31 B)" in message
