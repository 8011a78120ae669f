"""A study among a user's own assets, jobs, IO manager and executor."""

import shutil
from pathlib import Path

import dagster as dg
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.own_project import merged
from support.studies import FOLDS, assert_same_tables, computed_in

from panelgrove.assets import StaleError, fold_range, stage, study_definitions
from panelgrove.errors import InputError

BY_FOLD = dg.StaticPartitionsDefinition([str(fold) for fold in range(FOLDS)])
EVERY_FOLD = fold_range(0, FOLDS - 1)


def materialize(defs, selection=None, **options):
    return dg.materialize(defs.assets, resources=defs.resources, selection=selection, **options)


def unpublish(project):
    shutil.rmtree(project.folder / "tables")
    (project.folder / "report.html").unlink()


def assert_published(project, finished):
    tables = project.tables()
    # A table from upstream is another setting, and so another trial.
    expected = {name: table for name, table in finished.tables().items() if name != "trials"}
    assert_same_tables({name: tables.get(name) for name in expected}, expected)
    assert (project.folder / "report.html").exists()


@pytest.mark.parametrize(
    ("way", "tags"),
    [("materialize", None), ("global job", None), ("own job", None), ("own job", EVERY_FOLD)],
)
def test_a_plain_asset_and_a_stage_join_a_study(project, finished, monkeypatch, way, tags):
    monkeypatch.chdir(project.study_file.parent)
    unpublish(project)
    their_own = dg.FilesystemIOManager(base_dir="own")

    @dg.asset
    def shortlist(triage_ledger: pl.DataFrame):
        return triage_ledger.filter(decision="PROCEED")

    @stage(group="models", settings=("label.horizon",))
    def hit_rates(predictions: pl.DataFrame, settings) -> dict[str, pl.DataFrame]:
        counts = predictions.group_by("fold").len().sort("fold")
        return {"hits": counts.with_columns(horizon=settings.label.horizon)}

    defs = dg.Definitions.merge(
        study_definitions("study.yaml", out="results", key_prefix=None, extra=[hit_rates]),
        dg.Definitions(assets=[shortlist], resources={"io_manager": their_own}),
    )
    if way == "materialize":
        result = materialize(defs, tags=tags)
    elif way == "global job":
        result = defs.resolve_implicit_global_asset_job_def().execute_in_process(tags=tags)
    else:
        job = dg.define_asset_job("mine", run_tags=tags)
        defs = dg.Definitions.merge(defs, dg.Definitions(jobs=[job]))
        result = defs.resolve_job_def("mine").execute_in_process()
    assert computed_in(result) == {"hit_rates", "report"}
    expected = finished.table("triage_ledger").filter(decision="PROCEED")
    assert_frame_equal(result.output_for_node("shortlist"), expected)
    recorded = {m.partition for m in result.asset_materializations_for_node("panel_trees")}
    assert recorded == {*BY_FOLD.get_partition_keys()}
    assert project.table("hits")["fold"].to_list() == list(range(FOLDS))
    assert_published(project, finished)


POSTPONED = """
from __future__ import annotations
import dagster as dg, pandas, polars as pl

@dg.asset
def postponed(triage_ledger: pl.DataFrame, predictions: pandas.DataFrame, fold_triage):
    return triage_ledger, predictions, fold_triage
"""


def test_a_plain_asset_gets_the_kind_of_frame_that_it_asks_for(project):
    @dg.asset
    def as_polars(
        triage_ledger: pl.DataFrame, predictions: pl.LazyFrame, fold_triage: pl.DataFrame
    ):
        return triage_ledger, predictions.collect(), fold_triage

    @dg.asset
    def as_pandas(
        triage_ledger: pd.DataFrame, predictions: pd.DataFrame, fold_triage: pd.DataFrame
    ):
        return triage_ledger, predictions, fold_triage

    @dg.asset
    def bare(triage_ledger, predictions, fold_triage):
        return triage_ledger, predictions, fold_triage

    exec(POSTPONED, module := {})
    assets = [as_polars, as_pandas, bare, module["postponed"]]
    result = materialize(merged(project, *assets), assets)
    kinds = {"as_polars": [pl] * 3, "as_pandas": [pd] * 3, "bare": [pl] * 3}
    for asset, libraries in (kinds | {"postponed": [pl, pd, pl]}).items():
        tables = "triage_ledger", "predictions", "fold_triage"
        for name, found, kind in zip(tables, result.output_for_node(asset), libraries, strict=True):
            assert isinstance(found, kind.DataFrame)
            assert found.shape == project.table(name).shape


