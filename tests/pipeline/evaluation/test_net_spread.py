"""Spreads after costs, and without small firms."""

import polars as pl
import pytest
from support.evaluation import FEATURES, as_block, awkward_panel, close, make_study

from panelgrove.evaluation import mean_test, rank_block, tradability, trading_statistics

PANEL = awkward_panel(months=26)
LEDGER = pl.DataFrame({"feature": FEATURES}).with_columns(
    ic_mean=pl.when(feature="negative").then(-0.1).otherwise(0.1),
    firm_se=0.0,
)
STUDY = make_study(panel={"size": "size"}, triage={"min_obs": 15}, portfolio={"cost_bps": 25})


def statistics(panel, previous=None):
    earlier = None if previous is None else rank_block(as_block(previous), STUDY)
    ranked, controls = rank_block(as_block(panel), STUDY), dict.fromkeys(FEATURES, ())
    return trading_statistics(ranked, earlier, None, LEDGER, STUDY, controls)


@pytest.fixture(scope="module")
def whole():
    return statistics(PANEL)


def test_without_small_firms_is_the_same_as_blanking_them_beforehand(whole):
    size = pl.col("size")
    large = ((size.rank() - 1) / size.count()).over("period") >= 0.2
    blanked = statistics(PANEL.with_columns(pl.when(large).then(pl.col(FEATURES))))
    later = pl.col("period") >= 13
    halves = [
        statistics(PANEL.filter(~later)),
        statistics(*(PANEL.filter(c) for c in (later, ~later))),
    ]
    for column in ("top", "bottom", "turnover_top", "turnover_bottom"):
        assert blanked[column].count() and not blanked[column].equals(whole[column])
        for found in (whole, pl.concat(halves)):
            close(found[f"{column}_ex_small"], blanked[column])


@pytest.mark.parametrize("firms", ["", "_ex_small"])
@pytest.mark.parametrize(("feature", "side"), [("signal", 1), ("negative", -1)])
def test_the_net_spread_is_traded_as_the_ic_points_and_pays_for_both_legs(
    whole, feature, side, firms
):
    row = tradability(whole, STUDY)["tradability"].filter(feature=feature).row(0, named=True)
    dates = whole.filter(feature=feature).fill_nan(None)
    replaced = dates[f"turnover_top{firms}"].mean() + dates[f"turnover_bottom{firms}"].mean()
    net = side * (dates[f"top{firms}"] - dates[f"bottom{firms}"]) - 2 * replaced * 0.0025
    assert row[f"turnover{firms}"] == pytest.approx(replaced / 2)
    assert row[f"annual_net_spread{firms}"] == pytest.approx(12 * net.mean())
    assert row[f"net_spread{firms}_p"] == pytest.approx(mean_test(net.to_numpy()).p_value)
