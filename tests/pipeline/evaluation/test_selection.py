"""Tests that allow for a choice among groups or models, and for what firms carry through time."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import panelgrove as pg
from panelgrove.evaluation import ic_test, mean_test
from panelgrove.evaluation.firm_history import firm_history
from panelgrove.models.paired import ic_change
from panelgrove.models.scoring import score_models
from panelgrove.numerics.inference import MeanTest
from panelgrove.portfolio.performance import adjusted_for_models
from panelgrove.study.triage import TriageSettings

KEYS = {"date": "timestamp", "entity": "symbol", "label": "label"}
FIRMS, MONTHS = 120, 48
DATES = pl.date_range(date(2010, 1, 1), date(2013, 12, 1), "1mo", eager=True).dt.month_end()


def lasting_returns(rng):
    """Firms differ in their mean returns, and nothing else predicts."""
    month, firm = np.indices((MONTHS, FIRMS)).reshape(2, -1)
    label = 0.05 * rng.normal(size=FIRMS)[firm] + 0.1 * rng.normal(size=len(firm))
    keys = {"timestamp": DATES.gather(month), "symbol": firm.astype(str)}
    return pl.DataFrame(keys | {"firm": firm, "label": label})


def fixed(rng):
    return pl.Series(np.tile(rng.normal(size=FIRMS), MONTHS))


def test_a_features_groups_are_adjusted_together():
    rng = np.random.default_rng(0)
    frame = lasting_returns(rng).with_columns(
        a=fixed(rng), b=fixed(rng), size=fixed(rng).exp(), sector=pl.col("firm") % 3
    )
    panel = pg.Panel(frame, features=["a", "b"], size="size", group="sector", **KEYS)
    for own in pg.triage(panel).ic_by_group.partition_by("feature"):
        assert len(own) == 8
        np.testing.assert_allclose(own["p_holm"], multipletests(own["p_value"], method="holm")[1])


def test_intervals_are_bonferronis_and_agree_with_holm():
    tests = [MeanTest(99, t, se=1.0, degrees_of_freedom=20) for t in (4, 2.65, -2.5, 0.3)]
    rows = adjusted_for_models(
        [{"annual_test": test, "p_value": test.p_value, "confidence": 0.95} for test in tests]
    )
    half = stats.t.ppf(1 - 0.025 / 4, 20)
    assert [row["p_holm"] < 0.05 for row in rows] == [True, True, True, False]
    found = [(row["annual_low"], row["annual_high"]) for row in rows]
    expected = [(4 - half, 4 + half), (0, 2.65 + half), (-2.5 - half, 0), (0.3 - half, 0.3 + half)]
    np.testing.assert_allclose(found, expected)


def test_a_gap_in_ic_between_two_universes_is_seldom_false():
    rng, by_date, by_firm = np.random.default_rng(0), [], []
    for _ in range(30):
        rows = lasting_returns(rng)
        first, second = (rows.with_columns(prediction=fixed(rng)) for _ in range(2))
        second = second.filter(pl.col("firm") >= 6)
        ic = pl.corr("prediction", "label", method="spearman")
        one, other = (
            each.group_by("timestamp", maintain_order=True).agg(ic)["prediction"]
            for each in (first, second)
        )
        test = ic_change(first, second, 1)
        assert test.mean == pytest.approx((other - one).mean(), abs=1e-6)
        by_date.append(mean_test(other - one).p_value < 0.05)
        by_firm.append(test.p_value < 0.05)
    assert sum(by_firm) <= 4 < 10 <= sum(by_date)
    same = first.with_columns(other=fixed(rng))
    expected = ic_test(same, "other", against="prediction", **KEYS)
    assert ic_change(first, same.with_columns(prediction="other"), 1).t == pytest.approx(expected.t)


def test_a_model_that_only_tells_firms_apart_does_not_predict():
    rng = np.random.default_rng(0)
    signal = pl.Series(rng.normal(size=FIRMS * MONTHS))
    rows = lasting_returns(rng).with_columns(label=pl.col("label") + 0.02 * signal)
    panel = pg.Panel(rows, features=(), **KEYS)
    (fold,) = pg.WalkForward(1, 24, 22).folds(panel)
    training = rows["timestamp"].is_between(fold.train_start, fold.train_end).to_numpy()
    placebos = np.column_stack([fixed(rng) for _ in range(30)])
    slopes = np.linalg.lstsq(placebos[training], rows["label"].to_numpy()[training])[0]
    predictions = pl.concat(
        rows.with_columns(prediction=own, model=pl.lit(name), fold=pl.lit(fold.fold, pl.Int64))
        for name, own in {"placebos": placebos @ slopes, "signal": signal}.items()
    ).filter(pl.col("timestamp") >= fold.val_start)
    arguments = predictions, panel.spec, "signal", TriageSettings()
    assert (score_models(*arguments)["model_scores"]["p_holm"] < 0.01).all()
    found = score_models(*arguments, history=firm_history(rows, [fold]))["model_scores"]
    assert (found["p_holm"] < 0.05).to_list() == [False, True]
    assert found["ic_net_of_history"][1] == pytest.approx(found["ic_mean"][1], abs=0.01)