def test_an_asset_partitioned_by_fold_gets_its_own_fold(project):
    @dg.asset(partitions_def=BY_FOLD)
    def by_fold(predictions, fold_triage, triage_ledger):
        return {*predictions["fold"]}, {*fold_triage["fold"]}, triage_ledger.height

    project.configure(trees={"max_depth": 1})
    result = materialize(merged(project, by_fold), ["panel_trees", "by_fold"], partition_key="1")
    assert result.output_for_node("by_fold") == ({1}, {1}, project.table("triage_ledger").height)


def test_an_asset_with_other_partitions_gets_every_fold(project):
    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(["1", "2020"]))
    def by_book(predictions):
        return {*predictions["fold"]}

    result = materialize(merged(project, by_book), [by_book], partition_key="1")
    assert result.output_for_node("by_book") == set(range(FOLDS))


def reader(table):
    return dg.asset(name="reader", ins={"rows": dg.AssetIn(table)})(lambda rows: len(rows))


def test_a_stale_or_failed_table_is_not_handed_out(project):
    project.configure(trees={"max_depth": 1})
    with pytest.raises(StaleError, match="panel_trees"):
        materialize(merged(project, reader("predictions")), "reader")
    project.edit_panel(lambda panel: pl.concat([panel, panel.head(1).with_columns(momentum=0.5)]))
    defs = merged(project, reader("triage_ledger"))
    assert not materialize(defs, "panel", raise_on_error=False).success
    with pytest.raises(StaleError, match="triage_ledger"):
        materialize(defs, "reader")


@pytest.mark.parametrize("table", ["panel", "label", "market"])
def test_sealed_inputs_are_refused(project, table):
    with pytest.raises(InputError, match="sealed rows"):
        materialize(merged(project, reader(table)), "reader")
    with pytest.raises(InputError, match="sealed rows"):
        merged(project, extra=[stage(name="peek")(eval(f"lambda {table}: {table}"))])


def test_a_failing_asset_of_the_users_does_not_hold_back_the_results(project, finished):
    @dg.asset
    def broken(folds):
        raise ZeroDivisionError

    unpublish(project)
    result = materialize(merged(project, broken), raise_on_error=False)
    assert result.get_failed_step_keys() == {"broken"}
    assert_published(project, finished)


def test_the_users_executor_runs_part_of_a_study_and_re_executes_from_failure(project, tmp_path):
    shutil.rmtree(project.folder / "store" / "fold_triage.1")
    unpublish(project)
    job = dg.build_reconstructable_job(
        "support.own_project",
        "job_in_processes",
        reconstructable_args=(str(project.study_file), str(project.folder)),
        reconstructor_working_directory=str(Path(__file__).parents[1]),
    )
    with dg.instance_for_test(temp_dir=str(tmp_path)) as instance:
        with dg.execute_job(job, instance) as first:
            assert first.get_failed_step_keys() == {"flaky"}
            assert computed_in(first) == {"fold_triage"}
        assert project.table("fold_triage")["fold"].n_unique() == FOLDS
        project.study_file.with_name("mended").touch()
        options = dg.ReexecutionOptions.from_failure(first.run_id, instance)
        with dg.execute_job(job, instance, reexecution_options=options) as second:
            assert [e.step_key for e in second.get_step_success_events()] == ["flaky"]


def test_label_and_market_come_from_upstream_assets(project, finished):
    rows = pl.read_parquet(project.panel_file)
    days = pl.read_parquet(project.study_file.with_name("market.parquet"))
    project.edit_panel(lambda panel: panel.drop("next_return"))
    project.study_file.with_name("market.parquet").unlink()

    @dg.asset(key_prefix="vendor")
    def returns():
        return rows.select("timestamp", "symbol", "next_return").to_pandas()

    @dg.asset
    def index():
        return days

    defs = merged(project, returns, index, label="vendor/returns", market=index)
    with pytest.raises(StaleError, match="Materialize label and market first"):
        materialize(defs, "labeled_panel")
    unpublish(project)
    # Neither the panel nor the folds depend on the market, so Dagster may start them before it.
    assert materialize(defs, "panel").success
    assert materialize(defs, "*folds").success
    assert defs.resolve_job_def("study").execute_in_process().success
    assert_published(project, finished)
