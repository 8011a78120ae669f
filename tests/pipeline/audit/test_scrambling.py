from datetime import date

import numpy as np
import polars as pl
import pytest
from support.data import KEYS, month, random_panel, read_panel, timeline_of

from panelgrove.audit.scrambling import write_scrambled
from panelgrove.inputs import read_label, read_market
from panelgrove.panel import checks

PANEL = random_panel(firms=40, months=30)
SEAL = {"start": date(2022, 1, 1)}
CUT = month(14)


def assert_only_later_values_differ(before, after, later, columns):
    assert after.schema == before.schema
    assert after.drop(columns).equals(before.drop(columns))
    assert after.filter(~later).equals(before.filter(~later))
    for column in columns:
        old, new = before[column].filter(later), after[column].filter(later)
        assert not (old == new).any()
        assert new.count() > len(new) / 2


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("timing", ["forward", "same_period", "price", "features_lagged"])
def test_what_is_known_at_the_cut_stays_and_the_rest_changes(
    study_of, saved, tmp_path, timing, horizon, separate
):
    panel = PANEL.with_columns(pl.col("ret").exp()) if timing == "price" else PANEL
    label = {"timing": timing, "horizon": horizon}
    if separate:
        label["path"] = saved(panel.select("date", "firm", "ret").write_csv(), "label.csv")
    roles = {"size": "me", "group": "sector", "features": ["mom", "value", "me"]}
    study = study_of(panel, panel=roles, label=label, holdout=SEAL)
    copy = write_scrambled(study, CUT, tmp_path / "copy", seed=0)

    before, after = read_panel(study), read_panel(copy)
    last_known_row = month(14 + horizon) if timing == "features_lagged" else CUT
    later = before["timestamp"] > last_known_row
    assert_only_later_values_differ(before, after, later, before.columns[3:])
    assert (before["feature:mom"].is_null() != after["feature:mom"].is_null()).any()

    before, after = (read_label(s).sort(KEYS) for s in (study, copy))
    later = before["timestamp"] > (month(14 - horizon) if timing == "forward" else CUT)
    assert_only_later_values_differ(before, after, later, ["value"])
    assert (before["value"].is_null() != after["value"].is_null()).any()
    assert checks.plausible_returns(after, copy) is None

    before, after = timeline_of(study), timeline_of(copy)
    assert after.calendar.equals(before.calendar)
    known = before.rows["known_time"] <= CUT
    assert after.rows.filter(known).equals(before.rows.filter(known))
    # A label stays the same only if its firm's returns had ended by the cut.
    assert (after.rows["label"] == before.rows["label"]).filter(~known).mean() < 0.05


def test_a_panel_without_firms_keeps_its_earlier_symbols(study_of, tmp_path):
    study = study_of(PANEL.drop("firm"), panel={"entity": None})
    copy = write_scrambled(study, CUT, tmp_path / "copy", seed=0)
    before, after = read_panel(study), read_panel(copy)
    assert_only_later_values_differ(before, after, before["timestamp"] > CUT, before.columns[3:])
    before, after = timeline_of(study).rows, timeline_of(copy).rows
    assert_only_later_values_differ(before, after, before["known_time"] > CUT, ["label"])


def test_wide_percent_returns_are_not_scaled_twice(study_of, saved, tmp_path):
    wide = PANEL.with_columns(pl.col("ret") * 100).pivot("firm", index="date", values="ret")
    label = {"path": saved(wide, "wide.parquet"), "layout": "wide", "percent": True}
    study = study_of(PANEL, label=label)
    before, after = (timeline_of(s).rows for s in (study, write_scrambled(study, CUT, tmp_path, 0)))
    assert_only_later_values_differ(before, after, before["known_time"] > CUT, ["label"])


def test_the_market_changes_after_the_cut_and_a_seed_repeats(study_of, saved, tmp_path):
    days = pl.date_range(month(10), month(20), eager=True)
    close = 100 + np.random.default_rng(0).random(len(days))
    market = pl.select(day=days, c=pl.Series(close)).with_columns(
        vix=20.0, h=pl.col("c") + 1, l=pl.col("c") - 1, v=5.0
    )
    names = {"close": "c", "volatility_index": "vix", "high": "h", "low": "l", "volume": "v"}
    study = study_of(PANEL, market={"path": saved(market, "m.parquet"), "date": "day"} | names)
    after, again = (read_market(write_scrambled(study, CUT, tmp_path / to, 1)) for to in "ab")
    assert_only_later_values_differ(read_market(study), after, days > CUT, list(names))
    assert after["volatility_index"].has_nulls()
    assert (after["low"] <= after["close"]).all() and (after["close"] <= after["high"]).all()
    assert again.equals(after)
