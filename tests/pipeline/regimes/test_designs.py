from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import ensemble, linear_model, metrics, model_selection, neighbors
from sklearn.preprocessing import StandardScaler
from support.regimes import blank, fold, rewritten_after, switching_market

from panelgrove import regimes
from panelgrove.errors import InputError
from panelgrove.study.regimes import RegimeSettings

MARKET, FOLD, when = switching_market(), fold(gap=0), pl.col("timestamp")
BASE = ["returns", "volatility", "momentum_short", "momentum_long", "index_deviation"]
SPLITTER = model_selection.TimeSeriesSplit(3, gap=5)


def compare(market=MARKET, window=FOLD, states=None, tree_indicators=(), **settings):
    """The fold's design tables, and its days with their features and states."""
    chosen = RegimeSettings(**settings)
    features = regimes.market_features(market, chosen, tree_indicators)
    probabilities = regimes.fit_fold_regimes(features, window, chosen)["regime_probabilities"]
    if states is not None:
        probabilities = probabilities.with_columns(state=states.cast(pl.Int64))
    tables = regimes.compare_fold_designs(features, probabilities, window, chosen)
    return tables, probabilities.join(features, on="timestamp", maintain_order="left")


def ridge_oracle(days, columns, learns=True):
    """With no gap, the last five training days have a target that reaches into validation."""
    train, test = days.filter(part="train").head(-5), days.filter(part="validation")
    scaler, train = StandardScaler().fit(train[columns].to_numpy()), train.filter(learns)
    model = linear_model.Ridge().fit(scaler.transform(train[columns].to_numpy()), train["target"])
    return model.predict(scaler.transform(test[columns].to_numpy()))


def forecast(tables, design):
    return (
        tables["regime_forecasts"].filter(estimator="ridge", design=design)["forecast"].to_numpy()
    )


@pytest.fixture(scope="module")
def usual():
    return compare()


def test_each_design_matches_scikit_learn(usual):
    tables, days = usual
    experts = [ridge_oracle(days, BASE, pl.col("state") == state) for state in (0, 1)]
    expected = {
        "baseline": ridge_oracle(days, BASE),
        "regime_as_feature": ridge_oracle(days, [*BASE, "p_volatile"]),
        "mixture_of_experts": np.choose(days.filter(part="validation")["state"], experts),
    }
    assert tuple(tables) == regimes.DESIGN_TABLES
    for design, values in expected.items():
        np.testing.assert_allclose(forecast(tables, design), values, atol=1e-10)
    assert tables["regime_designs"]["experts"].to_list() == [1, 1, 2] * 2


@pytest.mark.parametrize(("table", "rows"), [("regime_designs", 6), ("regime_errors", 12)])
def test_errors_match_scikit_learn(table, rows):
    tables, _ = compare(window=fold(fit_to=date(2002, 12, 31), validation=700))
    assert tables[table].height == rows
    for row in tables[table].rows(named=True):
        keys = {key: row[key] for key in ("estimator", "design", "state") if key in row}
        target, predicted = tables["regime_forecasts"].filter(**keys)["target", "forecast"]
        assert row["rmse"] == pytest.approx(metrics.root_mean_squared_error(target, predicted))
        assert row["r2"] == pytest.approx(metrics.r2_score(target, predicted))
        assert (row["days"], row["target_std"]) == (len(target), pytest.approx(target.std(ddof=0)))


def test_boosting_errs_about_as_much_as_exact_boosting_with_the_same_leaves():
    exact = {"exact": ensemble.GradientBoostingRegressor(min_samples_leaf=20, random_state=0)}
    splits = [(np.arange(500), np.arange(500, 800))]
    expected = regimes.compare_designs(MARKET, splits, estimators=exact).designs
    found = regimes.compare_designs(MARKET, splits).designs.filter(estimator="gradient_boosting")
    np.testing.assert_allclose(found["rmse"], expected["rmse"], rtol=0.02)


def test_importances_are_shares_of_the_designs_own_features(usual):
    for (_, design), shares in usual[0]["regime_importances"].group_by("estimator", "design"):
        assert shares["feature"].to_list() == BASE + ["p_volatile"] * (
            design == "regime_as_feature"
        )
        assert shares["importance"].sum() == pytest.approx(1)


@pytest.mark.parametrize("cut", [FOLD.fit_to, date(2004, 6, 30)])
def test_later_days_change_no_fit_and_no_earlier_forecast(usual, cut):
    before, after = usual[0], compare(rewritten_after(MARKET, cut))[0]
    assert_frame_equal(before["regime_importances"], after["regime_importances"], check_exact=True)
    early = [
        t["regime_forecasts"].filter(when <= cut).drop("target", "target_end")
        for t in (before, after)
    ]
    assert_frame_equal(*early, check_exact=True)


def test_a_gap_keeps_the_last_training_days(usual):
    with_gap = compare(window=fold(gap=30))[0]["regime_designs"]["train_days"][0]
    assert with_gap == usual[0]["regime_designs"]["train_days"][0] + 5


@pytest.mark.parametrize(("thin_days", "experts"), [(19, 1), (20, 2)])
def test_a_thin_state_falls_back_on_the_other_expert(thin_days, experts):
    tables, days = compare(states=(pl.int_range(pl.len()) < thin_days) | (when >= FOLD.score_from))
    expected = ridge_oracle(days, BASE, pl.col("state") == experts - 1)
    np.testing.assert_allclose(forecast(tables, "mixture_of_experts"), expected, atol=1e-10)
    assert tables["regime_designs"]["experts"].max() == experts
    assert set(tables["regime_errors"].filter(state=0).select("days", "rmse").rows()) == {(0, None)}


