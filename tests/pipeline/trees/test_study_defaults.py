"""The regressors and the penalty that a study gives its trees."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.trees import FEATURES, make_panel

from panelgrove import trees
from panelgrove.study.trees import TreeSettings


@pytest.mark.parametrize(
    ("settings", "proceeding", "expected"),
    [
        ({}, 0, range(11, 19)),
        ({}, 3, [0, 1, 2, *range(14, 19)]),
        ({}, 10, range(10)),
        ({}, 15, range(3, 15)),
        ({"max_regressors": 2}, 3, [1, 2]),
        ({"regressors": "proceed"}, 15, range(15)),
        ({"regressors": "proceed"}, 0, range(19)),
        ({"regressors": "all"}, 3, range(19)),
    ],
)
def test_regressors_follow_the_ledgers_decisions_and_then_its_t(settings, proceeding, expected):
    ledger = pl.DataFrame(
        {
            "feature": [f"x{number:02d}" for number in range(20)],
            "decision": ["PROCEED"] * proceeding + ["REVISE"] * (19 - proceeding) + ["STOP"],
            "hac_t": [np.nan, *((-1.0) ** number * number for number in range(1, 20))],
        }
    )
    chosen = TreeSettings(**settings).choose_regressors(ledger.reverse())
    assert chosen == [f"x{number:02d}" for number in expected]


def test_the_default_penalty_shrinks_as_much_at_any_size_and_scale():
    X, y = make_panel(dates=2, slope=4)
    x = X[FEATURES].to_numpy()
    expected = make_pipeline(StandardScaler(), Ridge(0.05 * len(y))).fit(x, y).predict(x)
    for copies, scale in ((1, 1), (50, 1), (1, 1000)):
        ridge = trees.RidgeRegressor(TreeSettings().alpha)
        ridge.fit(np.tile(x * scale, (copies, 1)), np.tile(y, copies))
        np.testing.assert_allclose(ridge.predict(x * scale), expected)
