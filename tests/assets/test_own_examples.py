"""The files `examples/own_*.py` reach every command, with no edit of the package."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import zscore
from support.joining import small_project

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A small study that names each example, after `run`, `holdout` and `score`."""
    project = small_project(tmp_path_factory.mktemp("extended"))
    for example in EXAMPLES.glob("own_*.py"):
        shutil.copy(example, project.study_file.parent)
    own = [
        {"name": "tuned", "class": "own_model.TunedRidge", "params": {"alphas": [1, 1000]}},
        {"name": "wide", "class": "panelgrove.RidgeModel", "params": {"alpha": 1e4}},
        {"name": "mix", "blend": {"tuned": 3, "wide": 1}},
    ]
    policy = {"class": "own_policy.TopFirms", "params": {"firms": 10}}
    project.configure(stages=["own_table.py"], models=own, portfolio={"policy": policy})
    project.run()
    assert not {"holdout_hit_rates", "leg_sizes"} & project.tables().keys()
    for command in (["holdout", "--reason", "final"], ["score"]):
        result = project.invoke(*command)
        assert result.exit_code == 0, result.output
    return project


def hit_rate(rows):
    above = [rows[name].to_numpy() > np.median(rows[name]) for name in ("prediction", "label")]
    return np.mean(above[0] == above[1])


@pytest.mark.parametrize("prefix", ["", "holdout_"])
def test_the_table_is_made_of_validation_and_of_the_holdout(extended, prefix):
    predictions = extended.table(f"{prefix}predictions").drop_nulls("label")
    dates = predictions.partition_by("model", "timestamp", as_dict=True)
    rates = extended.table(f"{prefix}hit_rates").select("model", "timestamp", "hit_rate")
    found = {(model, day): rate for model, day, rate in rates.rows()}
    assert found and found == pytest.approx({key: hit_rate(rows) for key, rows in dates.items()})


def test_the_report_draws_it_for_both(extended):
    page = (extended.folder / "report.html").read_text("utf-8")
    section = page.partition('<section id="own"')[2].partition("</section>")[0]
    assert section.count("The models&#39; hit rates") == 2
    assert "The share of firms on the right side" in section
    for name in ("hit_rates", "holdout_hit_rates"):
        last = extended.table(name).filter(model="ridge")["hit_rate"][-1]
        assert f"ridge {last:.3g}" in section.partition(f"<h3>{name}</h3>")[2]
    assert "leg_sizes" not in page


def test_a_table_of_live_scores_reaches_the_live_page_and_outlives_a_run(extended):
    longs = extended.table("scores").filter(pl.col("weight") > 0, model="ridge").height
    assert extended.table("leg_sizes").filter(model="ridge", side="long")["firms"].item() == longs
    assert f"ridge, long {longs}" in (extended.folder / "live.html").read_text("utf-8")
    assert extended.build() == set()
    assert "leg_sizes" in extended.tables()


@pytest.mark.parametrize(
    ("table", "column"),
    [("predictions", "prediction"), ("holdout_predictions", "prediction"), ("scores", "score")],
)
def test_the_models_and_their_blend_score_every_window(extended, table, column):
    rows = extended.table(table).filter(pl.col("timestamp") == pl.col("timestamp").max())
    ridge, tuned, wide, mix = (
        rows.filter(model=name)[column].to_numpy() for name in ("ridge", "tuned", "wide", "mix")
    )
    np.testing.assert_allclose(mix, 0.75 * zscore(tuned) + 0.25 * zscore(wide), atol=1e-12)
    assert 0 < wide.std() < ridge.std() / 2


def test_the_model_gives_its_own_table_and_its_reasons(extended):
    tuning = extended.table("own_tuning")
    assert tuning.select("fold", "model", "alpha").rows()[:2] == [
        (0, "tuned", 1),
        (0, "tuned", 1000),
    ]
    parts = (
        extended.table("score_contributions")
        .group_by("model", "symbol")
        .agg(pl.sum("contribution"))
    )
    scores = extended.table("scores").join(parts, on=["model", "symbol"], how="left")
    np.testing.assert_allclose(scores["contribution"], scores["score"], atol=1e-12)


@pytest.mark.parametrize("table", ["portfolio_weights", "holdout_portfolio_weights", "scores"])
def test_the_policy_forms_every_portfolio(extended, table):
    held = extended.table(table).filter(pl.col("weight") != 0)
    assert set(held["weight"]) == {0.1}
    assert set(held.group_by("model", "timestamp").len()["len"]) == {10}
