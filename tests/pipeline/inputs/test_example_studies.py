"""Each example study, on generated files in its public layout."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from support.data import KEYS, read_panel, timeline_of
from support.studies import Project

from panelgrove.inputs import open_panel, read_label, read_market
from panelgrove.panel import checks, make_folds
from panelgrove.study import load_study

EXAMPLES = Path(__file__).parents[3] / "examples" / "studies"
LISTS = yaml.safe_load(Path(__file__).with_name("public_columns.yaml").read_text())
COLUMNS = {name: text.split() for name, text in LISTS.items()}


def firm_months():
    """`signal` equals next month's return, so a label that is off by a month shows."""
    months = pl.date_range(pl.date(1990, 1, 1), pl.date(2020, 12, 1), "1mo", eager=True)
    rows = pl.DataFrame({"permno": [10001, 10002, 10003]}).join(
        months.dt.month_end().to_frame("eom"), how="cross"
    )
    signal = pl.Series(np.random.default_rng(0).normal(0, 0.1, len(rows)).round(6))
    last_weekday = pl.col("eom").dt.add_business_days(0, roll="backward")
    return rows.with_columns(signal=signal, day=last_weekday.dt.strftime("%Y%m%d")).with_columns(
        ret=pl.col("signal").shift().over("permno"), lagged=pl.col("signal").shift().over("permno")
    )


def filled(frame, names):
    """`frame` with the rest of these columns, as numbers that could pass for features."""
    return frame.with_columns(pl.lit(1.0).alias(name) for name in names if name not in frame)


def crsp(rows, folder):
    """A month with two distributions has two rows, and some firms have no signals."""
    returns = rows.select(PERMNO="permno", MthCalDt="day", MthRet="ret")
    returns = pl.concat([returns, returns[5:7], returns[:5].with_columns(PERMNO=pl.lit(9, int))])
    filled(returns, COLUMNS["crsp_ciz"]).write_csv(folder / "crsp_monthly.csv")


def jkp(rows, folder):
    frame = rows.select("eom", "permno", id="permno", ret_12_1="signal", ret_exc_lead1m="signal")
    texts = {"excntry": "USA", "curcd": "USD", "size_grp": "mega", "gvkey": "001", "iid": "01"}
    frame = frame.with_columns(**{name: pl.lit(text) for name, text in texts.items()})
    filled(frame, COLUMNS["jkp_other"] + COLUMNS["jkp"]).write_parquet(folder / "usa.parquet")
    return "ret_12_1"


def open_source_asset_pricing(rows, folder):
    signals = rows.select("permno", yyyymm=pl.col("day").str.head(6), Mom12m="signal", EP=np.inf)
    past_crsp = signals.tail(1).with_columns(yyyymm=pl.lit("202506"))
    signals = filled(pl.concat([signals, past_crsp]), COLUMNS["open_source_asset_pricing"])
    signals.write_parquet(folder / "signed_predictors_dl_wide.parquet")
    crsp(rows, folder)
    (folder / "sp500.csv").write_text("Date,Open,Close\n1990-01-02,353.4,359.69\n")
    (folder / "VIXCLS.csv").write_text("observation_date,VIXCLS\n1990-01-01,.\n1990-01-02,17.24\n")
    return "Mom12m"


def gu_kelly_xiu(rows, folder, added=("RET", "prc", "SHROUT", "mve0")):
    frame = rows.select("permno", DATE="day", mom12m="lagged", sic2=28)
    filled(frame, [*COLUMNS["gu_kelly_xiu"], *added]).write_csv(folder / "datashare.csv")
    crsp(rows, folder)
    return "mom12m"


def chen_pelger_zhu(rows, folder):
    frame = rows.select("ret", Date="day", A2ME="lagged")
    filled(frame, COLUMNS["chen_pelger_zhu"]).write_csv(folder / "RetChar.csv")
    return "A2ME"


LAYOUTS = [jkp, open_source_asset_pricing, gu_kelly_xiu, chen_pelger_zhu]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_row_gets_the_return_that_followed_its_features(tmp_path, layout):
    signal = layout(firm_months(), tmp_path)
    study = load_study(shutil.copy(EXAMPLES / f"{layout.__name__}.yaml", tmp_path))
    source, label, timeline = open_panel(study), read_label(study), timeline_of(study)
    assert source.features == sorted(COLUMNS[layout.__name__])
    assert checks.unique_keys(label, "label") is None
    assert checks.finite_values(read_panel(study), "panel") is None
    assert checks.unique_keys(source.keys, "panel") is None
    assert checks.matched_keys(source.keys, label, study) is None
    assert checks.plausible_returns(label, study) is None
    rows = timeline.rows.join(read_panel(study), on=KEYS).drop_nulls("label")
    assert len(rows) >= 3 * 371
    assert rows["label"].equals(rows[f"feature:{signal}"])
    assert len(make_folds(timeline.calendar, study)) == 10
    if study.market is not None:
        assert read_market(study).row(0)[1:] == (359.69, 17.24)


def test_jkps_screens_leave_out_a_second_listing(tmp_path):
    jkp(firm_months(), tmp_path)
    rows = pl.read_parquet(tmp_path / "usa.parquet")
    second = rows.with_columns(primary_sec=(pl.col("id") != 10003).cast(int))
    second.write_parquet(tmp_path / "usa.parquet")
    project = Project(Path(shutil.copy(EXAMPLES / "jkp.yaml", tmp_path)), tmp_path / "results")
    project.build("labeled_panel")
    assert project.table("firms_per_period")["widest"].item() == 2


def test_the_first_release_of_gu_kelly_xiu_has_the_same_features(tmp_path):
    gu_kelly_xiu(firm_months(), tmp_path, added=())
    study = load_study(shutil.copy(EXAMPLES / "gu_kelly_xiu.yaml", tmp_path))
    assert open_panel(study).features == sorted(COLUMNS["gu_kelly_xiu"])


def test_every_example_has_a_layout():
    assert {path.stem for path in EXAMPLES.glob("*.yaml")} == {f.__name__ for f in LAYOUTS}
