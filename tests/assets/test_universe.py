"""A universe is applied before ranking, and its condition reads nothing but the row."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.joining import KEYS, small_project

from panelgrove.assets import audit_study
from panelgrove.errors import InputError

WHERE = "price >= 5 AND exchange = 'NYSE'"


def test_a_universe_gives_the_tables_of_a_file_filtered_beforehand(tmp_path):
    narrowed, filtered = (small_project(tmp_path / name, label_file=True) for name in "ab")
    narrowed.configure(universe={"where": f"{WHERE} AND date >= DATE '2000-04-01'"})
    narrowed.configure(universe={"min_size_rank": 0.25})
    rows, kept = pl.read_parquet(filtered.panel_file), []
    known = rows.filter(pl.col("price") >= 5, pl.col("date") >= pl.date(2000, 4, 1))
    for dated in known.filter(exchange="NYSE").partition_by("date"):
        kept.append(dated.sort("cap")[int(np.ceil(0.25 * len(dated))) :])
    pl.concat(kept).write_parquet(filtered.panel_file)
    filtered.configure(label={"unmatched": "allow"})
    narrowed.build(), filtered.build()

    found, expected = narrowed.tables(), filtered.tables()
    assert len(expected) > 20
    for name in expected.keys() - {"row_accounting"}:
        assert_frame_equal(found[name], expected[name], check_exact=True)
    counts = dict(found["row_accounting"].iter_rows())
    assert sum(counts.values()) == len(rows)
    assert counts.items() >= dict(expected["row_accounting"].iter_rows()).items()
    unknown = rows.filter(pl.col("price").is_null(), pl.col("date") >= pl.date(2000, 4, 1))
    assert counts["universe_condition_unknown"] == len(unknown.filter(exchange="NYSE")) > 0
    assert "price &gt;= 5" in (narrowed.folder / "report.html").read_text()


def test_a_firm_that_leaves_the_universe_keeps_its_label(tmp_path):
    project = small_project(tmp_path)
    project.configure(universe={"where": "ret > -0.03 AND firm <> 7 AND PRICE IS NOT NULL"})
    project.build("labeled_panel")
    with project.runner() as runner:
        found = runner.require("labeled_panel").read("labeled_panel", [*KEYS, "label"])
    rows = pl.read_parquet(project.panel_file).with_columns(pl.col("firm").cast(pl.String))
    rows = rows.with_columns(label=pl.col("ret").shift(-1).over("firm"))
    rows = rows.filter(pl.col("ret") > -0.03, pl.col("firm") != "7", pl.col("price").is_not_null())
    expected = rows.select(timestamp="date", symbol="firm", label="label").sort(KEYS)
    assert_frame_equal(found, expected.filter(pl.col("timestamp") <= found["timestamp"].max()))
    assert found["label"].min() < -0.03


@pytest.mark.parametrize(
    ("where", "timing", "complaint"),
    [
        ("price > avg(price)", "same_period", "not allowed"),
        ('price > "avg" (price)', "same_period", "not allowed"),
        ("price > ANY (cap)", "same_period", "not allowed"),
        ("abs(price) OVER w > 1", "same_period", "not allowed"),
        ("price IN (SELECT price FROM read_csv('prices.csv'))", "same_period", "not allowed"),
        ("ret > 0", "forward", "the label, which is not known"),
        ("RET IS NOT NULL", "features_lagged", "the label, which is not known"),
        ("fwd_ret > 0", "same_period", "named like a future return"),
        ("prise > 5", "same_period", "Did you mean 'price'"),
        ("price >", "same_period", "cannot be read as SQL"),
        ("price + 1", "same_period", "not true or false"),
        ("exchange > 3", "same_period", "exchange is String"),
        ("exchange = 'select avg('", "same_period", "leaves none"),
    ],
)
def test_a_condition_that_reads_too_much_or_cannot_work_is_refused(
    tmp_path, where, timing, complaint
):
    project = small_project(tmp_path)
    project.configure(universe={"where": where}, label={"timing": timing})
    with pytest.raises(InputError, match=complaint):
        project.build("labeled_panel")


def test_an_adjusted_price_cannot_choose_the_rows(tmp_path):
    project = small_project(tmp_path)
    project.edit_panel(lambda rows: rows.with_columns(ret=10 + pl.col("ret")))
    project.configure(universe={"where": "ret >= 5"}, label={"timing": "price"})
    with pytest.raises(InputError, match="splits"):
        project.build("labeled_panel")


def test_a_size_rank_needs_a_size(tmp_path):
    project = small_project(tmp_path)
    project.configure(universe={"min_size_rank": 0.2}, panel={"size": None})
    with pytest.raises(InputError, match=r"Set panel\.size"):
        project.build("labeled_panel")


def test_the_audit_passes_with_a_universe(tmp_path):
    project = small_project(tmp_path)
    project.configure(universe={"where": f"{WHERE} AND cap > 100 AND b < 2", "min_size_rank": 0.1})
    findings = audit_study(project.study_file, project.folder, fold=0)
    assert [finding.problem for finding in findings] == [None] * 3
