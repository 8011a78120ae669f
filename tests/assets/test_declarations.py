"""The declarations are true of what a study writes, and editing them refits nothing."""

import runpy
from fnmatch import fnmatchcase
from pathlib import Path

import polars as pl
import pytest
from support.every_table import every_table_project

from panelgrove.assets import Table, stage
from panelgrove.assets.graph import study_graph
from panelgrove.cache import code
from panelgrove.errors import InputError
from panelgrove.tables import SUBJECTS, built_in_tables
from panelgrove.tables.table import listed

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    project = every_table_project(tmp_path_factory.mktemp("everything"))
    result = project.invoke("holdout", "--reason", "to see every table")
    assert result.exit_code == 0, result.output
    return project


def disagreements(table, columns):
    undeclared = [name for name in columns if table.meaning(name) is None]
    declared = [name for key in table.columns for name in listed(key)]
    unwritten = [name for name in declared if not any(fnmatchcase(c, name) for c in columns)]
    return undeclared + unwritten


def test_the_declared_columns_are_those_that_a_study_writes(everything):
    stages = study_graph(everything.study).values()
    declared = {table.name: table for each in stages for table in each.tables}
    written = everything.tables()
    assert written.keys() == declared.keys()
    wrong = {name: disagreements(table, written[name].columns) for name, table in declared.items()}
    assert {name: columns for name, columns in wrong.items() if columns} == {}
    in_manual = {t.name for t in built_in_tables()}
    in_manual |= {t.in_holdout().name for t in built_in_tables() if t.holdout}
    assert in_manual == written.keys()


def test_a_column_too_many_or_too_few_is_noticed():
    table = Table("any", columns={"low, high": "The interval", "*_t": "Its test"})
    assert disagreements(table, ["low", "high", "low_t"]) == []
    assert disagreements(table, ["low", "middle"]) == ["middle", "high", "*_t"]


def test_every_audited_table_states_its_timing(everything):
    graph = study_graph(everything.study)
    untimed = [
        t.name for each in graph.values() if each.audited for t in each.tables if not t.timing
    ]
    assert untimed == []


def test_the_manual_lists_the_declarations():
    writer = runpy.run_path(str(ROOT / "docs" / "write_tables.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "Run docs/write_tables.py."


@pytest.mark.parametrize(
    ("edited", "moved"),
    [
        ([f"tables/{subject}.py" for subject in SUBJECTS], set()),
        (["report/charts/models.py"], {"report", "live_report", "candidate_verdicts"}),
    ],
    ids=["declarations", "a chart"],
)
def test_an_edit_reaches_only_stages_that_draw(everything, monkeypatch, edited, moved):
    def digests():
        code._our_source.cache_clear(), code.module_digest.cache_clear()
        return {name: code.function_digest(each.function) for name, each in graph.items()}

    def reading(path):
        return read(path) + b"\n" * path.as_posix().endswith(tuple(edited))

    graph, read = study_graph(everything.study), Path.read_bytes
    before, package = digests(), code.package_digest()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", reading)
        after = digests()
        assert code.package_digest() != package
    assert digests() == before
    assert {name for name in before if after[name] != before[name]} == moved


def test_the_ui_gives_each_columns_meaning(finished):
    schema = finished.materializations()["model_scores", None]["dagster/column_schema"].schema
    assert {column.name: column.description for column in schema.columns}[
        "ic_mean"
    ] == "The mean IC"


def test_the_options_of_a_stage_are_short_for_declarations():
    def rows():
        return pl.DataFrame()

    made = stage(exports=["a", Table("b", "Words.")], point_in_time="a", hindsight="b")(rows)
    assert made.tables == (
        Table("a", timing="point_in_time"),
        Table("b", "Words.", timing="summary"),
    )
    bare = stage(hindsight="rows", chart="funnel")(rows)
    assert (bare.exports, bare.charted) == (None, Table("rows", timing="summary", chart="funnel"))
    with pytest.raises(InputError, match="Add it to `exports`"):
        stage(exports="a", point_in_time="c")(rows)
    with pytest.raises(InputError, match="Did you mean 'realised'"):
        Table("a", timing="realized")
