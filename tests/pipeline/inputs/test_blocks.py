import subprocess
import sys
from itertools import pairwise

import polars as pl
import pytest
from support.data import KEYS, random_panel, read_panel, timeline_of

from panelgrove.errors import InputError
from panelgrove.inputs import open_panel, read_label

PANEL = random_panel(firms=300, months=30)
ORDERS = {
    "by date": PANEL.sort("date", "firm"),
    "by firm": PANEL,
    "newest first": PANEL.sort("date", descending=True),
    "shuffled": PANEL.sample(fraction=1, shuffle=True, seed=0).select(reversed(PANEL.columns)),
}
ROLES = {"size": "me", "group": "sector"}


@pytest.mark.parametrize("order", ORDERS)
def test_blocks_are_the_same_whole_dates_in_any_row_order(study_of, tmp_path, order):
    source = open_panel(study_of(ORDERS[order], panel=ROLES))
    blocks = list(source.blocks(500, tmp_path / "scratch"))
    expected = ORDERS["by date"].select(
        timestamp="date", symbol="firm", stated="date", size="me", group="sector"
    )
    expected = expected.hstack(
        ORDERS["by date"].select(pl.col("mom", "value").name.prefix("feature:"))
    )
    assert pl.concat(blocks).equals(expected)
    assert sum(block["timestamp"].n_unique() for block in blocks) == 30
    assert all(len(block) <= 250 for block in blocks)
    for block, following in pairwise(blocks):
        assert len(block) + len(following.filter(timestamp=following["timestamp"][0])) > 250
    assert not list((tmp_path / "scratch").iterdir())


def test_keys_keep_repeated_and_missing_ones_for_the_checks(study_of):
    study = study_of("date,firm,mom,ret\n201301,A,1,0\n201301,A,2,0\n,B,3,0\n201302, ,4,0\n")
    keys = open_panel(study).keys
    assert keys["symbol"].to_list() == ["A", "A", "B", None]
    assert keys["timestamp"].is_null().to_list() == [False, False, True, False]
    assert len(read_panel(study)) == 4


def test_na_is_a_missing_sector_and_among_numbers_a_missing_firm(study_of):
    text = "date,firm,sic,mom,ret\n201301,10001,28.0,1,0\n201301,NA,NA,2,0\n"
    rows = read_panel(study_of(text, panel={"group": "sic"})).sort("feature:mom")
    assert rows.select("symbol", "group").rows() == [("10001", "28"), (None, None)]


def test_a_file_that_changes_under_the_reader_is_refused(study_of, tmp_path):
    source = open_panel(study_of(PANEL))
    assert len(source.keys) == len(PANEL)
    study_of(PANEL[:-5])
    with pytest.raises(InputError, match="changed while"):
        list(source.blocks(500, tmp_path))


def test_stand_in_symbols_ignore_row_order_and_keep_each_label_with_its_row(study_of):
    def joined(frame):
        study = study_of(frame.drop("firm"), panel={"entity": None})
        assert timeline_of(study).returns is None
        return read_panel(study).join(read_label(study), on=KEYS, validate="1:1").sort(KEYS)

    rows = joined(PANEL)
    assert rows.equals(joined(ORDERS["shuffled"]))
    assert dict(rows.select("feature:me", "value").rows()) == dict(PANEL.select("me", "ret").rows())


def test_listing_input_files_loads_no_heavy_library():
    code = "import sys, panelgrove.inputs.files; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "pandas", "dagster"} & set(loaded)
