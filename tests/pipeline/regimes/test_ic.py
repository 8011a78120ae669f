from itertools import groupby

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import signal, stats
from statsmodels.stats.weightstats import ttest_ind
from support.regimes import weekdays

from panelgrove.errors import InputError
from panelgrove.regimes import ic_by_regime

STATES = np.repeat([0, 1] * 8, [9, 3, 14, 6, 5, 2, 11, 7, 8, 4, 12, 1, 10, 5, 15, 8])


def frames(ic, states=STATES):
    """`ic` is features by periods."""
    count, periods = ic.shape
    days = weekdays(periods)
    series = pl.DataFrame(
        {
            "feature": np.repeat([f"x{number:04d}" for number in range(count)], periods),
            "timestamp": pl.concat([days] * count),
            "ic": ic.ravel(),
        }
    )
    return series, pl.DataFrame({"timestamp": days.head(len(states)), "state": states})


def noise(features, periods=120):
    return np.random.default_rng(0).normal(0.02, 0.05, (features, periods))


def plain_test(ic, volatile, calm):
    high, low = ic[volatile], ic[calm]
    influence = volatile * (ic - high.mean()) / volatile.mean()
    influence -= calm * (ic - low.mean()) / calm.mean()
    waves = np.cos(np.pi * np.outer(np.arange(1, 13), np.arange(120) + 0.5) / 120)
    cosine = np.sqrt(np.mean((np.sqrt(2 / 120) * waves @ influence) ** 2) / 120)
    t = (high.mean() - low.mean()) / max(cosine, np.hypot(stats.sem(high), stats.sem(low)))
    return t, 2 * stats.t.sf(abs(t), 12)


def test_periods_are_compared_by_the_cosine_test_with_false_discovery_control():
    ic = noise(6)
    ic[2] += 0.08 * STATES
    ic[5] = np.nan
    table = ic_by_regime(*frames(ic))
    volatile, calm = ic[:5, STATES == 1], ic[:5, STATES == 0]
    t, p_value = np.transpose([plain_test(row, STATES == 1, STATES == 0) for row in ic[:5]])
    expected = {
        "ic_calm": calm.mean(axis=1),
        "difference": volatile.mean(axis=1) - calm.mean(axis=1),
        "welch_t": ttest_ind(volatile.T, calm.T, usevar="unequal")[0],
        "t": t,
        "p_value": p_value,
        "fdr_p": stats.false_discovery_control(p_value),
    }
    for column, values in expected.items():
        np.testing.assert_allclose(table[column], [*values, np.nan])
    assert table.filter("fdr_sig")["feature"].to_list() == ["x0002"]
    assert table.select("periods_volatile", "episodes_volatile").row(0) == (36, 8)


def test_overlapping_labels_are_compared_by_episode():
    ic = noise(1)
    ic[0, 3] = np.nan
    means = {0: [], 1: []}
    for state, run in groupby(range(120), STATES.__getitem__):
        means[state].append(np.nanmean(ic[0, list(run)]))
    row = ic_by_regime(*frames(ic), horizon=3).row(0, named=True)
    assert row["p_value"] == pytest.approx(ttest_ind(*means.values(), usevar="unequal")[1])
    assert (row["tested_on"], row["episodes_calm"], row["periods_calm"]) == ("episodes", 8, 83)


@pytest.mark.parametrize(("horizon", "ratio"), [(1, 1), (1, 3), (6, 3)])
def test_true_nulls_are_rarely_rejected(horizon, ratio):
    shocks = noise(1000, 119 + horizon) - 0.02
    overlapping = np.lib.stride_tricks.sliding_window_view(shocks, horizon, axis=1).mean(axis=2)
    table = ic_by_regime(*frames(0.02 + overlapping * np.where(STATES, ratio, 1)), horizon=horizon)
    assert table["p_value"].count() == 1000
    assert (table["p_value"] < 0.05).mean() <= 0.07


@pytest.mark.parametrize(
    ("spells", "note"),
    [
        ([30, 3, 30, 3, 30, 3], "No test: 9 of the 10 volatile periods needed."),
        ([30, 20, 30, 20, 10, 0], "No test: 2 of the 3 volatile episodes needed."),
        ([30, 0, 0, 0, 0, 0], "No test: 0 of the 10 volatile periods needed."),
        ([30, 3, 30, 3, 30, 4], None),
    ],
)
def test_a_thin_state_gets_a_reason_and_no_test(spells, note):
    row = ic_by_regime(*frames(noise(1), np.repeat([0, 1] * 3, spells))).row(0, named=True)
    assert row["note"] == note
    assert (row["p_value"] is None) == (note is not None)
    assert row["periods_calm"] + row["periods_volatile"] == sum(spells)


def test_a_series_of_few_horizons_has_no_test():
    row = ic_by_regime(*frames(noise(1), np.arange(47) // 5 % 2), horizon=12).row(0, named=True)
    assert (row["p_value"], row["note"]) == (
        None,
        "No test: the series is shorter than 4 horizons.",
    )


def test_persistent_ics_do_not_make_regimes_matter():
    table = ic_by_regime(*frames(signal.lfilter([1], [1, -0.3], noise(600) - 0.02)))
    assert (table["p_value"] < 0.05).mean() <= 0.07
    assert (table["welch_t"].abs() > 2).mean() > 0.09


def test_a_ledger_leaves_out_stopped_and_unscored_features():
    ledger = pl.DataFrame(
        {
            "feature": ["x0000", "x0001", "x0002"],
            "ic_mean": [0.9, None, 0.02],
            "decision": ["STOP", "REVISE", "REVISE"],
        }
    )
    table = ic_by_regime(*frames(noise(3) + 0.1 * STATES), ledger=ledger)
    assert table.select("feature", pl.col("fdr_p") == pl.col("p_value")).rows() == [("x0002", True)]


def test_a_constant_ic_has_no_test():
    assert "constant" in ic_by_regime(*frames(np.full((1, 120), 0.1)))["note"][0]


def test_with_three_states_the_extremes_are_compared():
    states, ic = np.arange(120) // 5 % 3, noise(1)
    row = ic_by_regime(*frames(ic, states), n_states=3).row(0, named=True)
    _, p_value = plain_test(ic[0], states == 2, states == 0)
    assert row["ic_state_1"] == pytest.approx(ic[0, states == 1].mean())
    assert row["p_value"] == pytest.approx(p_value)
    with pytest.raises(InputError, match="set n_states"):
        ic_by_regime(*frames(ic, states))


def test_row_order_and_the_kind_of_frame_change_nothing():
    given = frames(noise(4))
    expected = ic_by_regime(*given)
    shuffled = (frame.sample(fraction=1, shuffle=True, seed=0).to_pandas() for frame in given)
    found = pl.from_pandas(ic_by_regime(*shuffled)).cast(dict(expected.schema))
    assert_frame_equal(found, expected, check_exact=True)
    assert ic_by_regime(given[0].clear(), given[1]).schema == expected.schema
