"""Spreads after costs and without small firms, held to the simulator."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from support.evaluation import (
    FEATURES,
    as_panel,
    assert_same_tables,
    awkward_panel,
    by_feature,
    close,
    grid,
    trading_block,
)

from panelgrove.evaluation import mean_test, tradability, triage
from panelgrove.evaluation.trading.blocks import stored_tradability
from panelgrove.portfolio import ProportionalCosts, QuantileWeights, simulate
from panelgrove.study.triage import TriageSettings


def costly_panel():
    """15% more of the labels are missing, and costs differ by firm and date, with gaps."""
    frame, rng = awkward_panel(months=30), np.random.default_rng(1)
    labelled, stated = (pl.Series(rng.random(frame.height) > share) for share in (0.15, 0.3))
    cost = pl.Series(rng.uniform(5, 200, frame.height))
    return frame.with_columns(
        label=pl.when(labelled).then("label"), cost=pl.when(stated).then(cost)
    )


FRAME = costly_panel()


@dataclass(frozen=True)
class WithFees(ProportionalCosts):
    def rates(self, rows):
        rates = super().rates(rows)
        return rates._replace(borrow=3 * rates.spread)


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("weights", ["", "_vw"])
def test_the_fast_path_earns_trades_and_pays_what_the_simulator_does(weights, horizon):
    panel = as_panel(FRAME, size="size", cost="cost", horizon=horizon)
    fast = trading_block(panel, WithFees(), min_obs=3).by_date
    policy = QuantileWeights(by_size=bool(weights))

    def of(name):
        return pl.col(name + weights)

    for feature in ("signal", "gappy", "tied", "dummy", "sparse"):
        run = simulate(panel, panel.values(feature), policy, WithFees())
        slow = run.returns.select(pl.col("gross", "traded", "spread", "borrow") * horizon)
        own = fast.filter(feature=feature).select(
            gross=of("top") - of("bottom"),
            traded=2 * (of("turnover_top") + of("turnover_bottom")),
            spread=of("cost"),
            borrow=of("borrow_bottom"),
        )
        close(own["gross", "borrow"], slow["gross", "borrow"])
        # A trade counts where it replaces the portfolio of exactly one horizon earlier.
        periods = panel.calendar["period"]
        follows = (periods - horizon).is_in(periods.implode())
        assert own["traded"].is_not_null().equals(follows)
        close(*(table.filter(follows)["traded", "spread"] for table in (own, slow)))


def test_without_small_firms_is_the_same_as_blanking_them_beforehand():
    size = pl.col("size")
    large = ((size.rank() - 1) / size.count()).over("period") >= 0.2
    whole, blanked = (
        trading_block(as_panel(frame, size="size", cost="cost"), WithFees(), min_obs=15).by_date
        for frame in (FRAME, FRAME.with_columns(pl.when(large).then(pl.col(FEATURES))))
    )
    for column in ("top", "bottom", "turnover_top", "turnover_bottom", "cost", "borrow_top"):
        assert blanked[column].count() and not blanked[column].equals(whole[column])
        close(whole[f"{column}_ex_small"], blanked[column])


@pytest.mark.parametrize("cost", [None, "cost"])
def test_the_net_spread_is_traded_as_the_ic_points_and_pays_for_both_legs(cost):
    panel, costs = as_panel(FRAME, size="size", cost=cost), WithFees(25)
    rows = by_feature(triage(panel, costs=costs).tradability)
    statistics = trading_block(panel, costs).by_date
    for feature, side, short in (("signal", 1, "bottom"), ("negative", -1, "top")):
        row, dates = rows[feature], statistics.filter(feature=feature)
        for firms in ("_ex_small", ""):
            traded = 2 * (dates[f"turnover_top{firms}"] + dates[f"turnover_bottom{firms}"]).mean()
            paid = dates[f"cost{firms}"].mean() if cost else 0.0025 * traded
            fee = dates[f"borrow_{short}{firms}"]
            net = side * (dates[f"top{firms}"] - dates[f"bottom{firms}"]) - paid - fee
            assert row[f"turnover{firms}"] == pytest.approx(traded / 4)
            assert row[f"annual_net_spread{firms}"] == pytest.approx(12 * net.mean())
        assert (row["cost"], row["borrow"]) == pytest.approx((paid / traded, fee.mean()))
        test = mean_test(net, firm_covariance=(row["spread_firm_se"] * net.count()) ** 2)
        assert row["net_spread_p"] == pytest.approx(test.p_value)


def test_a_column_of_high_costs_leaves_no_net_spread():
    x, noise = np.random.default_rng(0).normal(size=(2, 30, 100))
    frame = grid(30, 100, x=x, label=0.01 * x + 0.1 * noise, bps=500.0)
    cheap, dear = (
        triage(as_panel(frame, "x", cost=cost)).tradability.row(0, named=True)
        for cost in (None, "bps")
    )
    assert (cheap["cost"], dear["cost"]) == (0.001, 0.05)
    assert cheap["net_spread"] > 0 > dear["net_spread"]
    assert dear["net_spread"] == pytest.approx(dear["spread"] - 4 * dear["turnover"] * 0.05)


@pytest.mark.parametrize("horizon", [1, 3])
def test_where_blocks_are_cut_changes_nothing(horizon):
    panel = as_panel(FRAME, size="size", group="group", cost="cost", horizon=horizon)
    spans = [(0, 0), (1, 10), (11, 12), (13, 20), (21, -1)]
    returns = panel.returns

    stored = SimpleNamespace(
        executions=lambda: None,
        features=panel.features,
        spec=panel.spec,
        calendar=panel.calendar,
        blocks=[(panel.dates[first], panel.dates[last]) for first, last in spans],
        load=lambda *dates, features=None: panel.between(*dates),
        returns=lambda *dates: (
            None if returns is None else returns.filter(pl.col("timestamp").is_between(*dates))
        ),
    )
    found = triage(panel, tradable=False)
    given = found.ledger, found.feature_correlations, TriageSettings(), WithFees()
    assert_same_tables(stored_tradability(stored, *given), tradability(panel, *given))
