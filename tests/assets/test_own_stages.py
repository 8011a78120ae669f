"""A user's stage is cached by its code, sees only what it declares, and is audited."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support.studies import FOLDS

from panelgrove.assets import audit_study, stage
from panelgrove.errors import UndeclaredSetting

SOURCE = """
import polars as pl
from panelgrove.assets import stage

SHIFT = {"by": 1}
CALLS = []

def helper(column):
    return pl.col(column) * 2

def make(power):
    @stage
    def mine(folds):
        CALLS.append(1)
        return folds.select(value=(helper("fold") + SHIFT["by"]) ** power - 0)
    return mine

mine = make(1)
"""
EDITS = {
    "stage": ("- 0", "- 5"),
    "helper": ("* 2", "* 3"),
    "closure": ("make(1)", "make(2)"),
    "global": ('"by": 1', '"by": 7'),
}


def define(source):
    exec(source, module := {"__name__": "notebook"})
    return module


def build(project, own):
    return project.build(own.name, extra=[own])


def test_each_kind_of_edit_recomputes_and_a_comment_does_not(project):
    module = define(SOURCE)
    assert build(project, module["mine"]) == {"mine"}
    assert build(project, module["mine"]) == set()
    assert build(project, define(f"# A comment.\n{SOURCE}")["mine"]) == set()
    assert module["CALLS"] == [1]
    for kind, edit in EDITS.items():
        edited = define(SOURCE.replace(*edit))["mine"]
        assert build(project, edited) == {"mine"}, kind
        assert project.table("mine").equals(edited(project.table("folds"))), kind
    module["SHIFT"]["by"] = 100
    assert build(project, module["mine"]) == {"mine"}
    assert project.table("mine")["value"][0] == 100


def test_another_process_finds_the_stage_until_a_module_that_it_imports_is_edited(project):
    root = project.study_file.parent
    (root / "own.py").write_text(SOURCE.replace("CALLS.append(1)", "import rules; CALLS.append(1)"))
    script = (
        "from own import mine; from pathlib import Path; from support.studies import Project\n"
        "here = Path.cwd()\n"
        "print(*Project(here / 'study.yaml', here / 'results').build('mine', extra=[mine]))"
    )
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

    def computed(rules):
        (root / "rules.py").write_text(rules)
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=root, env=variables, text=True).split()

    assert [computed(rules) for rules in ("A = 1", "A = 1", "A = 2")] == [["mine"], [], ["mine"]]


def test_only_a_declared_setting_can_be_read_and_only_it_recomputes(project):
    def depth(folds, settings):
        return pl.DataFrame({"depth": [settings.trees.max_depth]})

    with pytest.raises(UndeclaredSetting, match=r"trees\.max_depth"):
        build(project, stage(settings="trees.seed")(depth))
    declared = stage(settings="trees.max_depth")(depth)
    assert build(project, declared) == {"depth"}
    project.configure(trees={"seed": 1})
    assert build(project, declared) == set()
    project.configure(trees={"max_depth": 1})
    assert build(project, declared) == {"depth"}
    assert project.table("depth").item() == 1


def test_a_per_fold_stage_gets_its_folds_rows_and_feeds_another(project):
    @stage
    def sizes(predictions, fold):
        assert predictions["fold"].unique().to_list() == [fold.fold]
        return predictions.select(rows=pl.len())

    @stage
    def total(sizes):
        return sizes.select(pl.col("rows").sum())

    assert project.build("total", extra=[sizes, total]) == {"sizes", "total"}
    assert project.table("sizes")["fold"].to_list() == list(range(FOLDS))
    assert project.table("total").item() == project.table("predictions").height


def test_postponed_annotations_are_resolved(project):
    source = """
from __future__ import annotations
from pandas import DataFrame
from panelgrove.assets import Entry as Stored, stage

@stage
def mine(folds: DataFrame, labeled_panel: Stored, settings: OnlyWhenTypeChecking):
    return folds.assign(tables=len(labeled_panel.tables))
"""
    assert build(project, define(source)["mine"]) == {"mine"}


def test_stages_that_look_ahead_fail_the_audit(unrun):
    @stage(needs="panel")
    def past_the_seal(build):
        return build.inputs["panel"].read("panel").select(pl.selectors.float().mean())

    def smoothing(name, mean):
        @stage(name=name, point_in_time=name)
        def smoothed(predictions, fold):
            level = mean(pl.col("prediction")).over("model")
            return predictions.select("decision_time", signal=pl.col("prediction") - level)

        return smoothed

    unrun.configure(market=None, folds={"count": 1})
    honest = smoothing("honest", lambda values: values.first())
    centred = smoothing("centred", lambda values: values.mean())
    at_seal, in_fold, _ = audit_study(unrun.study_file, extra=[past_the_seal, honest, centred])
    assert "table past_the_seal" in at_seal.problem
    assert "table centred of fold 0, column signal" in in_fold.problem
