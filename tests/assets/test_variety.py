"""Whole studies in each timing and frequency, and with the less usual settings."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from panelgrove.errors import InputError
from panelgrove.models import load_fitted_model
from panelgrove.regimes import RegimeModel

KEYS = ["timestamp", "symbol"]
NEXT_MONTH = pl.col("timestamp").dt.offset_by("1mo").dt.month_end()


def in_timing(project, timing):
    """The same features and returns, dated as `timing` dates them."""
    rows = pl.read_parquet(project.panel_file)
    earned = rows.select(NEXT_MONTH, "symbol", "next_return")
    if timing == "features_lagged":
        project.edit_panel(lambda panel: panel.with_columns(NEXT_MONTH))
        return project.configure(label={"timing": timing})
    if timing == "price":
        listed = rows.group_by("symbol").agg(pl.min("timestamp"), next_return=0.0)
        growth = (1 + pl.col("next_return")).cum_prod().over("symbol")
        earned = (
            pl.concat([listed.select(earned.columns), earned])
            .sort(KEYS)
            .with_columns(next_return=growth)
        )
    earned.write_parquet(project.study_file.with_name("labels.parquet"))
    project.edit_panel(lambda panel: panel.drop("next_return"))
    return project.configure(label={"timing": timing, "path": "labels.parquet"})


@pytest.mark.parametrize("timing", ["same_period", "price", "features_lagged"])
def test_every_timing_gives_the_same_ic_and_predictions(unrun, timing):
    # Rounded returns have ties, which a round trip through prices must not break.
    unrun.edit_panel(lambda panel: panel.with_columns(pl.col("next_return").round(3)))
    unrun.build("panel_trees")
    forward = unrun.tables()
    in_timing(unrun, timing)
    unrun.build("panel_trees")
    for name in ("ic_timeseries", "predictions"):
        expected = forward[name]
        if timing == "features_lagged":
            expected = expected.with_columns(NEXT_MONTH)
        assert_frame_equal(unrun.table(name), expected, rel_tol=0, abs_tol=1e-12)


@pytest.mark.parametrize(
    ("frequency", "step", "horizon", "train"),
    [("daily", "1d", 5, 160), ("weekly", "1w", 2, 60), ("quarterly", "3mo", 1, 22)],
)
def test_every_frequency_finds_a_planted_signal(unrun, frequency, step, horizon, train):
    dates = pl.date_range(date(2014, 1, 31), date(2023, 12, 29), step, eager=True)
    dates = dates.filter(dates.dt.is_business_day() | (frequency != "daily")).tail(train + 130)
    rng, firms = np.random.default_rng(0), 80
    signal, noise, shock = rng.standard_normal((3, len(dates), firms))
    returns = 0.02 * (shock + 0.15 * np.roll(signal, 1, axis=0))
    pl.DataFrame(
        {
            "timestamp": dates.gather(np.repeat(np.arange(len(dates)), firms)),
            "symbol": np.tile(np.arange(firms), len(dates)),
            "signal": signal.ravel(),
            "noise": noise.ravel(),
            "ret": returns.ravel(),
        }
    ).write_parquet(unrun.panel_file)
    validation = 4 if frequency == "quarterly" else 30
    unrun.configure(
        panel={"frequency": frequency, "size": None, "group": None},
        label={"column": "ret", "timing": "same_period", "horizon": horizon},
        folds={"count": 2, "train": train, "validation": validation},
        holdout={"last": validation},
    )
    unrun.run()
    assert unrun.table("triage_ledger").filter("confirmed")["feature"].to_list() == ["signal"]
    assert unrun.table("model_scores")["n_periods"].to_list() == [2 * validation] * 3
    assert unrun.invoke("audit").exit_code == 0
    assert unrun.invoke("holdout", "--reason", "test").exit_code == 0


def test_classes_constructed_features_and_every_model(unrun):
    unrun.configure(
        label={"variant": "two_class"},
        constructed={
            "composites": {"blend": {"momentum": 1, "accruals": -1}},
            "interactions": {"small_reversal": ["market_cap", "reversal"]},
        },
        folds={"count": 2},
        models=["ridge", "tree", "forest", "boost"],
        regimes={"n_states": 3, "indicators": ["hurst_exponent"]},
        trees={
            "predictor": "logit",
            "criterion": "classification",
            "prune": "tuned",
            "forest": {"n_estimators": 3},
            "boost": {"n_estimators": 3},
        },
    )
    unrun.run()
    assert {"blend", "small_reversal"} <= set(
        unrun.table("triage_ledger").filter("confirmed")["feature"]
    )
    assert unrun.table("model_scores")["ic_mean"].min() > 0.03


def test_a_panel_without_identifiers_leaves_out_what_needs_them(unrun):
    unrun.edit_panel(lambda panel: panel.drop("symbol"))
    unrun.configure(panel={"entity": None}, folds={"count": 1})
    unrun.run()
    trading = unrun.table("tradability").filter(feature="momentum").row(0, named=True)
    assert trading["turnover_top"] is None and "panel.entity" in trading["unavailable"]


def test_a_study_whose_only_feature_leaks_says_so(unrun):
    unrun.edit_panel(lambda panel: panel.with_columns(momentum=pl.col("next_return")))
    unrun.configure(panel={"features": ["momentum"]})
    with pytest.raises(InputError, match=r"'momentum'.*panel\.exclude"):
        unrun.build("labeled_panel")
    unrun.configure(label={"max_feature_correlation": 1})
    result = unrun.invoke("run")
    assert result.exit_code == 2
    assert "label.timing" in result.output and "--select triage_ledger" in result.output
    assert "suspected leak" in unrun.run("--select", "triage_ledger").output


def test_stored_models_reproduce_the_published_predictions(finished):
    (definition,) = finished.table("fitted_models").filter(fold=2, model="tree")["definition"]
    days = finished.table("regime_probabilities").filter(fold=2)
    expected = finished.table("predictions").filter(fold=2, model="tree")
    rows = expected.select(KEYS).join(pl.read_parquet(finished.panel_file), on=KEYS).sort(KEYS)
    rows = rows.join_asof(days.select("timestamp", "p_volatile"), on="timestamp")
    np.testing.assert_allclose(load_fitted_model(definition).predict(rows), expected["prediction"])

    model = RegimeModel.from_json(finished.table("regime_models")["definition"][2])
    inputs = finished.table("market_features").join(days, on="timestamp").sort("timestamp")
    filtered = model.filter(inputs.select("returns", "volatility").to_numpy())
    np.testing.assert_allclose(filtered[:, -1], days["p_volatile"])