def test_among_three_states_the_nearest_expert_serves():
    states = pl.when(when >= FOLD.score_from).then(2).otherwise(when.dt.year() % 2)
    tables, days = compare(states=states, n_states=3)
    expected = ridge_oracle(days, BASE, pl.col("state") == 1)
    np.testing.assert_allclose(forecast(tables, "mixture_of_experts"), expected, atol=1e-10)


def test_with_no_expert_the_mixture_is_the_baseline():
    tables, _ = compare(min_expert_days=5000)
    np.testing.assert_array_equal(
        forecast(tables, "mixture_of_experts"), forecast(tables, "baseline")
    )


def test_a_volatility_index_that_is_absent_or_starts_late_is_left_out():
    absent, days = compare(MARKET.drop("volatility_index"))
    late, _ = compare(blank(MARKET, when.dt.year() < 2003, "volatility_index"))
    np.testing.assert_allclose(forecast(absent, "baseline"), ridge_oracle(days, BASE[:-1]))
    assert_frame_equal(absent["regime_designs"], late["regime_designs"])


def test_only_the_regime_sections_indicators_join_the_designs():
    tables, _ = compare(indicators=["choppiness"], tree_indicators=["realized_volatility"])
    assert set(tables["regime_importances"]["feature"]) == {*BASE, "choppiness", "p_volatile"}


def test_a_validation_window_with_nothing_to_score_gives_nulls(usual):
    tables, _ = compare(blank(MARKET, when >= FOLD.score_from, "volatility_index"))
    assert tables["regime_designs"]["rmse"].count() == 0
    assert all(table.schema == usual[0][name].schema for name, table in tables.items())
    assert regimes.summarize_designs(tables["regime_designs"])["folds"].to_list() == [0] * 6


def test_a_fold_with_no_complete_training_day_is_refused():
    with pytest.raises(InputError, match="Fold 3 has 0 training days"):
        compare(window=fold(fit_from=date(2003, 6, 2), gap=0), target_days=200)


def test_summary_pairs_each_fold_with_its_own_baseline():
    designs = pl.DataFrame(
        {
            "fold": [0, 1, 2, 2, 1, 0],
            "estimator": "ridge",
            "design": ["regime_as_feature"] * 3 + ["baseline"] * 3,
            "rmse": [0.9, 2.4, 2.7, 3.0, 2.0, 1.0],
            "r2": [0.1, 0.2, 0.6, 0.0, 0.0, 0.0],
        }
    )
    baseline, feature = regimes.summarize_designs(designs).drop("estimator", "design").rows()
    assert baseline == pytest.approx((3, 2, 1, 3, 0, 0, 0, 0))
    assert feature == pytest.approx((3, 2, 0.93**0.5, 2.7, 0.3, 0, 0.13**0.5, 2))
    by_fold = regimes.design_differences(designs)
    assert by_fold["fold", "baseline_rmse"].rows() == [(0, 1), (1, 2), (2, 3)]
    assert by_fold["difference"].to_list() == pytest.approx([-0.1, 0.4, -0.3])


def test_the_library_follows_the_splitter_on_any_number_of_threads():
    one = regimes.compare_designs(MARKET, SPLITTER, threads=1)
    many = regimes.compare_designs(MARKET.reverse(), SPLITTER, threads=3)
    assert_frame_equal(one.forecasts, many.forecasts, check_exact=True)
    assert_frame_equal(one.importances, many.importances, check_exact=True)
    days = one.features.drop_nulls()["timestamp"]
    for number, (train, test) in enumerate(SPLITTER.split(days)):
        row = one.designs.filter(fold=number).row(0, named=True)
        assert (row["train_days"], row["days"]) == (len(train), len(test))
        assert one.diagnostics["fit_last_day"][number] == days[int(train[-1])]
        assert one.models[number].n_days_ == len(train)


def test_the_library_takes_pandas_and_other_estimators():
    estimators = {
        "boosting": ensemble.GradientBoostingRegressor(random_state=0),
        "neighbours": neighbors.KNeighborsRegressor(),
    }
    splits = [(np.arange(500), np.arange(500, 800))]
    theirs = regimes.compare_designs(MARKET.to_pandas(), splits, estimators=estimators)
    days = theirs.features.dropna()
    train, test = days[:495], days[500:800]
    scaler = StandardScaler().fit(train[BASE])
    nearest = neighbors.KNeighborsRegressor().fit(scaler.transform(train[BASE]), train["target"])
    found = theirs.forecasts.query("estimator == 'neighbours' and design == 'baseline'")
    assert isinstance(theirs.summary, pd.DataFrame)
    np.testing.assert_allclose(found["forecast"], nearest.predict(scaler.transform(test[BASE])))
    assert set(theirs.importances["estimator"]) == {"boosting"}
    assert not hasattr(estimators["boosting"], "estimators_")


@pytest.mark.parametrize(
    ("market", "splitter", "message"),
    [
        (MARKET, model_selection.KFold(3), "look ahead"),
        (MARKET, model_selection.ShuffleSplit(random_state=0), "look ahead"),
        (MARKET, [], "no folds"),
        (MARKET.head(40), SPLITTER, "longer series"),
    ],
)
def test_the_library_refuses_what_it_cannot_walk_forward(market, splitter, message):
    with pytest.raises(InputError, match=message):
        regimes.compare_designs(market, splitter)
