"""Further files become features of a study, and the audit covers them."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.joining import FIRMS, KEYS, MONTHS, small_project
from support.prices import price_project

from panelgrove.assets import audit_study, development, holdout
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.errors import InputError
from panelgrove.inputs import capacity
from panelgrove.panel import as_of


def join(project, rows, file="further.parquet", **settings):
    path = project.study_file.with_name(file)
    rows.write_csv(path) if path.suffix == ".csv" else rows.write_parquet(path)
    project.configure(panel={"join": [{"path": file, **settings}]})


def signal(project):
    rows = pl.read_parquet(project.panel_file).select("date", "firm")
    return rows.with_columns(new=np.random.default_rng(0).normal(size=len(rows)))


def accounts(project):
    rows = signal(project).filter(pl.col("date").dt.month() % 3 == 0)
    return rows.with_columns(board=pl.when(pl.col("new") < 1).then(pl.lit("main")))


def ranked(project):
    with project.runner() as runner:
        runner.build_all("labeled_panel")
        return runner.require("labeled_panel").read("labeled_panel")


@pytest.mark.parametrize("wide", [False, True])
def test_a_joined_feature_is_as_if_the_panel_held_it(tmp_path, wide):
    joined, whole = (small_project(tmp_path / name) for name in "ab")
    rows = signal(joined)
    whole.edit_panel(lambda panel: panel.with_columns(rows["new"]))
    rows = rows.with_columns(pl.col("date").dt.strftime("%Y%m")).sample(fraction=1, shuffle=True)
    join(joined, rows.pivot("firm", index="date") if wide else rows, "new.csv")
    for project in (joined, whole):
        project.configure(constructed={"composites": {"both": ["a", "new"]}})
    assert_frame_equal(ranked(joined), ranked(whole), check_exact=True)


def test_adding_a_feature_does_not_read_the_others_again(tmp_path):
    project, fresh = (small_project(tmp_path / name, label_file=True) for name in "ab")
    project.build("labeled_panel")
    join(project, signal(project))
    assert project.build("labeled_panel") == {"joined_features", "labeled_panel"}
    join(fresh, signal(fresh))
    assert_frame_equal(ranked(project), ranked(fresh), check_exact=True)


def test_the_rows_of_both_files_are_accounted_for(tmp_path):
    project = small_project(tmp_path)
    rows = accounts(project).filter(pl.col("firm") > 0)
    stranger = rows.head(2).with_columns(pl.col("firm") + 900)
    join(project, pl.concat([rows, rows.head(3), stranger]), lag="2 months", max_age=3)
    project.build("labeled_panel")
    firms = FIRMS - 1
    assert dict(project.table("join_accounting").select("reason", "rows").iter_rows()) == {
        "file_row_repeated": 3,
        "file_row_used": 15 * firms,
        "file_row_not_used": firms,
        "file_row_of_unknown_firm": 2,
        "panel_row_joined": 30 * firms,
        "panel_row_figure_expired": 14 * firms,
        "panel_row_no_figure_yet": 4 * firms + MONTHS,
    }


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda rows: rows.rename({"new": "A"}), "a feature of the study has that name"),
        (lambda rows: rows.rename({"new": "ret"}), "the label has that name"),
        (lambda rows: rows.rename({"new": "ret_lead1"}), "named like a future return"),
        (lambda rows: pl.concat([rows, rows[:1].with_columns(new=9.0)]), "1 duplicate key"),
        (lambda rows: rows.with_columns(pl.col("firm").replace(3, None)), "firm is missing"),
        (lambda rows: rows.with_columns(pl.col("firm") + 900), "matches none"),
        (lambda rows: rows.with_columns(pl.col("new") / 0), "'new' is infinite"),
        (lambda rows: rows.filter(pl.col("date").dt.month() == 12), "slower than the panel"),
        (lambda rows: rows.drop("new"), "has no feature"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, change, complaint):
    project = small_project(tmp_path)
    join(project, change(signal(project)))
    with pytest.raises(InputError, match=complaint):
        project.build("labeled_panel")


def test_a_file_past_the_row_limit_is_refused_unread(tmp_path, monkeypatch):
    project = small_project(tmp_path)
    (tmp_path / "long.csv").write_text("no,table\n" + "x\n" * 7000)
    monkeypatch.setattr(capacity, "MAX_ROWS", 6000)
    for stage, sections in {
        "prediction_files": {"models": ["ridge", {"name": "mine", "predictions": "long.csv"}]},
        "universe": {"universe": {"members": "long.csv"}},
        "joined_features": {"panel": {"join": [{"path": "long.csv"}]}},
    }.items():
        project.configure(**sections)
        with pytest.raises(InputError, match=r"long\.csv has at least 7,000 rows"):
            project.build(stage)


def test_the_timing_check_sees_a_joined_feature(tmp_path):
    project = small_project(tmp_path)
    rows = pl.read_parquet(project.panel_file)
    join(project, rows.select("date", "firm", new=pl.col("ret").shift(-1).over("firm")))
    with pytest.raises(InputError, match="change in rank of 'new'"):
        project.build("labeled_panel")


def test_sealed_rows_get_the_joins_and_the_universe_too(tmp_path):
    project = small_project(tmp_path)
    join(project, accounts(project), lag=2)
    project.configure(universe={"where": "board = 'main' AND new > -1"})
    with project.runner() as runner:
        stage, checks = runner.graph["labeled_panel"], (development.ONE_TO_ONE,)
        graph = runner.graph.replacing(replace(stage, function=holdout._all_rows, checks=checks))
        opened = runner.aside(runner.study, graph)
        opened.build_all("labeled_panel")
        rows = opened.require("labeled_panel").read("labeled_panel", [*KEYS, "feature:new"])
    found = rows.filter(pl.col("timestamp") == pl.date(2003, 11, 30)).sort("feature:new")
    third = accounts(project).filter(pl.col("date") == pl.date(2003, 9, 30))
    expected = third.filter(pl.col("new").abs() < 1).sort("new")["firm"].cast(pl.String)
    assert found["symbol"].to_list() == expected.to_list()


def test_the_audit_passes_and_catches_a_figure_used_before_its_lag(tmp_path, monkeypatch):
    project = small_project(tmp_path)
    join(project, accounts(project), lag="4 months")
    project.configure(universe={"where": "board = 'main'"})
    findings = audit_study(project.study_file, project.folder, fold=0)
    assert [finding.problem for finding in findings] == [None] * 3

    project.configure(universe=None)
    usable = as_of.usable_from
    monkeypatch.setattr(as_of, "usable_from", lambda dates, _, periods: usable(dates, 0, periods))
    assert not audit_study(project.study_file, project.folder, fold=0)[0].passed


def test_a_study_of_daily_prices_takes_a_join_and_a_universe(tmp_path):
    project = price_project(tmp_path, market=None)
    bars = pl.read_parquet(tmp_path / "bars.parquet")
    rows = bars.select(pl.col("timestamp").dt.month_end(), "symbol").unique().sort(KEYS)
    rows = rows.with_columns(new=np.random.default_rng(0).normal(size=len(rows)))
    join(project, rows, lag=1)
    project.configure(universe={"where": "new > -1 AND vol_1m > 0"})
    found = ranked(project).filter(timestamp=date(2020, 2, 29)).sort("feature:new")
    expected = rows.filter(pl.col("new") > -1, timestamp=date(2020, 1, 31)).sort("new")
    assert found["symbol"].to_list() == expected["symbol"].to_list() != []

    copy = write_scrambled(project.study, date(2020, 2, 29), tmp_path / "copy", seed=0)
    moved = rows.filter(pl.read_parquet(copy.panel.join[0].path)["new"] != rows["new"])
    assert moved["timestamp"].min() == date(2020, 2, 29)
