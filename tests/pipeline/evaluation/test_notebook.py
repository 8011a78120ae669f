from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.evaluation import (
    FEATURES,
    as_panel,
    assert_same_tables,
    awkward_panel,
    by_feature,
    evaluate,
)

from panelgrove.errors import InputError
from panelgrove.evaluation import triage
from panelgrove.numerics.parallel import as_worker
from panelgrove.panel.histories import sample_firms
from panelgrove.simulation import simulate_market

PANEL = awkward_panel()
ROLES = {"size": "size", "group": "group"}


def simulated(**options):
    market = simulate_market(**options)
    return market.panel.rename({"next_return": "label"}), market.features


def test_planted_features_are_confirmed_and_threads_change_nothing():
    panel, features = simulated(firms=400, months=180)
    result = evaluate(panel, features, size="market_cap", group="sector")
    rows = by_feature(result.ledger)
    assert all(rows[name]["confirmed"] for name in ("book_to_price", "momentum", "accruals"))
    assert rows["book_to_price"]["cluster"] == rows["earnings_to_price"]["cluster"]
    assert rows["analyst_revisions"]["decision"] == "STOP"
    assert "where noise alone would give" in repr(result)
    with as_worker():
        serial = evaluate(panel, features, size="market_cap", group="sector")
    assert_same_tables(vars(serial), vars(result))


def test_noise_is_seldom_confirmed():
    markets = [simulated(firms=40, months=120, seed=seed, planted=False) for seed in range(30)]
    found = [evaluate(*market, tradable=False).ledger["confirmed"].any() for market in markets]
    assert sum(found) <= 6


def test_row_order_column_order_and_nan_change_nothing():
    other = PANEL.sample(fraction=1, shuffle=True, seed=0).select(PANEL.columns[::-1])
    other = other.with_columns(pl.col(pl.Float64).fill_null(np.nan))
    expected = vars(evaluate(PANEL, **ROLES))
    assert_same_tables(vars(evaluate(other, FEATURES[::-1], **ROLES)), expected)
    for table in expected.values():
        assert not any(column.is_nan().any() for column in table if column.dtype.is_float())


def test_the_order_in_which_features_are_selected_changes_nothing():
    panel = as_panel(PANEL, **ROLES)
    backwards = panel.select(panel.features[::-1])
    found, expected = (vars(triage(each, candidates="signal")) for each in (backwards, panel))
    assert_same_tables(found, expected)


def test_pandas_comes_back_as_pandas():
    result = evaluate(PANEL.to_pandas().set_index(["timestamp", "symbol"]), **ROLES)
    assert all(isinstance(table, pd.DataFrame) for table in vars(result).values())
    expected = evaluate(PANEL, **ROLES)
    pd.testing.assert_frame_equal(result.tradability, expected.tradability.to_pandas())
    assert repr(result) == repr(expected)


def test_a_panel_needs_no_further_argument_and_its_result_plots():
    options = ROLES | {"composites": {"blend": ["signal", "gappy"]}}
    panel = as_panel(PANEL, **options)
    result = triage(panel)
    assert_same_tables(vars(result), vars(evaluate(PANEL, **options)))
    assert result.coverage_profile["constructed"].to_list() == [1]
    assert "<table" in result._repr_html_()
    assert "negative" in result.plot().svg()
    assert result.plot("spreads", top=3).title != result.plot().title
    with pytest.raises(InputError, match="knows its horizon"):
        triage(panel, horizon=3)


def test_a_single_feature_represents_itself():
    row = evaluate(PANEL, "signal").ledger.row(0, named=True)
    assert (row["cluster"], row["cluster_representative"], row["confirmed"]) == (0, True, True)


def test_nothing_to_score():
    result = evaluate(PANEL.filter(period=0), ["sparse"], **ROLES)
    assert result.ledger["decision"].to_list() == ["STOP"]
    assert result.feature_shapes.is_empty()


def test_names_stay_text():
    names = ["^s.*$", "*", "<script>", "a|b", "timestamp_", "target", "feature", "x[1]", "é"]
    renamed = pl.DataFrame(
        {dict(zip(FEATURES, names, strict=True)).get(c.name, c.name): c for c in PANEL}
    )
    result = evaluate(renamed, names, families={"bracket": ["x[1]"]})
    found, expected = by_feature(result.ledger), by_feature(evaluate(PANEL).ledger)
    assert [found[n]["ic_mean"] for n in names] == [expected[n]["ic_mean"] for n in FEATURES]
    assert found["x[1]"]["family"] == "bracket"


@pytest.mark.parametrize(("horizon", "last"), [(1, date(2002, 11, 30)), (3, date(2002, 9, 30))])
def test_nothing_known_from_the_holdout_on_is_read(horizon, last):
    options = {"holdout_start": "2003-01-01", "horizon": horizon}
    result = evaluate(PANEL, **options)
    assert result.ic_timeseries["timestamp"].max() == last
    earlier = PANEL.filter(pl.col("timestamp") <= last)
    assert_same_tables(vars(result), vars(evaluate(earlier, horizon=horizon)))


def test_a_quick_run_keeps_firms_by_their_hash():
    chosen = PANEL.filter(pl.col("symbol").is_in(sample_firms(PANEL["symbol"], 60).implode()))
    assert chosen["symbol"].n_unique() == 60
    assert_same_tables(vars(evaluate(PANEL, sample_firms=60)), vars(evaluate(chosen)))


def test_the_decay_of_a_panels_first_dates_reads_no_later_return():
    panel = as_panel(PANEL)
    last = panel.dates[len(panel.dates) // 2]
    changed = PANEL.with_columns(
        label=pl.when(pl.col("timestamp") > last).then(-pl.col("label")).otherwise("label")
    )
    one, other = (triage(whole.between(last=last)).ic_decay for whole in (panel, as_panel(changed)))
    assert one["ic_mean"].count() and one.equals(other)


def test_daily_rows_are_annualised_by_trading_days():
    days = pl.date(2020, 1, 1).dt.add_business_days(pl.col("period"))
    result = evaluate(PANEL.with_columns(timestamp=days), frequency="daily")
    row = by_feature(result.tradability)["signal"]
    assert row["annual_spread"] == pytest.approx(252 * row["spread"])


DAILY = PANEL.with_columns(timestamp=pl.date(2020, 1, 1) + pl.duration(days="period"))


@pytest.mark.parametrize(
    ("panel", "options", "message"),
    [
        (pl.concat([PANEL, PANEL.head(1)]), {}, "same firm twice: see 2000-01-31 F00"),
        (DAILY, {}, "set frequency"),
        (DAILY, {"entity": None}, "several dates"),
        (PANEL.filter(pl.col("period") % 3 == 0), {}, "3 monthly periods apart"),
        (PANEL.with_columns(pl.col("tied") / 0), {}, "'tied' is infinite"),
        (PANEL.with_columns(pl.col("timestamp").cast(pl.String)), {}, "Convert it to dates"),
        (PANEL.head(0), {}, "no rows"),
        (PANEL, {"holdout_start": "1990-01-01"}, "No label is known"),
        (PANEL, {"settings": {"min_ob": 5}}, "Did you mean 'min_obs'"),
        (PANEL, {"windows": 0}, "windows: Input should be greater"),
        (PANEL, {"features": ()}, "no feature to evaluate"),
        (PANEL, {"frequency": "hourly"}, "frequency"),
    ],
)
def test_bad_input_is_refused(panel, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(panel, **options)
