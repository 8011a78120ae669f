"""A run touches only the files that it wrote."""

import json
import shutil

import pytest
from support.studies import assert_same_tables

from panelgrove.errors import InputError

THEIR_MANIFEST = json.dumps({"format": 1, "files": {"tables/mine.parquet": {"checksum": "0"}}})


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "files",
    [
        {"report.html": "mine"},
        {"tables/predictions.parquet": "mine"},
        {"tables/manifest.json": THEIR_MANIFEST, "tables/mine.parquet": "mine"},
        {"tables/manifest.json": "not JSON"},
        {"tables": "mine"},
        {".published.json": '{"report.html": ["yesterday"]}'},
        {"store/.drafts": "mine"},
        {"dagster/notes.txt": "mine"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_file_in_the_way_is_refused_before_any_work(unrun, files):
    put(unrun.folder, files)
    before = contents(unrun.study_file.parent)
    result = unrun.invoke("run")
    assert result.exit_code == 2
    assert str(unrun.folder / next(iter(files)).removesuffix("/notes.txt")) in result.output
    assert contents(unrun.study_file.parent) == before


def test_a_manifest_that_replaces_ours_is_not_followed(project):
    put(project.folder, {"tables/manifest.json": THEIR_MANIFEST, "tables/mine.parquet": "mine"})
    before = contents(project.folder / "tables")
    assert project.invoke("run").exit_code == 2
    assert contents(project.folder / "tables") == before


@pytest.mark.parametrize("text", ["notes", "[1]", '{"report.html": 1}', '{"a": []}'])
def test_a_file_that_replaces_our_checksums_is_not_overwritten(project, text):
    put(project.folder, {".published.json": text})
    with pytest.raises(InputError, match=r"would replace .*\.published\.json"):
        project.build("folds")
    assert (project.folder / ".published.json").read_text() == text


def test_files_that_are_not_in_the_way_stay(project):
    files = dict.fromkeys(["store/x/y/record.json", "store/x.7/y/record.json", "notes.html"], "{}")
    files |= dict.fromkeys(["store/.drafts/idea.txt", "store/.drafts/2020013112/idea.txt"], "mine")
    put(project.folder, files := files | {"tables/mine.parquet": "mine"})
    project.configure(folds={"count": 2})
    project.build("folds")
    assert {name: (project.folder / name).read_text() for name in files} == files


@pytest.mark.parametrize(("name", "status"), [("panel", 0), ("predictions", 2)])
def test_an_input_under_tables_stays(unrun, name, status):
    data, path = unrun.panel_file.read_bytes(), unrun.folder / "tables" / f"{name}.parquet"
    path.parent.mkdir(parents=True)
    unrun.panel_file.rename(path)
    unrun.configure(panel={"path": str(path)})
    assert unrun.invoke("run", "--select", "folds").exit_code == status
    assert path.read_bytes() == data
    assert (unrun.folder / "store" / "panel").exists() == (status == 0)


@pytest.mark.parametrize("name", ["store", "tables", "tables/manifest.json", "report.html"])
def test_deleting_results_is_harmless(project, finished, name):
    path = project.folder / name
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert bool(project.build()) == (name == "store")
    assert_same_tables(project.tables(), finished.tables())
    assert project.published().keys() == finished.published().keys()
    assert not (project.folder / "history" / "changed").exists()


def test_an_edited_report_is_kept_in_the_history(project, finished):
    (project.folder / "report.html").write_text("my notes")
    project.build()
    (kept,) = (project.folder / "history" / "changed").iterdir()
    assert kept.read_text() == "my notes"
    assert project.published() == finished.published()


def test_only_the_records_are_left_beside_the_study(finished):
    inputs = {"study.yaml", "panel.parquet", "market.parquet"}
    found = {path.name for path in finished.study_file.parent.iterdir()}
    assert found - inputs == {"results", "study.holdout.jsonl", "study.trials"}
