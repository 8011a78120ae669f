"""The panel, and the folds as a scikit-learn splitter."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import rankdata
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from support.data import random_panel

import panelgrove as pg
from panelgrove.panel.periods import spacing

FRAME = random_panel(firms=20, months=30)
NAMES = {"date": "date", "entity": "firm", "label": "ret"}
PANEL = pg.Panel(FRAME, size="me", group="sector", **NAMES)


def test_the_features_are_the_numeric_columns_without_a_role_ranked_within_each_date():
    assert (PANEL.features, PANEL.spec.frequency) == (("mom", "value"), "monthly")
    rows = FRAME.sort("date", "firm")
    for day in PANEL.dates:
        values = rows.filter(date=day)["value"].to_numpy()
        ranks = (rankdata(values, nan_policy="omit") - 0.5) / np.isfinite(values).sum()
        found = PANEL.to_frame().filter(timestamp=day)["value"]
        np.testing.assert_allclose(found, np.nan_to_num(ranks, nan=0.5))
    np.testing.assert_array_equal(PANEL.values("me"), rows["me"])


def test_the_order_of_rows_and_the_kind_of_frame_change_nothing():
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=0).to_pandas()
    other = pg.Panel(shuffled, size="me", group="sector", **NAMES)
    assert_frame_equal(other.to_frame(), PANEL.to_frame())


def test_a_column_named_like_the_future_is_no_feature_unless_it_is_listed():
    frame = FRAME.with_columns(fwd_3m="ret")
    with pytest.raises(pg.InputError, match="fwd_3m, named like a future return"):
        pg.Panel(frame, **NAMES)
    assert pg.Panel(frame, features=["m*"], **NAMES).features == ("me", "mom")


def test_what_a_model_is_given_holds_nothing_from_later():
    training = PANEL.known_with(PANEL.dates[0], PANEL.dates[9])
    assert training.returns["timestamp"].max() == training.rows["known_time"].max()
    blank = PANEL.without_labels()
    assert blank.rows["label"].count() == blank.rows["target"].count() == 0
    assert blank.returns is None
    for panel in (training, blank):
        with pytest.raises(pg.InputError, match="no feature 'ret'"):
            panel.values("ret")


def test_a_selection_keeps_the_ledger_and_the_fills_of_its_training_window():
    month = pl.col("date").dt.month()
    frame = FRAME.with_columns(rate=pl.when(month > 1).then(month * 2.0))
    ledger = pl.DataFrame({"feature": ["me", "mom", "rate"], "decision": ["STOP", *["REVISE"] * 2]})
    panel = pg.Panel(frame, **NAMES).replace(ledger=ledger).with_fills({"rate": -1.0})
    narrow = panel.select(["me", "rate"])
    assert narrow.inputs == ["rate"]
    assert narrow.matrix()[0].tolist() == [-1.0]


def test_a_panel_is_cut_only_between_dates():
    assert len(PANEL[np.arange(PANEL.starts[3])].dates) == 3
    with pytest.raises(pg.InputError, match="only between dates"):
        PANEL[np.arange(PANEL.starts[20] + 1)]


def test_it_displays_itself_with_its_names_as_text():
    panel = pg.Panel(FRAME.rename({"mom": "<b>"}), **NAMES)
    assert "30 monthly dates from 2020-01-31" in repr(panel)
    assert "&lt;b&gt;" in panel._repr_html_() and "<b>" not in panel._repr_html_()


@pytest.mark.parametrize("horizon", [1, 3])
def test_the_splitter_gives_the_same_rows_for_a_panel_a_frame_and_groups(horizon):
    panel, rows = pg.Panel(FRAME, horizon=horizon, **NAMES), FRAME.sort("date", "firm")
    folds = pg.WalkForward(2, 10, 4, date="date", horizon=horizon)
    month = rows["date"].rank("dense").to_numpy() - 1
    expected = [
        (np.flatnonzero((month >= v - horizon - 10) & (month < v - horizon)).tolist(),
         np.flatnonzero((month >= v) & (month < v + 4)).tolist())
        for v in (22, 26)
    ]  # fmt: skip
    for given in ((panel,), (rows,), (rows.to_pandas(),), (np.zeros(len(rows)), None, month)):
        assert [(a.tolist(), b.tolist()) for a, b in folds.split(*given)] == expected


def test_the_splitter_serves_scikit_learn():
    rows = FRAME.drop_nulls()
    x, y = rows.select("mom", "value").to_numpy(), rows["ret"].to_numpy()
    scores = cross_val_score(Ridge(), x, y, groups=rows["date"], cv=pg.WalkForward(3, 10, 4))
    assert np.isfinite(scores).tolist() == [True] * 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pg.WalkForward(0, 10, 4), "count"),
        (lambda: pg.WalkForward(9, 10, 4).folds(PANEL), "4 of the 9 folds fit"),
        (lambda: next(pg.WalkForward(1, 3, 1).split(np.zeros(9))), "dates as `groups`"),
        (lambda: next(pg.WalkForward(1, 3, 1, 0, "date", 3).split(FRAME)), "Use at least 2"),
        (lambda: pg.backtest(PANEL, score="mom", date="date"), "knows its date already"),
        (lambda: pg.Panel(pl.concat([FRAME, FRAME]), **NAMES), "the same firm twice"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(make, message):
    with pytest.raises(pg.InputError, match=message):
        make()


@pytest.mark.parametrize(("days", "frequency"), [(1, "daily"), (7, "weekly"), (91, "quarterly")])
def test_the_spacing_of_many_rows_goes_by_each_firms_own_dates(days, frequency):
    period, firm = np.indices((100, 5_000)).reshape(2, -1)
    dates = pl.Series(period * days + firm % days).cast(pl.Date)
    assert spacing(dates, pl.Series(firm).cast(pl.String)) == frequency
