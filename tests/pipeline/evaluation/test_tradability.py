import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support.evaluation import (
    FEATURES,
    as_panel,
    awkward_panel,
    by_feature,
    close,
    dates_of,
    evaluate,
    grid,
    plain_correlation,
    plain_groups,
    plain_ic,
    ranks,
    trading_block,
)

from panelgrove.evaluation import mean_test
from panelgrove.evaluation.trading.summary import trading_tables
from panelgrove.portfolio import backtest
from panelgrove.study.triage import TriageSettings

PANEL = awkward_panel(months=26)
DATES = {date["period"][0]: date for date in dates_of(PANEL)}
ROLES = {"size": "size", "group": "group"}
CONTROLS = {
    feature: [name for name in ("gappy", "negative", "signal") if name != feature]
    for feature in FEATURES
} | {"copy": ["gappy", "negative"]}
LEDGER = pl.DataFrame({"feature": FEATURES}).with_columns(
    ic_mean=pl.when(feature="negative").then(-0.1).otherwise(0.1), firm_se=0.0
)


def statistics_of(frame=PANEL, roles=ROLES, **label):
    return trading_block(as_panel(frame, **roles, **label), controls=CONTROLS).by_date


def found(column, feature, statistics):
    return statistics.filter(feature=feature)[column]


@pytest.fixture(scope="module")
def statistics():
    return statistics_of()


def holdings(date, feature, pick, weighted):
    """Symbol to weight in the leg that `pick` chooses, or nothing where there are no legs."""
    if date is None or date[feature].count() < 30 or date[feature].drop_nulls().n_unique() < 2:
        return {}
    groups = plain_groups(date[feature])
    leg = date.filter(groups == pick(groups))
    weights = leg["size"].fill_null(0).to_numpy() if weighted else np.ones(leg.height)
    return dict(zip(leg["symbol"], weights / weights.sum(), strict=True))


def earlier_or_later(date, other, values):
    """`values` of the date `other`, lined up with the firms of `date`."""
    known = {} if other is None else dict(zip(other["symbol"], values(other), strict=True))
    return np.array([known.get(symbol) for symbol in date["symbol"]], dtype=float)


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("feature", ["signal", "gappy", "dummy", "tied", "flat"])
def test_legs_turnover_and_autocorrelation_equal_plain_loops(feature, horizon):
    panel = PANEL.with_columns(pl.col("label") / 10)
    dates = {date["period"][0]: date for date in dates_of(panel)}
    statistics = statistics_of(panel, horizon=horizon, variant="two_class")
    for leg, pick in (("top", np.nanmax), ("bottom", np.nanmin)):
        for kind in ("", "_vw"):
            returns, turnover = [], []
            for period, date in dates.items():
                now = holdings(date, feature, pick, kind)
                then = holdings(dates.get(period - horizon), feature, pick, kind)
                if then:
                    earned = dict(dates[period - horizon].select("symbol", "label").iter_rows())
                    then = {firm: w * (1 + (earned[firm] or 0)) for firm, w in then.items()}
                labels = dict(date.select("symbol", "label").drop_nulls().iter_rows())
                earns = sum(labels.get(firm, 0) * weight for firm, weight in now.items())
                returns.append(earns if now and labels else None)
                traded = sum(abs(now.get(firm, 0) - then.get(firm, 0)) for firm in now | then)
                turnover.append(traded / 2 if now and then else None)
            close(found(leg + kind, feature, statistics), returns)
            close(found(f"turnover_{leg}{kind}", feature, statistics), turnover)
    autocorrelation = [
        plain_correlation(
            ranks(date[feature]),
            earlier_or_later(date, DATES.get(period - horizon), lambda d: ranks(d[feature])),
        )
        for period, date in DATES.items()
    ]
    close(found("rank_autocorrelation", feature, statistics), autocorrelation)


