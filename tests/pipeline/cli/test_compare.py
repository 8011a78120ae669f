"""Two studies side by side, and the call that runs one from a notebook."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.multitest import multipletests
from support.joining import small_project
from support.studies import assert_same_tables
from typer.testing import CliRunner

from panelgrove.cache.digest import file_digest
from panelgrove.cli import app
from panelgrove.cli.notebook import run_study
from panelgrove.errors import InputError
from panelgrove.evaluation import ic_test, mean_test
from panelgrove.records.comparison import compare_studies

NAME = "[red]<b>\x1b[2Ja"


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """The same study without its one signal, with it, and on fewer firms."""
    projects = [small_project(tmp_path_factory.mktemp("variant")) for _ in range(3)]
    projects[0].edit_panel(lambda rows: rows.drop("a"))
    projects[1].edit_panel(lambda rows: rows.rename({"a": NAME}))
    projects[1].configure(portfolio={"cost_bps": 5})
    projects[2].configure(universe={"where": "price > 9"}, portfolio={"cost_bps": 10.0})
    for project in projects:
        project.build()
    return projects


def printed(first, second, status=0):
    result = CliRunner().invoke(app, ["compare", str(first), str(second)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_signal_that_adds_is_found_by_paired_tests(variants):
    without, with_it, _ = variants
    found = compare_studies(without.folder, with_it.folder)
    ((setting, *values),) = found.settings.rows()
    assert (setting, *map(json.loads, values)) == ("portfolio.cost_bps", 10, 5)
    assert found.decisions.filter(change="added")["feature"].to_list() == [NAME]
    assert not found.same_data and found.notes == []

    one, other = (project.table("predictions") for project in (without, with_it))
    rows = one.with_columns(other=other["prediction"])
    ic = ic_test(rows, "other", "label", "timestamp", "symbol", against="prediction")
    one, other = (project.table("portfolio_returns")["net"] for project in (without, with_it))
    net = mean_test((other - one).to_numpy())
    assert found.tests["basis"].to_list() == ["firms", "dates"]
    np.testing.assert_allclose(found.tests["t"], [ic.t, net.t])
    np.testing.assert_allclose(found.tests["difference"], [ic.mean, net.mean])
    holm = multipletests([ic.p_value, net.p_value], method="holm")[1]
    np.testing.assert_allclose(found.tests["p_holm"], holm)

    text = printed(without.folder, with_it.folder)
    assert "The IC of ridge is higher in the second study." in text
    assert "survives" in text and "PROCEED" not in text
    assert "[red]<b>\\x1b[2Ja" in text and "\x1b" not in text


def test_studies_of_different_firms_keep_the_firm_term(variants):
    test = compare_studies(variants[1].folder, variants[2].folder).tests.row(0, named=True)
    one, other = (project.table("model_ic")["ic"] for project in variants[1:])
    assert test["basis"] == "firms"
    settings = compare_studies(variants[0].folder, variants[2].folder).settings
    assert settings.rows() == [("universe.where", "null", '"price > 9"')]
    by_date = mean_test((other - one).to_numpy())
    assert test["difference"] == pytest.approx(by_date.mean, abs=1e-6)
    assert 0 < test["t"] / by_date.t < 1 + 1e-4


def test_a_study_does_not_differ_from_itself(variants):
    text = printed(variants[0].folder, variants[0].folder)
    assert "No setting differs." in text and "No decision changed." in text
    assert "significant" not in text and "higher" not in text


def test_other_horizons_are_not_tested(variants, tmp_path):
    longer = small_project(tmp_path)
    longer.configure(label={"horizon": 2})
    longer.build()
    found = compare_studies(variants[0].folder, longer.folder)
    assert found.tests.is_empty() and "not tested" in found.notes[0]


def test_an_older_folder_is_compared_as_far_as_it_goes_and_no_holdout_is_read(variants, tmp_path):
    old = variants[0].copy(tmp_path / "old").folder
    manifest = json.loads((old / "tables/manifest.json").read_text())
    for file in ("study_settings.csv", "tables/portfolio_returns.parquet"):
        del manifest["files"][file]
    (old / "tables/manifest.json").write_text(json.dumps(manifest))
    (old / "tables/holdout_status.parquet").write_text("unreadable")
    found = compare_studies(old, variants[1].folder)
    assert found.settings["setting"].to_list() == ["portfolio.cost_bps"]
    assert found.tests["measure"].to_list() == ["ic"]
    assert "net returns are not compared" in found.notes[0] and "earlier version" in found.notes[1]

    (old / "report.html").unlink()
    assert "does not say its settings" in printed(old, variants[1].folder)
    assert "holds no results" in printed(tmp_path, old, status=2)


@pytest.mark.parametrize("file", ["tables/model_ic.parquet", "study_settings.csv"])
def test_a_file_that_fails_its_checksum_is_refused(variants, tmp_path, file):
    path = variants[0].copy(tmp_path / "copy").folder / file
    if path.suffix == ".csv":
        path.write_bytes(path.read_bytes().replace(b"monthly", b"weekly"))
    else:
        pl.read_parquet(path).with_columns(pl.col("ic") + 1).write_parquet(path)
    text = printed(variants[1].folder, tmp_path / "copy" / "results", status=2)
    assert f"{path} was edited or damaged" in text


@pytest.mark.parametrize(
    ("table", "column", "measures"),
    [
        ("triage_ledger", "note", ["ic", "net"]),
        ("predictions", "label", ["ic", "net"]),
        ("model_ic", "ic", ["net"]),
        ("portfolio_returns", "net", ["ic"]),
    ],
)
def test_a_table_that_lacks_a_column_is_left_out(variants, tmp_path, table, column, measures):
    folder, file = variants[0].copy(tmp_path / "copy").folder, f"tables/{table}.parquet"
    variants[0].table(table).drop(column).write_parquet(folder / file)
    manifest = json.loads((folder / "tables/manifest.json").read_text())
    manifest["files"][file]["checksum"] = file_digest(folder / file)
    (folder / "tables/manifest.json").write_text(json.dumps(manifest))
    assert f"has no column {column} in {table}" in printed(folder, variants[1].folder)
    assert compare_studies(folder, variants[1].folder).tests["measure"].to_list() == measures


def test_one_call_runs_a_study_inside_an_event_loop_and_off_the_main_thread(variants, tmp_path):
    project = variants[1].copy(tmp_path / "copy")

    async def cell():
        return run_study(project.study_file)

    results = asyncio.run(cell())
    assert_same_tables(results.tables, project.tables())
    assert results.report == project.folder / "report.html"
    assert results.findings[0] in repr(results)
    page = results._repr_html_()
    assert "<td>ridge</td>" in page and "&lt;b&gt;" in page and "<b>" not in page

    project.configure(universe={"where": "price > 9"})
    with ThreadPoolExecutor(1) as pool:
        part = pool.submit(run_study, project.study_file, select="folds").result()
    assert part.report is None and isinstance(part["folds"], pl.DataFrame)
    project.configure(universe={"where": "prise > 9"})
    with pytest.raises(InputError, match="Did you mean"):
        run_study(project.study_file)


def test_the_page_has_yearly_figures_and_verdicts_after_costs(project, finished, tmp_path):
    project.configure(portfolio={"cost_bps": 500})
    project.build()
    text = printed(finished.folder, project.folder)
    page = (project.folder / "comparison.html").read_text()
    assert "No decision changed" not in text + page
    assert "<td>survives</td><td>not after costs</td>" in page and "<svg" in page
    first, second = (p.table("portfolio_scores").row(0, named=True) for p in (finished, project))
    gap = second["annual_net"] - first["annual_net"]
    for figure in (f"{gap:+.2%}", f"{first['sharpe_net']:+.2f}", f"{second['max_drawdown']:.1%}"):
        assert figure in page and figure in text
    (project.folder / "comparison.html").write_text("mine")
    assert "was not written" in printed(finished.folder, project.folder)
    assert (project.folder / "comparison.html").read_text() == "mine"
