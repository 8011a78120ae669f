"""Splits of the dates are tested apart from splits of the firms."""

import numpy as np
import polars as pl

from panelgrove import trees
from panelgrove.trees.search.max_t import search_p_values


def test_the_families_share_the_level_only_where_both_are_searched():
    best = np.array([np.arange(99.0), np.arange(99.0) / 10])
    both = search_p_values(np.array([96.5, 9.75]), np.array([0, 1]), best)
    np.testing.assert_allclose(both, [0.03 / 0.75, 0.02 / 0.25])
    best[1] = -np.inf
    np.testing.assert_allclose(search_p_values(np.array([96.5]), np.array([0]), best), [0.03])


def test_a_rare_regime_is_found_beside_many_features():
    rng, names = np.random.default_rng(0), [f"x{number}" for number in range(50)]
    date = np.repeat(np.arange(120), 100)
    x, volatile = rng.random((len(date), 50)), np.isin(date // 6, [3, 12])
    slopes = rng.normal(0, 0.014, (120, 10))
    slopes[:, 0] += 0.06 * volatile[::100]
    y = np.vecdot(x[:, :10] - 0.5, slopes[date]) + rng.normal(0, 0.02, len(date))
    X = pl.DataFrame(x, names).with_columns(date=date, p=1.0 * volatile)
    engine = trees.PanelTreeEngine(max_depth=1, horizon=1)
    assert engine.fit(X, y, names[:10], split_features=[*names, "p"]).root_.split_feature == "p"