@pytest.mark.parametrize("feature", ["signal", "gappy", "dummy", "flat"])
def test_decay_and_ic_without_small_firms_equal_scipys(statistics, feature):
    for lag in (1, 2, 12):
        expected = [
            plain_ic(d[feature], earlier_or_later(d, DATES.get(p + lag - 1), lambda d: d["label"]))
            for p, d in DATES.items()
        ]
        close(found(f"ic_lag_{lag}", feature, statistics), expected)
    large = [date.filter(plain_groups(date["size"]) > 0) for date in DATES.values()]
    close(
        found("ic_ex_small", feature, statistics), [plain_ic(d[feature], d["label"]) for d in large]
    )


@pytest.mark.parametrize("roles", [ROLES, {"size": "size"}, {"group": "group"}])
@pytest.mark.parametrize("feature", ["signal", "gappy", "dummy", "flat"])
def test_neutral_ic_is_the_correlation_of_least_squares_residuals(feature, roles):
    expected = []
    for date in DATES.values():
        sectors = date["group"].to_dummies() if "group" in roles else np.ones(date.height)
        size = ranks(date["size"]) if "size" in roles else np.zeros(date.height)
        data = np.column_stack([ranks(date[feature]), ranks(date["label"]), size, sectors])
        data = data[~np.isnan(data).any(axis=1)]
        left = data[:, :2] - data[:, 2:] @ np.linalg.lstsq(data[:, 2:], data[:, :2])[0]
        expected.append(plain_correlation(*left.T) if (left**2).sum(axis=0).min() > 1e-9 else None)
    close(found("ic_neutral", feature, statistics_of(roles=roles)), expected)


@pytest.mark.parametrize("feature", ["signal", "copy", "gappy", "dummy", "sparse", "flat"])
def test_fama_macbeth_slopes_equal_least_squares(statistics, feature):
    expected = []
    for date in DATES.values():
        names = [feature, *CONTROLS[feature]]
        x = np.nan_to_num([(ranks(date[n]) - 0.5) / date[n].count() - 0.5 for n in names]).T
        if date.drop_nulls([feature, "label"]).height < 30 or not x[:, 0].any():
            expected.append(None)
        else:
            fit = sm.OLS(date["label"].to_numpy(), sm.add_constant(x), missing="drop").fit()
            expected.append(fit.params[1])
    close(found("fama_macbeth", feature, statistics), expected, 1e-10)


def test_a_constant_control_controls_for_nothing():
    flat = statistics_of(PANEL.with_columns(negative=1.0))
    absent = statistics_of(PANEL.with_columns(negative=pl.lit(None, pl.Float64)))
    close(found("fama_macbeth", "tied", flat), found("fama_macbeth", "tied", absent))
    assert found("fama_macbeth", "tied", flat).count() > 20


