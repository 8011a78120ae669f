"""Halts in the simulator, and the features' fast path held to it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from support.evaluation import as_panel, awkward_panel, close

import panelgrove as pg
from panelgrove.evaluation.trading.carried import carried_legs
from panelgrove.portfolio import ProportionalCosts, QuantileWeights, simulate
from panelgrove.study.triage import TriageSettings


def with_halts(panel, flags):
    rng = np.random.default_rng(0)
    periods = pl.DataFrame({"period": range(panel.rows["period"].max() + 3)})
    cells = panel.rows.select("symbol").unique().sort("symbol").join(periods, how="cross")
    value = np.where(rng.random(len(cells)) < 0.1, np.nan, rng.normal(0, 0.1, len(cells)))
    drawn = {name: rng.random(len(cells)) < share for name, share in flags.items()}
    return panel.replace(executions=cells.with_columns(value=value, **drawn), returns=None)


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("flags", [{"can_buy": 0.8, "can_sell": 0.8}, {"suspended": 0.2}])
def test_the_fast_path_carries_what_the_simulator_does(flags, horizon):
    frame = awkward_panel(months=20).with_columns(cost=pl.int_range(pl.len()) % 90 + 5.0)
    panel = with_halts(as_panel(frame, size="size", cost="cost", horizon=horizon), flags)
    panel, costs = panel.select(["signal", "gappy"]), ProportionalCosts()
    ledger = pl.DataFrame({"feature": panel.features, "ic_mean": [1.0, -1.0]})
    limits = TriageSettings(min_obs=3)
    _, fast = carried_legs(panel, panel.features, panel.select, ledger, costs, limits)
    for suffix in ("", "_vw"):
        for at, sign in enumerate([1, -1]):
            policy = Turned(QuantileWeights(by_size=bool(suffix)), sign)
            run = simulate(panel, panel.ranks[at].astype(float), policy, costs).returns
            own = {name: values[:, at] / horizon for name, values in fast.items()}
            gross = sign * (own[f"top{suffix}"] - own[f"bottom{suffix}"])
            close(np.where(run["gross"].is_null(), np.nan, gross), run["gross"].to_numpy())
            close(
                2 * (own[f"turnover_top{suffix}"] + own[f"turnover_bottom{suffix}"]),
                run["traded"].to_numpy(),
            )
            close(own[f"cost{suffix}"], run["spread"].to_numpy())


class Turned:
    def __init__(self, policy, sign):
        self.policy, self.sign = policy, sign

    def weights(self, snapshot):
        return self.sign * self.policy.weights(snapshot).weights


def months(values, timing):
    """Firm A is always the favourite and B the opposite, which earns nothing."""
    days = pl.date_range(date(2020, 1, 1), date(2020, 6, 1), "1mo", eager=True)
    flat = [1.0 if timing == "price" else 0.0] * 6
    rows = {"timestamp": [*days] * 2, "symbol": [*"AAAAAABBBBBB"], "x": [1.0] * 6 + [0.0] * 6}
    frame = pl.DataFrame(rows | {"y": [*values, *flat]})
    return pg.Panel(frame, date="timestamp", entity="symbol", label="y", timing=timing)


@pytest.mark.parametrize(
    ("timing", "values"),
    [("price", [10, 11, None, None, 3.3, 3.3]), ("same_period", [0, 0.1, None, None, -0.7, 0])],
)
def test_a_gap_in_a_panels_own_returns_is_earned_by_the_position_before_it(timing, values):
    panel = months([None if v is None else float(v) for v in values], timing)
    halted = (panel.rows["symbol"] == "A") & panel.rows["timestamp"].dt.month().is_in([3, 4])
    scores = np.where(halted, np.nan, panel.values("x"))
    run = simulate(panel, scores, pg.RankWeights(), ProportionalCosts())
    assert run.returns["gross"][:5].to_list() == pytest.approx([0.1, 0, 0, -0.7, 0])
    assert len(run.stranded) == 0


def test_an_order_against_a_limit_is_dropped_whatever_the_policy():
    panel, seen = months([10.0] * 6, "price"), []
    first = panel.rows["period"][0]
    locks = {
        "symbol": ["A", "B"],
        "period": first,
        "value": 0.5,
        "can_buy": False,
        "can_sell": True,
    }

    class Stubborn:
        def weights(self, snapshot):
            seen.append((snapshot.can_buy.tolist(), snapshot.can_sell.tolist()))
            return [1, -1]

    locked = panel.replace(executions=pl.DataFrame(locks))
    run = simulate(locked, panel.values("x"), Stubborn(), ProportionalCosts())
    assert seen[:2] == [([False] * 2, [True] * 2), ([True] * 2, [True] * 2)]
    assert run.returns.select("gross", "traded").rows()[:2] == [(-0.5, 1), (0, 1.5)]


def test_a_papers_highest_portfolio_is_the_long_leg_that_is_carried():
    panel = with_halts(as_panel(awkward_panel(months=20)), {"suspended": 0.2}).window(0, 12)
    found = pg.paper_tables(panel, "signal").sorts.filter(group="5")["estimate"].item()
    scores = panel.ranks[panel.features.index("signal")].astype(float)
    run = simulate(panel, scores, QuantileWeights(), ProportionalCosts())
    plain = pg.paper_tables(panel.replace(executions=None), "signal").sorts["estimate"][4]
    assert found == pytest.approx(run.returns["long"].mean()) != plain
