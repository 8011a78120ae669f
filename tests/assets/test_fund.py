"""The fund in a study: its record, its holdout and its audit."""

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from support.fund import fund_frame
from support.studies import Project

from panelgrove.assets import audit_study
from panelgrove.errors import InputError
from panelgrove.portfolio import costs, risk, simulator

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


def late_risk(monkeypatch):
    honest = risk._History.__init__

    def early(history, *arguments):
        honest(history, *arguments)
        history.known = history.known - 32

    monkeypatch.setattr(risk._History, "__init__", early)


def late_skill(monkeypatch):
    honest = simulator.skill
    monkeypatch.setattr(simulator, "skill", lambda record, day, h: honest(record, day.max, h))


def late_costs(monkeypatch):
    honest = costs.liquidity
    monkeypatch.setattr(
        costs,
        "liquidity",
        lambda rows: honest(rows.with_columns(pl.col("volume").mean().over("symbol"))),
    )


@pytest.mark.parametrize("plant", [None, late_risk, late_skill, late_costs])
def test_the_audit_covers_risk_skill_and_costs(funded, monkeypatch, plant):
    funded.configure(portfolio={"cost_bps": 10})
    if plant:
        plant(monkeypatch)
    problems = [
        f.problem for f in audit_study(funded.study_file, funded.folder, fold=0) if f.problem
    ]
    assert bool(problems) == bool(plant) and all("table fund_" in problem for problem in problems)