def test_the_summary_reduces_and_annualises_the_series():
    panel = as_panel(
        PANEL.with_columns(following="label"), horizon=3, next_return="following", **ROLES
    )
    block = trading_block(panel, controls=CONTROLS)._replace(shares={})
    statistics, flat = block.by_date, pl.Series([0.001])
    tables = trading_tables([block], LEDGER, CONTROLS, flat, panel.spec, TriageSettings(), [{}, {}])
    row, own = by_feature(tables["tradability"])["negative"], statistics.filter(feature="negative")
    for kind in ("", "_vw"):
        spread = own[f"top{kind}"] - own[f"bottom{kind}"]
        test = mean_test(spread, horizon=3)
        traded = 2 * (own[f"turnover_top{kind}"].mean() + own[f"turnover_bottom{kind}"].mean())
        expected = {
            f"spread{kind}": spread.mean(),
            f"spread{kind}_t": test.t,
            f"spread{kind}_p": test.p_value,
            f"annual_spread{kind}": 4 * spread.mean(),
            f"sharpe{kind}": 2 * spread.mean() / spread.std(),
            f"break_even_cost{kind}": -spread.mean() / traded,
            f"top{kind}": own[f"top{kind}"].mean(),
            "fama_macbeth": own["fama_macbeth"].mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
        close(tables["spread_timeseries"].filter(feature="negative")[f"spread{kind}"], spread)
    assert row["unavailable"] is None
    decay = tables["ic_decay"].filter(feature="negative", lag=2)
    close(decay["p_value"], [mean_test(own["ic_lag_2"]).p_value])


def test_a_size_bet_has_no_neutral_ic():
    rng = np.random.default_rng(0)
    size, (blur, noise) = rng.normal(size=200), rng.normal(size=(2, 30, 200))
    panel = grid(30, 200, size=np.exp(size), proxy=size + 0.5 * blur, label=0.2 * size + noise)
    result = evaluate(panel, ["proxy", "size"], size="size")
    rows = by_feature(result.tradability)
    assert by_feature(result.ledger)["proxy"]["ic_mean"] > 0.14
    assert abs(rows["proxy"]["ic_neutral"]) < 0.03
    assert rows["size"]["ic_neutral"] is None


def test_value_weights_in_a_fixed_ranking_only_drift_while_equal_weights_are_traded_back():
    order, label = np.arange(100.0), np.resize([0.1, -0.1], 100) * np.resize([1, 0], (30, 1))
    label[2::4] *= -1
    label[2::4] /= 1 + label[:-2:4]
    size = np.vstack([np.ones(100), np.cumprod(1 + label, axis=0)[:-1]])
    panel = grid(30, 100, fixed=np.tile(order, (30, 1)), size=size, label=label)
    row = by_feature(evaluate(panel, ["fixed"], size="size").tradability)["fixed"]
    assert row["turnover_top_vw"] == pytest.approx(0, abs=1e-12)
    assert row["turnover_top"] == pytest.approx(np.abs(label[:-1]).mean() / 2)

    still = by_feature(evaluate(panel.with_columns(label=0.0), ["fixed"]).tradability)["fixed"]
    assert (still["turnover_top"], still["break_even_cost"]) == (0, None)


def test_a_spread_that_loses_in_the_ics_direction_has_a_negative_break_even_cost():
    rng = np.random.default_rng(0)
    feature, noise = rng.normal(size=(2, 30, 200))
    label = 0.01 * (0.2 * feature + noise)
    label[np.arange(30), feature.argmin(axis=1)] = 3
    result = evaluate(grid(30, 200, up=feature, down=-feature, label=label), ["up", "down"])
    rows, ledger = by_feature(result.tradability), by_feature(result.ledger)
    assert ledger["up"]["ic_mean"] > 0 > rows["up"]["spread"]
    assert rows["down"]["break_even_cost"] == pytest.approx(rows["up"]["break_even_cost"])
    assert rows["up"]["break_even_cost"] < 0


def test_a_spread_is_a_backtest_of_the_feature_and_says_when_it_was_earned():
    spreads = evaluate(PANEL, ["signal"], size="size").spread_timeseries
    names = {"label": "label", "date": "timestamp", "entity": "symbol", "size": "size"}
    for column, weights in (("spread", "equal"), ("spread_vw", "value")):
        returns = backtest(PANEL, score="signal", weights=weights, **names).returns
        both = spreads.drop_nulls(column).join(returns, on=["timestamp", "earned"])
        assert both.height > 20
        close(both[column], both["gross"])
    assert spreads["earned"].equals(spreads["timestamp"].dt.offset_by("1mo").dt.month_end())


def test_without_firm_ids_nothing_follows_firms_and_the_table_says_why():
    result = evaluate(PANEL, entity=None)
    row = by_feature(result.tradability)["signal"]
    assert row["turnover_top"] is row["rank_autocorrelation"] is row["break_even_cost"] is None
    assert "panel.entity" in row["unavailable"]
    assert result.ic_decay.is_empty()
    close(row["spread"], by_feature(evaluate(PANEL).tradability)["signal"]["spread"])


def test_an_overlapping_forward_label_has_no_decay():
    result = evaluate(PANEL, horizon=3)
    assert result.ic_decay.is_empty()
    assert "single-period returns" in result.tradability["unavailable"][0]


def test_a_sector_code_of_nan_is_no_sector():
    code = pl.when(pl.col("symbol").rank("dense") % 3 == 0).then(np.nan).otherwise(10.0)
    result = evaluate(PANEL.with_columns(group=code), ["signal"], group="group")
    assert result.ic_by_group["group"].to_list() == ["10.0"]
