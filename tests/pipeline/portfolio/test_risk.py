"""The risk model, on returns whose covariance is known."""

import numpy as np
import polars as pl
import pytest

import panelgrove as pg
from panelgrove.portfolio.risk import MOST_FEATURES, RiskModel, distinct_features

FIRMS, DAYS = 120, 1100
RNG = np.random.default_rng(0)
BETA, SIGMA = RNG.uniform(0.5, 1.5, FIRMS), RNG.uniform(0.01, 0.03, FIRMS)
STYLE, INDUSTRY = RNG.permutation(np.linspace(-1.7, 1.7, FIRMS)), np.arange(FIRMS) % 2 * 2 - 1.0
LOADINGS = np.column_stack([0.01 * BETA, 0.003 * STYLE, 0.005 * INDUSTRY])
MONTHLY = 21 * (LOADINGS @ LOADINGS.T + np.diag(SIGMA**2))
RETURNS = RNG.normal(size=(DAYS, 3)) @ LOADINGS.T + SIGMA * RNG.normal(size=(DAYS, FIRMS))
DAILY = pl.DataFrame(
    {
        "timestamp": np.repeat(np.busday_offset("2015-01-01", np.arange(DAYS)), FIRMS),
        "symbol": np.tile([f"{firm:03d}" for firm in range(FIRMS)], DAYS),
        "value": RETURNS.ravel(),
        "style": np.tile(STYLE, DAYS),
        "vol_12m": np.tile(np.sqrt(MONTHLY.diagonal() / 21), DAYS),
    }
)


def panel_of(daily):
    months = daily.group_by(pl.col("timestamp").dt.month_end(), "symbol")
    frame = months.agg(pl.sum("value"), pl.first("style", "vol_12m"))
    names = {"date": "timestamp", "entity": "symbol", "label": "value", "features": "style"}
    return pg.Panel(frame, timing="same_period", **names)


PANEL = panel_of(DAILY)


def ratio(risk, weights):
    return risk.volatility(weights) / np.sqrt(weights @ MONTHLY @ weights)


@pytest.mark.parametrize("daily", [None, DAILY], ids=["from the panel", "from daily returns"])
def test_the_market_a_style_and_one_firm_get_their_true_risk(daily):
    risk = RiskModel().forecasts(PANEL, daily)(PANEL.dates[-2])
    for weights in (np.ones(FIRMS), STYLE, np.eye(FIRMS)[SIGMA.argmax()]):
        assert ratio(risk, weights) == pytest.approx(1, abs=0.25)
    assert risk.beta.mean() == pytest.approx(1)


def test_daily_returns_find_an_industry_and_betas_that_no_column_names():
    alone, better = (RiskModel().forecasts(PANEL, d)(PANEL.dates[-2]) for d in (None, DAILY))
    assert ratio(alone, INDUSTRY) < 0.6
    assert ratio(better, INDUSTRY) == pytest.approx(1, abs=0.2)
    assert np.corrcoef(better.beta, BETA)[0, 1] > 0.7


def test_a_forecast_reads_nothing_after_its_decision_and_needs_no_history():
    day = PANEL.dates[30]
    changed = DAILY.with_columns(pl.col("value") * (1 + 2 * (pl.col("timestamp") > day)))
    for given in (lambda rows: None, lambda rows: rows):
        one, other = (RiskModel().forecasts(panel_of(d), given(d)) for d in (DAILY, changed))
        for found, expected in zip(one(day), other(day), strict=True):
            np.testing.assert_array_equal(found, expected)
        assert one(PANEL.dates[32]).specific.sum() < other(PANEL.dates[32]).specific.sum()
        assert 0.5 < ratio(one(PANEL.dates[0]), np.ones(FIRMS)) < 2


def test_of_many_features_the_copies_are_no_factors():
    rows = DAILY.head(FIRMS).with_columns(
        **{f"x{n}": RNG.normal(size=FIRMS) for n in range(MOST_FEATURES)}
    )
    rows = rows.with_columns(pl.col("^x[0-4]$").name.suffix("_copy"))
    panel = pg.Panel(rows, date="timestamp", entity="symbol", label="value", features="x*")
    assert len({name.removesuffix("_copy") for name in distinct_features(panel)}) == MOST_FEATURES
