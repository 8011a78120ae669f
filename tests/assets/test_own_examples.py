"""The files `examples/own_*.py` reach every command, with no edit of the package."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.joining import small_project

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A small study that names each example, after `run`, `holdout` and `score`."""
    project = small_project(tmp_path_factory.mktemp("extended"))
    for example in EXAMPLES.glob("own_*.py"):
        shutil.copy(example, project.study_file.parent)
    project.configure(stages=["own_table.py"])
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
