import json
from pathlib import Path

import polars as pl
import pytest
from support.studies import assert_same_tables

from panelgrove.cache.manifest import NOTICE


def flip_momentum(panel):
    return panel.with_columns(-pl.col("momentum"))


def test_a_partial_run_withdraws_what_no_longer_matches(project):
    (project.folder / "tables" / "mine.csv").write_text("a,b")
    project.edit_panel(flip_momentum)
    project.build("triage_ledger")
    tables = project.tables()
    assert "triage_ledger" in tables
    assert not {"predictions", "model_scores", "fold_triage"} & tables.keys()
    assert not (project.folder / "report.html").exists()
    assert (project.folder / "tables" / "mine.csv").read_text() == "a,b"


def test_a_fold_table_says_which_folds_it_holds(project):
    project.configure(trees={"max_depth": 1})
    project.run("--fold", "1")
    manifest = json.loads((project.folder / "tables" / "manifest.json").read_text())
    assert manifest["files"]["tables/predictions.parquet"]["folds"] == [1]
    assert project.table("predictions")["fold"].unique().to_list() == [1]
    assert "model_scores" not in project.tables()


def test_a_swap_that_is_cut_short_says_so_and_is_mended(project, unrun, monkeypatch):
    replace = Path.replace

    def die_at_the_ledger(source, target):
        if target.name == "triage_ledger.parquet":
            raise KeyboardInterrupt
        return replace(source, target)

    for each in (project, unrun):
        each.edit_panel(flip_momentum)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die_at_the_ledger)
        project.build("triage_ledger")
    assert "two runs" in (project.folder / NOTICE).read_text()
    assert project.build("triage_ledger") == set()
    assert not (project.folder / NOTICE).exists()
    unrun.build("triage_ledger")
    assert_same_tables({name: project.table(name) for name in unrun.tables()}, unrun.tables())


@pytest.mark.parametrize("name", ["tables/folds.parquet", "tables/manifest.json", "report.html"])
def test_a_damaged_published_file_is_written_again(project, finished, name):
    (project.folder / name).write_bytes(b"\x00broken")
    assert project.build() == set()
    assert project.published() == finished.published()


def test_each_rerun_publishes_what_changed_in_the_ledger(project):
    assert project.table("ledger_changes").is_empty()
    project.edit_panel(
        lambda panel: (
            flip_momentum(panel)
            .rename({"noise_01": "noise_09"})
            .with_columns(accruals=pl.when(pl.int_range(pl.len()) % 2 == 0).then("accruals"))
        )
    )
    project.build("ledger_changes")
    changes = dict(project.table("ledger_changes").select("feature", "change").iter_rows())
    assert changes["momentum"] == "evidence"
    assert changes["accruals"] == "decision"
    assert (changes["noise_01"], changes["noise_09"]) == ("removed", "added")
    assert project.build("ledger_changes") == set()


def test_a_table_that_a_spreadsheet_holds_open_is_named_and_nothing_is_mixed(project, monkeypatch):
    before, opening = project.published(), Path.open

    def held(path, mode="r", *rest, **named):
        if path.name == "triage_ledger.parquet" and "+" in mode:
            raise PermissionError
        return opening(path, mode, *rest, **named)

    project.edit_panel(flip_momentum)
    monkeypatch.setattr(Path, "open", held)
    with pytest.raises(OSError, match=r"triage_ledger\.parquet.*Excel"):
        project.build("triage_ledger")
    assert project.published() == before


def test_the_deepest_scratch_path_leaves_room_within_the_limit_of_windows(project):
    project.configure(folds={"count": 1})
    with project.runner() as runner:
        runner.aside(runner.study, runner.graph).build_all("regime_effects")
        paths = [path.relative_to(project.folder) for path in project.folder.glob("store/**/*")]
    assert max(len(str(path)) for path in paths) <= 110
