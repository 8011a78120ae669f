"""A universe is applied before ranking, and its condition reads nothing but the row."""

from datetime import date
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.joining import FIRMS, KEYS, MONTHS, small_project

from panelgrove.assets import audit_study
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.errors import InputError
from panelgrove.inputs import members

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


def with_members(project):
    """Firm n is a member from the 10th of month n % 30 for 20 months, and the first 40 always."""
    starts = [date(2000 + n % 30 // 12, n % 30 % 12 + 1, 10) for n in range(FIRMS)]
    spells = pl.DataFrame({"firm": range(FIRMS), "from": starts})
    spells = spells.with_columns(thru=pl.col("from").dt.offset_by("20mo"))
    always = pl.DataFrame({"firm": range(40), "from": date(1990, 1, 1)})
    pl.concat([spells, always], how="diagonal").write_csv(project.study_file.with_name("index.csv"))
    project.configure(universe={"members": "index.csv"})


@pytest.mark.parametrize(("timing", "earlier"), [("same_period", 0), ("features_lagged", 1)])
def test_members_are_those_of_the_decision_time(tmp_path, timing, earlier):
    project = small_project(tmp_path)
    with_members(project)
    project.configure(label={"timing": timing})

    def kept():
        with project.runner() as runner:
            runner.build_all("universe")
            rows = runner.require("universe").read("universe").filter(pl.col("left_out").is_null())
        return {(12 * (d.year - 2000) + d.month - 1, int(n)) for d, n in rows.select(KEYS).rows()}

    pairs = list(product(range(MONTHS), range(FIRMS)))
    assert kept() == {(m, n) for m, n in pairs if n < 40 or 0 <= m - earlier - n % 30 < 20}
    (tmp_path / "index.csv").write_text("firm,from,thru\n7,,\n")
    assert kept() == {(m, n) for m, n in pairs if n == 7}


def test_the_audits_copy_shows_members_that_are_known_too_early(tmp_path):
    project = small_project(tmp_path)
    with_members(project)
    honest = members.are_members

    def early(decisions, spells):
        return honest(decisions.with_columns(pl.col("decision_time").dt.offset_by("6mo")), spells)

    copy = project.study, write_scrambled(project.study, date(2001, 6, 30), tmp_path / "copy", 0)
    known = pl.read_parquet(project.panel_file).filter(pl.col("date") <= date(2001, 6, 30))
    known = known.select(decision_time="date", symbol=pl.col("firm").cast(pl.String))
    real, scrambled = map(members.read_members, copy)
    assert honest(known, real).equals(honest(known, scrambled))
    assert not early(known, real).equals(early(known, scrambled))


def test_a_column_of_dates_in_text_is_compared_as_dates(tmp_path):
    project = small_project(tmp_path)
    listed = pl.date(1999 + pl.col("firm") % 3, 12 - pl.col("firm") % 12, 15)
    expected = pl.read_parquet(project.panel_file).filter(listed < pl.col("date")).height
    project.edit_panel(lambda rows: rows.with_columns(listed=listed.dt.strftime("%m/%d/%Y")))
    for where in ("listed < date", "listed < CAST(date AS VARCHAR)"):
        project.configure(universe={"where": where})
        with project.runner() as runner:
            runner.build_all("universe")
            assert runner.require("universe").read("universe")["left_out"].null_count() == expected


def test_the_audit_passes_with_a_universe(tmp_path):
    project = small_project(tmp_path)
    with_members(project)
    project.configure(universe={"where": f"{WHERE} AND cap > 100 AND b < 2", "min_size_rank": 0.1})
    findings = audit_study(project.study_file, project.folder, fold=0)
    assert [finding.problem for finding in findings] == [None] * 3
