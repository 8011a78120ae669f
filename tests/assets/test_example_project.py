"""The example of a user's own Dagster project, run from a copy."""

import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import polars as pl
from support.studies import computed_in

EXAMPLE = Path(__file__).parents[2] / "examples" / "dagster_project"


def test_two_studies_from_a_database_are_published_cached_and_audited(tmp_path, monkeypatch):
    root = shutil.copytree(EXAMPLE, tmp_path / "project", ignore=shutil.ignore_patterns("results"))
    monkeypatch.syspath_prepend(root)
    results, defs = root / "results", runpy.run_path(str(root / "definitions.py"))["defs"]
    dg.Definitions.validate_loadable(defs)

    def run(job, **options):
        return defs.resolve_job_def(job).execute_in_process(**options)

    assert {"one_month/hit_rates", "three_months/hit_rates"} <= computed_in(run("everything"))
    for study, horizon in (("one_month", 1), ("three_months", 3)):
        rates = pl.read_parquet(results / study / "tables" / "hit_rates.parquet")
        assert rates.select("model", "horizon").rows() == [
            (model, horizon) for model in ("frontier", "ridge", "tree")
        ]
        assert rates["hit_rate"].is_between(0.45, 0.65).all()
        assert (results / study / "report.html").exists()
    assert "book_to_price" in pl.read_parquet(results / "own" / "shortlist.parquet")["feature"]
    assert {path.stem for path in (results / "own").iterdir()} == {"firms", "shortlist"}

    # The other study is a trial on the same data, which this one may not have counted yet.
    assert computed_in(run("one_month_study")) <= {"one_month/trials", "one_month/report"}
    again = run("one_month_study")
    assert again.asset_materializations_for_node("firms")
    assert computed_in(again) == set()

    with dg.DagsterInstance.ephemeral() as instance:
        audit = run("one_month_audit", instance=instance)
        said = "\n".join(event.user_message for event in instance.all_logs(audit.run_id))
    assert "The audit passed" in said
    assert "Your own stages were among them: hit_rates" in said

    with closing(sqlite3.connect(results / "warehouse.sqlite")) as connection, connection:
        connection.execute("UPDATE firms SET momentum = -momentum")
    ledger = results / "one_month" / "tables" / "triage_ledger.parquet"
    before = pl.read_parquet(ledger).filter(feature="momentum")["ic_mean"].item()
    assert "one_month/hit_rates" in computed_in(run("one_month_study"))
    assert pl.read_parquet(ledger).filter(feature="momentum")["ic_mean"].item() * before < 0
