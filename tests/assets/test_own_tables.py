"""The study's `stages`: finding the modules, and a user's tables in the holdout and the audit."""

import sys

import pytest
from support.joining import small_project

from panelgrove.assets import Table, stage
from panelgrove.assets.graph import study_graph
from panelgrove.errors import InputError
from panelgrove.report import Bars

HEAD = "import polars as pl\nfrom panelgrove.assets import Table, stage\n"
MODULE = HEAD + "@stage\ndef {name}(folds):\n    return folds\n"


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield small_project(tmp_path / "study")
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in (vars(module).get("__file__") or "") or name == "desk":
            del sys.modules[name]


def write(project, source, file="mine.py", name=None):
    path = project.study_file.parent / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    project.configure(stages=name or file)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("mine.py", "mine.py"),
        ("mine.py", "mine"),
        ("desk/mine.py", "desk.mine"),
        ("../my stages.py", None),
        ("statistics.py", None),
    ],
)
def test_a_module_is_found_by_file_or_by_name(small, file, name):
    write(small, MODULE.format(name="copied"), file, name)
    assert study_graph(small.study).needs["report"][-1] == "copied"


def test_two_studies_may_each_have_a_file_of_one_name(small, tmp_path):
    other = small.copy(tmp_path / "other")
    write(small, MODULE.format(name="first"))
    write(other, MODULE.format(name="second"))
    found = [{"first", "second"} & set(study_graph(each.study)) for each in (small, other)]
    assert found == [{"first"}, {"second"}]


@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        ("", "absent.py", "absent.py does not exist"),
        ("", "absent", "put absent.py beside the study file"),
        ("1 / 0", None, "mine.py cannot be imported .ZeroDivisionError"),
        ("import sys; sys.exit()", None, "line 1, called exit"),
        ("def plain(folds): ...", None, "mine.py has no stage"),
        (MODULE.format(name="predictions"), None, "uses the name 'predictions'"),
        (HEAD + "@stage(exports=Table('t', holdout=True))\ndef t(scores): ...", None, "Remove its"),
    ],
)
def test_a_bad_module_is_refused_with_its_cause(small, source, name, words):
    write(small, source, name=name)
    with pytest.raises(InputError, match=words):
        study_graph(small.study)


def test_adding_stages_keeps_the_studys_identity_and_refits_nothing(project, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    with project.runner() as runner:
        before = runner.identity()
    write(project, MODULE.format(name="copied"), "added.py")
    assert project.build() == {"copied", "report"}
    with project.runner() as runner:
        assert runner.identity() == before
    assert "tables/copied.parquet has 3 rows" in (project.folder / "report.html").read_text("utf-8")


def mean_ics(model_scores):
    return model_scores.select("model", "ic_mean", "t")


def test_new_words_or_a_new_chart_draw_the_report_and_compute_nothing(project):
    def computed(words, column):
        table = Table("mean_ics", words, chart=Bars("model", column))
        return project.build(extra=[stage(exports=table)(mean_ics)])

    assert computed("Before.", "ic_mean") == {"mean_ics", "report"}
    assert computed("Before.", "ic_mean") == set()
    assert computed("After.", "ic_mean") == computed("After.", "t") == {"report"}
    page = (project.folder / "report.html").read_text("utf-8")
    assert "After." in page and "<h4>t by model</h4>" in page


def test_a_frame_that_would_not_be_published_is_refused(project):
    with pytest.raises(InputError, match="Give the two one name"):
        project.build("mean_ics", extra=[stage(exports=Table("mean_ic"))(mean_ics)])


def test_a_stage_that_fails_in_the_holdout_costs_no_other_score(small):
    source = """
@stage(exports=Table("fragile", holdout=True))
def fragile(predictions):
    assert predictions["timestamp"].n_unique() == 12, "not a whole year"
    return predictions.head()

@stage(exports=Table("means", holdout=True, compared="mean"))
def means(predictions, triage_ledger):
    periods = triage_ledger["n_periods"][0]
    return predictions.group_by("model").agg(mean=pl.mean("label"), periods=periods)
"""
    write(small, HEAD + source)
    result = small.invoke("holdout", "--reason", "final")
    assert result.exit_code == 2 and "not a whole year" in result.output
    assert small.table("holdout_scores").height == 1
    held, before = small.table("holdout_means"), small.table("means")
    assert held["mean"].item() == pytest.approx(small.table("holdout_predictions")["label"].mean())
    assert held["validation_mean"].item() == before["mean"].item()
    # The ledger that a stage gets there is still that of development.
    assert held["periods"].item() == before["periods"].item()


def test_a_comparison_that_cannot_be_made_leaves_the_holdout_sealed(small):
    source = """
@stage(exports=Table("daily", holdout=True, compared="ic"))
def daily(model_ic):
    return model_ic
"""
    write(small, HEAD + source)
    result = small.invoke("holdout", "--reason", "final")
    assert result.exit_code == 2 and "one row for each" in result.output
    assert small.table("holdout_status")["openings"].item() == 0


def test_the_audit_holds_a_table_to_its_declared_timing(small):
    source = """
def with_outcome(name, **declared):
    @stage(name=name, exports=Table(name, **declared))
    def rows(predictions):
        return predictions.select("decision_time", "timestamp", earned="label")
    return rows

honest = with_outcome("honest", timing="realised")
marked = with_outcome("marked", timing="point_in_time", outcomes="earned")
early = with_outcome("early", timing="point_in_time")
"""
    write(small, HEAD + source)
    result = small.invoke("audit")
    said = " ".join(result.output.split())
    assert result.exit_code == 1 and "table early, column earned" in said
    assert "Also moved" not in said
