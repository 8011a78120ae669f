import json
from concurrent.futures import Future

import pytest
from support.prices import price_project

from panelgrove.assets import sweep
from panelgrove.cache import pool
from panelgrove.cache.runner import Runner
from panelgrove.cli.trials import varied_values
from panelgrove.errors import InputError
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.records.trials import TrialRecord

COSTS = "--vary", "portfolio.cost_bps=5,20"


@pytest.fixture
def computed(monkeypatch):
    names, work = [], Runner.work

    def noting(runner, name, builds):
        names.append(name)
        return work(runner, name, builds)

    monkeypatch.setattr(Runner, "work", noting)
    return names


def test_a_sweep_shares_stages_resumes_and_leaves_the_results_alone(project, computed):
    before = project.published()
    assert "2 of 2: portfolio.cost_bps=20" in project.invoke("sweep", *COSTS).output
    assert computed == ["portfolio_scores"] * 2
    moved = {name for name, data in project.published().items() if data != before[name]}
    assert moved == {"trials.parquet", "manifest.json"}
    result = project.invoke("sweep", "--vary", "portfolio.cost_bps=5,20,30")
    assert "2 of 3 variants are in the record" in result.output and len(computed) == 3
    swept = project.table("trials")
    costs = [json.loads(each)["portfolio.cost_bps"] for each in swept["settings"]]
    assert list(dict.fromkeys(costs)) == [10, 5, 20, 30]

    # A partial run brings the report up to date, and does not withdraw it.
    assert project.build("folds") == set()
    page = (project.folder / "report.html").read_text()
    assert "(allowing for 4 trials)" in page and "portfolio.cost_bps=30" in page
    assert "<span>Trials that earn</span> <b>4 of 4</b>" in page
    project.configure(portfolio={"cost_bps": 20})
    project.build("trials")
    assert project.table("trials").drop("current").equals(swept.drop("current"))
    ours = project.table("trials").filter("current")
    assert ours["sharpe_net"].equals(project.table("portfolio_scores")["sharpe_net"])

    project.folder = project.folder.with_name("elsewhere")
    assert "of 4 trials" in project.invoke("trials").output
    assert project.table("trials").filter("current").equals(ours)


def test_a_sweeps_fund_is_the_one_that_a_run_gives(tmp_path):
    project = price_project(tmp_path, fund={"capital": 1e6, "capacity": [2]})
    assert project.invoke("sweep", "--vary", "fund.capital=1e6").exit_code == 0
    (swept,) = TrialRecord(project.location).own()
    project.build("trials")
    assert project.table("trials")["source"].to_list() == ["fund"]
    assert swept.models[0].returns == project.table("fund_returns")["active"].drop_nulls().to_list()


def test_variants_share_stages_while_they_run_side_by_side(project, computed, monkeypatch):
    class Cluster:
        def __init__(self, address):
            self.result, self.close = Future.result, lambda: None

        def submit(self, function, item):
            sent.append(future := Future())
            future.set_result(function(item))
            return future

    sent = []
    monkeypatch.setattr(pool, "Cluster", Cluster)
    project.configure(compute={"scheduler": "tcp://127.0.0.1:1"})
    assert project.invoke("sweep", *COSTS, "--vary", "models=[ridge]").exit_code == 0
    assert computed.count("panel_trees") == 1 and len(sent) == 3 + 2
    assert project.table("trials")["trial"].max() == 3


def test_a_variant_that_would_open_the_holdout_is_refused_and_the_rest_run(unrun):
    unrun.configure(models=["ridge"], market=None, folds={"count": 1}, label={"horizon": 2})
    result = unrun.invoke("sweep", "--vary", "label.horizon=1,2")
    assert result.exit_code == 2 and "opening the holdout" in result.output
    assert not any(e.is_opening for e in HoldoutRecord(unrun.study_file, unrun.folder).events())
    assert [t.settings["label.horizon"] for t in TrialRecord(unrun.location).own()] == ["2"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["holdout.last=1,2"], "never moves the holdout"),
        (["compute.threads=1,2"], "nothing to sweep"),
        (["trees.max_dept=1"], "max_depth"),
        (["trees.max_depth=1,99"], "With trees.max_depth=99"),
        (["folds.count.x=1"], "no setting 'x'"),
        (["trees.max_depth"], "KEY=A,B"),
        (["models=[ridge"], "not valid YAML"),
        (["baseline=a", "baseline=b"], "twice"),
        ([f"{key}={'1,' * 40}" for key in "ab"], "1,600 variants"),
    ],
)
def test_bad_values_are_refused_before_any_work(finished, options, words):
    with pytest.raises(InputError, match=words):
        sweep.variants(finished.location, varied_values(options))


def test_a_models_parameter_is_reached_by_its_name_or_number(unrun):
    unrun.configure(models=["ridge", {"name": "mine", "class": "sklearn.linear_model.Ridge"}])
    for item in ("mine", "2"):
        found = sweep.variants(unrun.location, varied_values([f"models.{item}.params.alpha=1,.5"]))
        assert [study.models[1].params for study in found.values()] == [
            {"alpha": 1},
            {"alpha": 0.5},
        ]
