"""Joined files, members and factors as vendors write them, and what `init` makes of them."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml

from panelgrove.cache.settings import settings_values
from panelgrove.errors import InputError
from panelgrove.inputs import open_panel
from panelgrove.inputs.factors import market_factor, read_factors
from panelgrove.inputs.formats.cells import NumberStyle
from panelgrove.inputs.joined import read_joined, repeated_figures
from panelgrove.inputs.members import are_members, read_members
from panelgrove.inputs.proposal.panel_study import propose_study
from panelgrove.study import Study
from panelgrove.study.factors import FactorSettings


def study_of(folder, panel=(), **sections):
    keys = {"path": "panel.csv", "date": "date", "entity": "firm", "frequency": "monthly"}
    study = {
        "panel": keys | dict(panel),
        "label": {"column": "ret", "timing": "forward"},
        "folds": {"count": 1, "train": 2, "validation": 2},
        "holdout": {"last": 1},
    }
    return Study.model_validate(study | sections, context={"folder": folder})


def written(folder, name, lines):
    (folder / name).write_text("\n".join(lines.split()) + "\n")
    return folder / name


def joined(folder, lines, **settings):
    join = {"path": written(folder, "accounts.csv", lines), "lag": "1 day"} | settings
    study = study_of(folder, {"join": [join]})
    file = read_joined(study.panel.join[0], study)
    assert "feature:datadate" not in file.rows.columns or settings.get("period") == []
    return file.rows.sort("timestamp")["feature:roe"].to_list(), repeated_figures(file, study)


@pytest.mark.parametrize(
    ("names", "periods", "settings"),
    [
        ("period_end", ["2019-12-28", "2020-03-28", "2020-06-27"], {}),
        ("datadate", ["20191231", "20200331", "20200630"], {}),
        ("books", ["12/31/2019", "3/31/2020", "6/30/2020"], {}),
        ("datafqtr", ["2019Q4", "2020Q1", "2020Q2"], {}),
        ("fyearq,fqtr", ["2019,4", "2020,1", "2020,2"], {}),
        ("fy,fp", ["2019,FY", "2020,Q1", "2020,Q2"], {}),
        ("y,q", ["2019,FY", "2020,Q1", "2020,Q2"], {"period": ["y", "q"]}),
    ],
)
def test_the_newest_period_that_is_public_holds(tmp_path, names, periods, settings):
    # Two periods on one day, the next, a late restatement, and a restatement of the newest.
    rows = [("05-05", 1), ("05-05", 0), ("08-04", 2), ("08-20", 1), ("09-10", 2)]
    lines = [f"A,2020-{day},{periods[at]},{roe}" for roe, (day, at) in enumerate(rows)]
    for order in (lines, lines[::-1]):
        text = " ".join([f"firm,date,{names},roe", *order])
        assert joined(tmp_path, text, **settings) == ([0, 2, 4], None)
    assert "panel.join.period" in joined(tmp_path, text, period=[])[1]


def test_other_dates_are_not_taken_for_the_period(tmp_path):
    lines = "firm,date,traded,roe A,2020-05-05,2020-04-17,1 A,2020-08-04,2020-03-02,2"
    assert joined(tmp_path, lines) == ([1, 2], None)


def test_a_fuller_row_is_taken_unless_it_was_published_later(tmp_path):
    lines = "firm,date,filed,roe,debt A,2020-03-31,2020-05-01,,7 A,2020-03-31,2020-{}-01,1,7"
    assert joined(tmp_path, lines.format("05")) == ([1], None)
    assert "day of publication" in joined(tmp_path, lines.format("11"))[1]


def test_settings_that_released_studies_lack_leave_their_digests_alone(tmp_path):
    study = study_of(tmp_path, {"join": [{"path": "accounts.csv"}]})
    panel, universe = settings_values(study, ["panel", "universe"])
    assert "period" not in panel["join"][0] and "members" not in universe


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("1,, 1,2,0.1", [(1, 2)]),
        ("1,2,0.1 ,2,0.1 1,,", [(1, 2)]),
        ("1,2,0.1 3,,0.1", [(1, 2), (3, None)]),
        ("1,,0.1 ,2,0.1", [(1, None), (None, 2)]),
        ("1,2,0.1 1,,0.2", [(1, 2), (1, None)]),
    ],
)
def test_a_panels_repeated_key_is_settled_only_by_a_row_that_holds_all(tmp_path, rows, kept):
    written(
        tmp_path,
        "panel.csv",
        "date,firm,a,b,ret " + " ".join(f"202001,A,{r}" for r in rows.split()),
    )
    (block,) = open_panel(study_of(tmp_path)).blocks(100, tmp_path)
    assert set(block.select("feature:a", "feature:b").rows()) == set(kept) and len(block) == len(
        kept
    )


@pytest.mark.parametrize(
    ("form", "last"),
    [
        ("ty", "12-31"),
        ("th", "06-30"),
        ("tq", "03-31"),
        ("tm", "01-31"),
        ("tw", "01-07"),
        ("td", "01-01"),
    ],
)
def test_statas_periods_are_dated_by_their_last_day(tmp_path, form, last):
    rows = pd.DataFrame(
        {"date": pd.to_datetime(["2019-01-01", "2020-01-01"]), "firm": 1, "roe": 2.0}
    )
    rows.to_stata(tmp_path / "a.dta", convert_dates={"date": form}, write_index=False)
    study = study_of(tmp_path, {"join": [{"path": "a.dta"}]})
    dates = read_joined(study.panel.join[0], study).rows["timestamp"].cast(pl.String)
    assert dates.to_list() == [f"2019-{last}", f"2020-{last}"]


def members_by_month(folder, lines):
    """The members among A, B and C on the last trading days of January to April 2020."""
    spells = read_members(study_of(folder, universe={"members": written(folder, "m.csv", lines)}))
    days = [date(2020, 1, 31), date(2020, 2, 28), date(2020, 3, 31), date(2020, 4, 30)]
    rows = [(day, day, firm) for day in days for firm in "ABC"]
    rows = pl.DataFrame(rows, ["timestamp", "decision_time", "symbol"], orient="row")
    rows = rows.filter(are_members(rows, spells))
    return ["".join(rows.filter(timestamp=day)["symbol"]) for day in days]


@pytest.mark.parametrize(
    "lines",
    [
        "firm,start_date,thru A,,2020-01-31 B,2020-02-03, A,2020-03-31, A,2020-04-01,2020-04-02",
        "Ticker,From,Thru A,20100104,20200227 B,20200228,99991231 A,20200302,NA",
        "firm,start,end A,2019-05,2020-01 B,2020-02,present A,2020-03,",
        "firm,date,end_date A,2019-05-01,2020-02-01 B,2020-02-03, A,2020-03-02,",
        "date,firm 2020-01-31,A 2020-02-29,B 2020-03-31,A 2020-03-31,B",
        "yyyymm,symbol,member 202001,A,1 202001,B,0 202002,B,1 202003,A,1 202003,B,1 202003,C,0",
        'date,tickers 2019-12-20,A 2020-02-24,B 2020-03-23,"A,B"',
        "date,A,B,C 2020-01-31,1,0, 2020-02-29,0,1, 2020-03-31,1,1,0",
    ],
)
def test_spells_and_lists_give_the_same_members(tmp_path, lines):
    assert members_by_month(tmp_path, lines) == ["A", "B", "AB", "AB"]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("firm A B", "survivors"),
        ("firm,date_added A,2019-01-15", "firms that left too"),
        ("date,firm,change 2019-01-15,A,added 2020-02-14,A,removed", "lists changes"),
        ("date,added,removed 2019-01-15,A,B", "universe.members.entity"),
        ("firm,start,end A,2020-03-02,2020-01-15", "end before the start"),
        ("firm,start,end X,2020-03-02,", "same identifiers"),
    ],
)
def test_a_file_that_does_not_give_each_dates_members_is_refused(tmp_path, lines, complaint):
    with pytest.raises(InputError, match=complaint):
        members_by_month(tmp_path, lines)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("year,month,R_F,R_MKT,R_ME", "2020,{},0.1,-2.25,1.5"),
        ("Year,Month,Day,Mkt-RF,SMB", "2020,{},28,-2.25,1.5"),
        ("date,year,month,MKT,SMB", "20200{0},2020,{0},-2.25,1.5"),
        ("Date;Mkt-RF;SMB;RF", "2020-0{}-28;-2,25;1,50;0,1"),
        ("Monat;Mkt-RF;SMB;RF", "20200{};-2,25;1,50;0,1"),
        (";Mkt-RF;SMB;RF", "20200{};-2,25;1,50;0,1"),
        ("Datum\tMkt-RF\tSMB", "28.0{}.2020\t-2,25\t1,50"),
    ],
)
def test_factors_with_dates_in_parts_or_decimal_commas(tmp_path, header, row):
    (tmp_path / "f.csv").write_text("\n".join([header, *map(row.format, (1, 2, 3))]))
    factors = read_factors(FactorSettings(path=tmp_path / "f.csv"))
    ends = [date(2020, 1, 31), date(2020, 2, 29), date(2020, 3, 31)]
    assert factors.rows() == [(end, -0.0225, 0.015) for end in ends]
    assert market_factor(factors.columns, None) == factors.columns[1]


def proposed(folder, **tables):
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return yaml.safe_load(propose_study([folder / f"{name}.csv" for name in tables], folder))


MONTHS = pl.date_range(date(2018, 1, 1), date(2019, 12, 1), "1mo", eager=True).dt.month_end()
KEYS = MONTHS.to_frame("date").join(pl.DataFrame({"firm": range(100, 112)}), how="cross")


def noise(rows, *names):
    rng = np.random.default_rng(0)
    return rows.with_columns(pl.Series(name, rng.normal(0, 0.03, len(rows))) for name in names)


@pytest.mark.parametrize("name", ["LPERMNO", "security"])
def test_init_takes_the_identifier_that_both_files_have(tmp_path, name):
    accounts = KEYS.select("date", pl.col("firm").alias(name), gvkey=pl.col("firm") + 5000)
    returns = KEYS.select("date", permno="firm", id=pl.int_range(pl.len()))
    study = proposed(tmp_path, accounts=noise(accounts, *"abc"), returns=noise(returns, "ret"))
    assert (study["panel"]["entity"], study["label"]["entity"]) == (name, "permno")
    assert study["panel"]["exclude"] == ["gvkey"]


@pytest.mark.parametrize("names", [("Mkt-RF", "SMB"), ("value", "quality")])
def test_init_tells_factors_and_members_from_the_market(tmp_path, names):
    days = pl.date_range(date(2018, 1, 1), date(2019, 12, 31), eager=True).to_frame("date")
    study = proposed(
        tmp_path,
        french=noise(days if "SMB" in names else MONTHS.to_frame("date"), *names),
        listed=KEYS,
        panel=noise(KEYS, "a", "ret"),
        index=days.with_columns(close=100 + pl.int_range(pl.len())),
    )
    found = [study["factors"], study["universe"]["members"], study["market"], study["panel"]]
    assert [each["path"] for each in found] == [
        "french.csv",
        "listed.csv",
        "index.csv",
        "panel.csv",
    ]


def test_init_does_not_read_a_wide_file_firm_by_firm(tmp_path, monkeypatch):
    calls, read = [], NumberStyle.read
    monkeypatch.setattr(NumberStyle, "read", lambda *given: calls.append(1) or read(*given))
    wide = noise(MONTHS.to_frame("date"), *(f"F{n}" for n in range(500)))
    study = proposed(tmp_path, score=wide, returns=wide)
    assert study["panel"]["layout"] == study["label"]["layout"] == "wide"
    assert len(calls) < 200
