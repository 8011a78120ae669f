import polars as pl
import pytest
from support.data import month, random_panel, read_panel

from panelgrove.cache.ranked import StoredPanel
from panelgrove.errors import InputError
from panelgrove.inputs import open_panel, write_scrambled

PANEL = random_panel().with_columns(spread=pl.col("me") * 10)
COSTS = {"cost_column": "spread"}


@pytest.mark.parametrize(("features", "listed"), [(None, False), ("*", False), ("spread", True)])
def test_a_cost_is_no_feature_unless_it_is_named(study_of, features, listed):
    study = study_of(PANEL, panel={"features": features}, portfolio=COSTS)
    assert ("spread" in open_panel(study).features) == listed
    assert read_panel(study)["cost"].equals(PANEL.sort("date", "firm")["spread"])


def test_later_costs_are_scrambled(study_of, tmp_path):
    study = study_of(PANEL, panel={"features": ["mom", "spread"]}, portfolio=COSTS)
    before, after = read_panel(study), read_panel(write_scrambled(study, month(9), tmp_path, 0))
    assert after["cost"].ne_missing(before["cost"]).equals(before["timestamp"] > month(9))


def test_costs_reach_the_ranked_rows_and_negative_ones_are_refused(unrun):
    unrun.edit_panel(lambda panel: panel.with_columns(spread=pl.col("market_cap").sqrt()))
    unrun.configure(portfolio=COSTS)
    unrun.build("labeled_panel")
    with unrun.runner() as runner:
        rows = (
            StoredPanel.of(runner.require("labeled_panel"), unrun.study)
            .load(month(0), month(5))
            .rows
        )
    assert len(rows) and rows["cost"].equals(rows["size"].sqrt())
    unrun.edit_panel(lambda panel: panel.with_columns(pl.col("spread") - 10))
    with pytest.raises(InputError, match=r"'spread' is negative.*portfolio\.cost_column"):
        unrun.build("labeled_panel")
