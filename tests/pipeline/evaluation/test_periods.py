import numpy as np
import polars as pl
import pytest
from support.evaluation import (
    FEATURES,
    as_panel,
    assert_same_tables,
    awkward_panel,
    close,
    dates_of,
    grid,
    plain_ic,
    ranks,
)

from panelgrove.errors import InputError
from panelgrove.evaluation import PERIOD_TABLES, period_statistics
from panelgrove.study.triage import TriageSettings

PANEL = awkward_panel()
SETTINGS = TriageSettings()


def centred(column):
    rank = ranks(column)
    return (rank - 0.5) / np.count_nonzero(~np.isnan(rank)) - 0.5


def test_features_are_sorted_and_ranked_over_all_of_a_dates_rows():
    panel = as_panel(PANEL)
    assert list(panel.features) == sorted(FEATURES)
    for name, found in zip(panel.features, panel.ranks, strict=True):
        close(found, np.concatenate([ranks(date[name]) for date in dates_of(PANEL)]))
    close(panel.levels[FEATURES.index("macro")], [date["macro"][0] for date in dates_of(PANEL)])
    assert np.isnan(panel.levels[FEATURES.index("signal")]).all()
    assert panel.rows["target"].equals(PANEL["label"])


@pytest.mark.parametrize(
    ("variant", "plain"),
    [
        ("winsorized", lambda y: np.clip(y, *np.nanquantile(y, [0.05, 0.95]))),
        ("two_class", lambda y: np.where(np.isnan(y), np.nan, y > np.nanmedian(y))),
    ],
)
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_label_variants_are_taken_within_each_date(variant, plain):
    panel = as_panel(PANEL, variant=variant, winsorize=0.05)
    targets = [plain(date["label"].to_numpy()) for date in dates_of(PANEL)]
    close(panel.rows["target"], np.concatenate(targets))
    assert panel.rows["label"].equals(PANEL["label"])
    ic = period_statistics(panel, SETTINGS)["ic_timeseries"].filter(feature="signal")["ic"]
    pairs = zip(dates_of(PANEL), targets, strict=True)
    close(ic, [plain_ic(date["signal"], target.round(12)) for date, target in pairs])


def test_composites_and_interactions():
    constructed = {
        "composites": {"blend": {"signal": 1, "gappy": -1}},
        "interactions": {"cross": ["blend", "copy"]},
    }
    panel = as_panel(PANEL, **constructed)
    blends, crosses = [], []
    for date in dates_of(PANEL):
        blend = np.nanmean([centred(date["signal"]), -centred(date["gappy"])], axis=0).round(10)
        blends.append(ranks(blend))
        crosses.append(ranks((centred(blend) * centred(date["copy"])).round(10)))
    close(panel.ranks[panel.features.index("blend")], np.concatenate(blends))
    close(panel.ranks[panel.features.index("cross")], np.concatenate(crosses))


def test_members_that_cancel_give_true_ties():
    x = np.arange(97.0)
    frame = grid(1, 97, a=x, b=np.roll(x[::-1], 1), label=x)
    panel = as_panel(frame, ["a", "b"], composites={"c": ["a", "b"]})
    assert len(np.unique(panel.ranks[2])) == 2


@pytest.mark.parametrize(
    ("constructed", "message"),
    [
        ({"composites": {"c": ["signal", "tyed"]}}, "Did you mean 'tied'"),
        ({"interactions": {"signal": ["copy", "tied"]}}, "has a feature's name"),
    ],
)
def test_bad_members_are_refused(constructed, message):
    with pytest.raises(InputError, match=message):
        as_panel(PANEL, **constructed)


@pytest.mark.parametrize(
    "constructed",
    [
        {"composites": {"c": ["a"]}},
        {"composites": {"c": {"a": 1, "b": 2}}},
        {"interactions": {"c": ["a", "b", "d"]}},
        {"composites": {"c": ["a", "b"]}, "interactions": {"c": ["a", "b"]}},
    ],
)
def test_bad_recipes_are_refused(constructed):
    with pytest.raises(InputError, match="Bad arguments"):
        as_panel(PANEL, **constructed)


def test_where_blocks_are_cut_changes_nothing():
    options = {"variant": "winsorized", "composites": {"c": ["gappy", "tied"]}}
    panel = as_panel(PANEL, **options)
    whole = period_statistics(panel, SETTINGS)
    blocks = [panel.window(0, 0), *(as_panel(date, **options) for date in dates_of(PANEL))]
    parts = [period_statistics(block, SETTINGS) for block in blocks]
    joined = {name: pl.concat(part[name] for part in parts) for name in PERIOD_TABLES}
    assert_same_tables(joined, whole)
