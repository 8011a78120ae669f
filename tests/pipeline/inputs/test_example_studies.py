"""Each example study, on generated files in its public layout."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.data import KEYS, read_panel, timeline_of

from panelgrove.inputs import open_panel, read_label, read_market
from panelgrove.panel import checks, make_folds
from panelgrove.study import load_study

EXAMPLES = Path(__file__).parents[3] / "examples" / "studies"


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


def crsp(rows, folder):
    returns = rows.select(PERMNO="permno", date="day", RET=pl.col("ret").cast(str).fill_null("C"))
    pl.concat([returns, returns[:5].with_columns(PERMNO=pl.lit(99999, int))]).write_csv(
        folder / "crsp_monthly.csv"
    )


def jkp(rows, folder):
    frame = rows.select("eom", "permno", id="permno", ret_12_1="signal", ret_exc_lead1m="signal")
    frame = frame.with_columns(me=5.0, ff49=7, excntry=pl.lit("USA"), gvkey=pl.lit("001"), common=1)
    frame.write_parquet(folder / "usa.parquet")
    return ["ret_12_1"]


def open_source_asset_pricing(rows, folder):
    signals = rows.select("permno", yyyymm=pl.col("day").str.head(6), Mom12m="signal", Size=None)
    signals.write_csv(folder / "signed_predictors_dl_wide.csv", null_value="NA")
    crsp(rows, folder)
    (folder / "sp500.csv").write_text("Date,Open,Close\n1990-01-02,353.4,359.69\n")
    (folder / "VIXCLS.csv").write_text("observation_date,VIXCLS\n1990-01-01,.\n1990-01-02,17.24\n")
    return ["Mom12m", "Size"]


def gu_kelly_xiu(rows, folder):
    rows.select("permno", DATE="day", mom12m="lagged", mvel1=5.0, sic2=28).write_csv(
        folder / "datashare.csv"
    )
    crsp(rows, folder)
    return ["mom12m", "mvel1"]


def chen_pelger_zhu(rows, folder):
    rows.select("ret", Date="day", A2ME="lagged", LME=0.5).write_csv(folder / "RetChar.csv")
    return ["A2ME", "LME"]


LAYOUTS = [jkp, open_source_asset_pricing, gu_kelly_xiu, chen_pelger_zhu]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_row_gets_the_return_that_followed_its_features(tmp_path, layout):
    features = layout(firm_months(), tmp_path)
    study = load_study(shutil.copy(EXAMPLES / f"{layout.__name__}.yaml", tmp_path))
    source, label, timeline = open_panel(study), read_label(study), timeline_of(study)
    assert source.features == features
    assert checks.unique_keys(source.keys, "panel") is None
    assert checks.matched_keys(source.keys, label, study) is None
    assert checks.plausible_returns(label, study) is None
    rows = timeline.rows.join(read_panel(study), on=KEYS).drop_nulls("label")
    assert len(rows) >= 3 * 371
    assert rows["label"].equals(rows[f"feature:{features[0]}"])
    assert len(make_folds(timeline.calendar, study)) == 10
    if study.market is not None:
        assert read_market(study).row(0)[1:] == (359.69, 17.24)


def test_every_example_has_a_layout():
    assert {path.stem for path in EXAMPLES.glob("*.yaml")} == {f.__name__ for f in LAYOUTS}
