import subprocess
import sys

import pytest
from typer.testing import CliRunner

from panelgrove.cli import app

HOSTILE = ["<script>alert(1)</script>", '=1+"a"|b', "[bold]x[/red]", "^mom.*$", "label", "\x1b[2J"]


def invoke(*arguments):
    return CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)


def test_help_loads_nothing_heavy():
    code = "import sys, panelgrove.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dagster", "numpy", "polars", "pydantic"} & set(loaded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--select", "triage_leger"], "Did you mean 'triage_ledger'"),
        (["--select", "prediction"], "Did you mean 'predictions'"),
        (["--fold", "3"], "folds 0 to 2"),
    ],
)
def test_a_bad_option_exits_2(unrun, options, message):
    result = unrun.invoke("run", *options)
    assert (result.exit_code, message in result.output) == (2, True), result.output


@pytest.mark.parametrize("command", [["run"], ["audit"], ["ui"], ["holdout", "--reason", "x"]])
def test_a_missing_file_exits_2_before_any_work(unrun, command):
    unrun.panel_file.unlink()
    result = unrun.invoke(*command)
    assert (result.exit_code, "panel.parquet" in result.output) == (2, True)
    assert not unrun.folder.exists()


def test_results_go_beside_the_study_by_default(unrun):
    assert invoke("run", unrun.study_file, "--select", "folds").exit_code == 0
    assert unrun.table("folds").height == 3


def test_a_run_names_the_orders_only_if_it_covers_them(project):
    assert "Orders:" in project.invoke("score").output
    assert "Orders:" not in project.run().output
    project.configure(live={})
    assert "Orders:" not in project.run("--select", "folds").output
    assert "Orders:" in project.run().output


def test_results_may_not_land_among_the_data(unrun):
    unrun.configure(panel={"path": "."})
    result = unrun.invoke("run")
    assert (result.exit_code, "would be read as data" in result.output) == (2, True)


def test_init_leaves_the_timing_to_the_user_and_overwrites_nothing(unrun):
    unrun.edit_panel(lambda panel: panel.rename({"next_return": "ret"}))
    assert invoke("init", unrun.panel_file).exit_code == 2
    unrun.study_file.unlink()
    assert invoke("init", unrun.panel_file).exit_code == 0
    result = unrun.invoke("run")
    assert result.exit_code == 2
    for timing in ("forward", "same_period", "price", "features_lagged"):
        assert timing in result.output


def test_users_names_stay_text_through_a_whole_run(unrun):
    names = ["book_to_price", "momentum", "accruals", "reversal", "quality", "noise_01"]
    unrun.edit_panel(lambda panel: panel.rename(dict(zip(names, HOSTILE, strict=True))))
    output = unrun.run().output
    assert set(HOSTILE) <= set(unrun.table("triage_ledger")["feature"])
    assert "[bold]x[/red]" in output
    assert "\x1b" not in output
    assert HOSTILE[0] not in (unrun.folder / "report.html").read_text()
