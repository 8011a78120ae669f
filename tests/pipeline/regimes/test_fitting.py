from datetime import date

import numpy as np
import polars as pl
import pytest
from arch.data import sp500
from polars.testing import assert_frame_equal
from support.regimes import blank, fold, market_from, rewritten_after, switching_market

from panelgrove.errors import InputError
from panelgrove.regimes import FIT_TABLES, RegimeModel, as_of, fit_fold_regimes, market_features
from panelgrove.study.regimes import RegimeSettings

MARKET, FOLD, when = switching_market(), fold(), pl.col("timestamp")


def fit(market=MARKET, window=FOLD, **settings):
    chosen = RegimeSettings(**settings)
    return fit_fold_regimes(market_features(market, chosen), window, chosen)


def decisions(*times):
    return pl.DataFrame({"timestamp": times, "decision_time": times})


@pytest.mark.parametrize(
    "settings",
    [{}, {"inputs": ["returns"]}, {"n_states": 3}, {"n_states": 3, "inputs": ["returns"]}],
)
def test_tables_describe_a_model_of_the_training_days(settings):
    tables, chosen = fit(**settings), RegimeSettings(**settings)
    assert tuple(tables) == FIT_TABLES
    assert all(set(table["fold"]) == {FOLD.fold} for table in tables.values())
    days = market_features(MARKET).filter(when.is_between(FOLD.fit_from, FOLD.score_to))
    training = days.filter(when <= FOLD.fit_to).select(chosen.inputs)
    expected = RegimeModel(chosen.n_states).fit(training).filter(days.select(chosen.inputs))
    stored = RegimeModel.from_json(tables["regime_models"]["definition"].item())
    np.testing.assert_array_equal(stored.filter(days.select(chosen.inputs)), expected)

    probabilities = tables["regime_probabilities"]
    np.testing.assert_array_equal(probabilities["p_volatile"], expected[:, -1])
    np.testing.assert_array_equal(probabilities["state"], expected.argmax(axis=1))
    parts = probabilities["part"].rle().struct.unnest().rows()
    assert parts == [(training.height, "train"), (22, "gap"), (260, "validation")]
    diagnostics = tables["regime_diagnostics"]
    seen = diagnostics.select("fit_first_day", "fit_last_day", "fit_days", "regimes_found").row(0)
    assert seen == (FOLD.fit_from, FOLD.fit_to, training.height, True)
    assert tables["regime_states"]["volatility"].is_sorted()
    assert tables["regime_states"]["occupancy"].sum() == pytest.approx(1)


def test_states_recover_the_planted_volatility_and_duration():
    states = fit(inputs=["returns"])["regime_states"]
    np.testing.assert_allclose(states["volatility"], np.array([0.6, 1.8]) * 252**0.5, rtol=0.1)
    assert states["duration"].is_between(60, 240).all()


@pytest.mark.parametrize("cut", [FOLD.fit_to, date(2004, 6, 30)])
def test_later_days_change_neither_the_model_nor_earlier_probabilities(cut):
    before, after = fit(), fit(rewritten_after(MARKET, cut))
    assert_frame_equal(before["regime_models"], after["regime_models"])
    early = [tables["regime_probabilities"].filter(when <= cut) for tables in (before, after)]
    assert_frame_equal(*early, check_exact=True)
    assert not before["regime_probabilities"].equals(after["regime_probabilities"])


def test_a_blank_close_gets_a_predicted_probability():
    tables = fit(blank(MARKET, when == date(2002, 5, 15), "close"))
    before, during = tables["regime_probabilities"].filter(when <= date(2002, 5, 15))["p_volatile"][
        -2:
    ]
    moves = RegimeModel.from_json(tables["regime_models"]["definition"][0]).parameters_.transitions
    assert during == pytest.approx(np.array([1 - before, before]) @ moves[:, 1])
    assert (
        tables["regime_diagnostics"]["fit_days"][0]
        == fit()["regime_diagnostics"]["fit_days"][0] - 1
    )


def test_a_first_decision_on_a_sunday_reads_fridays_probability():
    sunday = date(2000, 4, 30)
    tables = fit(window=fold(fit_from=sunday))
    assert as_of(tables["regime_probabilities"], decisions(sunday))["observed"][0] == date(
        2000, 4, 28
    )
    assert tables["regime_diagnostics"]["fit_first_day"][0] == date(2000, 5, 1)


def test_a_market_that_starts_late_is_fitted_on_what_there_is():
    late = MARKET.filter(when >= date(2001, 1, 1))
    tables = fit(late)
    assert tables["regime_diagnostics"]["fit_first_day"][0] == late["timestamp"][21]
    joined = as_of(tables["regime_probabilities"], decisions(FOLD.fit_from, FOLD.fit_to))
    assert joined["p_volatile"].is_null().to_list() == [True, False]


def test_noise_is_called_noise():
    noise = market_from(np.random.default_rng(0).normal(0, 0.01, 1500))
    found, note = fit(noise)["regime_diagnostics"].select("regimes_found", "note").row(0)
    assert not found
    assert note.startswith("No regimes found")


def test_tables_keep_their_schema_when_every_restart_fails():
    returns = np.random.default_rng(0).normal(0, 1e-4, 1500)
    returns[500] = 1
    tables, usual = fit(market_from(returns), inputs=["returns"]), fit()
    assert "every restart failed" in tables["regime_diagnostics"]["note"][0]
    assert tables["regime_states"]["occupancy"].to_list() == [1, 0]
    assert all(tables[name].schema == usual[name].schema for name in FIT_TABLES)


def test_october_2008_is_volatile_and_2006_is_calm():
    market = sp500.load().rename(columns={"Close": "close"}).rename_axis("timestamp")
    features = pl.from_pandas(market_features(market)).cast({"timestamp": pl.Date})
    window = fold(date(1999, 6, 30), date(2007, 12, 31))
    days = fit_fold_regimes(features, window, RegimeSettings())["regime_probabilities"]
    assert days.filter(when.dt.strftime("%Y-%m") == "2008-10")["p_volatile"].min() > 0.99
    assert days.filter(when.dt.year() == 2006)["state"].mean() < 0.2


@pytest.mark.parametrize(
    ("market", "message"),
    [
        (MARKET.filter(when < date(2004, 6, 1)), "ends early, on 2004-05-31"),
        (blank(MARKET, when >= date(2004, 6, 1), "close"), "ends early, on 2004-05-31"),
        (MARKET.filter(when < date(2000, 3, 1)), "ends early"),
        (
            MARKET.filter(~when.is_between(date(2002, 5, 3), date(2002, 5, 22))),
            "hole after 2002-05-02",
        ),
        (MARKET.filter(when > date(2003, 10, 1)), "Fold 3 .* too short"),
        (MARKET.filter(when > date(2005, 6, 1)), "has 0 usable days"),
        (MARKET.with_columns(close=5.0), "Fold 3 .* constant"),
    ],
)
def test_unusable_markets_are_refused(market, message):
    with pytest.raises(InputError, match=message):
        fit(market)
