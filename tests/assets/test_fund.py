"""The fund in a study: its record and its holdout."""

import pytest
import yaml
from polars.testing import assert_frame_equal
from support.fund import fund_frame
from support.studies import Project

from panelgrove.errors import InputError

STUDY = {
    "panel": {
        "path": "panel.parquet",
        "date": "timestamp",
        "entity": "symbol",
        "frequency": "monthly",
        "size": "cap",
        "group": "sector",
    },
    "label": {"column": "ret", "timing": "forward"},
    "liquidity": {"volume": "dollar_volume", "volatility": "vol_12m"},
    "folds": {"count": 1, "train": "expanding", "validation": 12},
    "holdout": {"last": 8},
    "fund": {"capacity": []},
    "models": ["ridge"],
}


@pytest.fixture
def funded(tmp_path):
    fund_frame(firms=66).write_parquet(tmp_path / "panel.parquet")
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(STUDY))
    return Project(tmp_path / "study.yaml", tmp_path / "results")


def test_volume_brings_a_fund_and_the_blend_unless_they_are_turned_off(funded):
    funded.configure(models=None, fund=None)
    assert funded.study.has_fund and funded.study.models[-1] == "blend"
    funded.study_file.write_text(funded.study_file.read_text() + "fund: null\n")
    assert not funded.study.has_fund and "blend" not in funded.study.models
    funded.study_file.write_text(yaml.safe_dump(STUDY | {"liquidity": {}}))
    with pytest.raises(InputError, match=r"liquidity\.volume"):
        funded.study  # noqa: B018


def test_validation_and_the_holdout_each_begin_with_the_record_before_them(funded):
    funded.configure(models=["blend"], fund={"style": "long_only", "benchmark": "cap"})
    funded.run()
    assert funded.invoke("holdout", "--reason", "a test").exit_code == 0
    record, folds = funded.table("fund_record").filter(model="blend"), funded.table("folds")
    assert (record["known_time"] <= folds["val_start"][0]).sum() > 20
    before, after = (
        funded.table(f"{p}fund_returns").filter(model="blend") for p in ("", "holdout_")
    )
    assert before["assumed_ic"][0] > 0.05
    assert after["assumed_ic"][0] == pytest.approx(before["assumed_ic"][-1], rel=0.2)
    compared = funded.table("holdout_fund_scores").select(
        "model", sharpe_net="validation_sharpe_net"
    )
    assert_frame_equal(compared, funded.table("fund_scores").select(compared.columns))
