import json
import shutil

import polars as pl
import pytest
from support.studies import assert_same_tables

from panelgrove.cache import code
from panelgrove.cache.runner import StaleError
from panelgrove.errors import InputError

AFTER_TREES = {"panel_trees", "model_scores", "portfolio_scores", "study_settings", "report"}
SEARCH = {"trials", "report"}


def test_unchanged_work_is_skipped(project):
    before = project.published()
    assert project.build() == set()
    assert project.published() == before


def test_a_tree_setting_recomputes_only_the_trees_and_undoing_it_refits_nothing(project):
    depth = project.study.trees.max_depth
    project.configure(trees={"max_depth": 1})
    assert project.build() == AFTER_TREES | SEARCH
    project.configure(trees={"max_depth": depth})
    assert project.build() == SEARCH


def test_shuffled_rows_are_read_again_and_nothing_follows(project):
    project.edit_panel(lambda panel: panel.sample(fraction=1, shuffle=True, seed=0))
    assert project.build("model_scores") == {"panel", "label"}


def test_a_label_listed_as_a_feature_does_not_survive_a_change_of_timing(unrun):
    unrun.configure(panel={"features": ["next_return"]}, label={"timing": "same_period"})
    unrun.build("panel")
    unrun.configure(label={"timing": "forward"})
    with pytest.raises(InputError, match="the label"):
        unrun.build("panel")


def test_a_renamed_partition_folder_is_new_data(unrun):
    rows, root = pl.read_parquet(unrun.panel_file), unrun.study_file.with_name("parts")
    (root / "sector=a").mkdir(parents=True)
    rows.drop("sector").write_parquet(root / "sector=a" / "0.parquet")
    unrun.configure(panel={"path": "parts"})
    unrun.build("panel")
    (root / "sector=a").rename(root / "sector=b")
    assert unrun.build("panel") == {"panel"}


def test_new_code_recomputes(project, monkeypatch):
    monkeypatch.setattr(code, "_environment", lambda: "another release")
    assert project.build("folds") == {"panel", "label", "labeled_panel", "folds"}


def test_one_thread_gives_the_same_tables(unrun, finished):
    unrun.configure(compute={"threads": 1})
    unrun.build()
    assert_same_tables(unrun.tables(), finished.tables())


def test_the_size_of_blocks_changes_no_table(unrun, finished, monkeypatch):
    monkeypatch.setattr("panelgrove.assets.inputs.BLOCK_CELLS", 30_000)
    unrun.build()
    with unrun.runner() as runner:
        assert len(runner.require("labeled_panel").tables["labeled_panel"].parts) > 5
    assert_same_tables(unrun.tables(), finished.tables())


def test_a_stale_input_cannot_be_read(project):
    project.edit_panel(lambda panel: panel.with_columns(-pl.col("momentum")))
    with project.runner() as runner, pytest.raises(StaleError, match="labeled_panel"):
        runner.build("ic_timeseries")


def test_a_file_that_changes_under_the_run_is_refused(unrun):
    with unrun.runner() as runner:
        runner.build_all("panel")
        unrun.edit_panel(lambda panel: panel.head(-1))
        with pytest.raises(InputError, match="changed during the run"):
            runner.build_all("label")
        assert runner.current("label") is None


@pytest.mark.parametrize("damage", ["flip", "truncate", "delete", "record"])
def test_a_damaged_stored_file_is_detected_and_rebuilt(project, finished, damage):
    (entry,) = (project.folder / "store" / "fold_triage.1").iterdir()
    path = entry / ("record.json" if damage == "record" else "fold_triage.0000.parquet")
    data = bytearray(path.read_bytes())
    if damage == "delete":
        path.unlink()
    elif damage == "record":
        path.write_bytes(data.replace(b'"rows": ', b'"rows": 1'))
    else:
        data[len(data) // 2] ^= 1
        path.write_bytes(data[:100] if damage == "truncate" else data)
    assert project.build() == {"fold_triage"}
    assert_same_tables(project.tables(), finished.tables())


def test_the_record_gives_digest_rows_and_inputs(finished):
    (path,) = (finished.folder / "store" / "triage_ledger").glob("*/record.json")
    record = json.loads(path.read_text())
    manifest = json.loads((finished.folder / "tables" / "manifest.json").read_text())
    table = record["tables"]["triage_ledger"]
    assert table["rows"] == finished.table("triage_ledger").height
    assert table["digest"] == manifest["files"]["tables/triage_ledger.parquet"]["digest"]
    assert {"its code", "its settings", "ic_timeseries", "folds"} <= record["inputs"].keys()


def test_old_results_are_cleared_and_nothing_else_is(project):
    own = project.folder / "store" / "notes" / "2020" / "idea.txt"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    record = project.study_file.with_name("study.holdout.jsonl")
    first = record.read_text()
    for count in (2, 1):
        project.configure(folds={"count": count})
        project.build("folds")
    assert len(list((project.folder / "store" / "folds").iterdir())) == 2
    assert not (project.folder / "store" / "panel_trees.2").exists()
    assert own.read_text() == "mine"
    shutil.rmtree(project.folder)
    assert record.read_text().startswith(first)
