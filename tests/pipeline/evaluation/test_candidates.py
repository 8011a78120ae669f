import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from support.evaluation import (
    assert_same_tables,
    awkward_panel,
    by_feature,
    close,
    dates_of,
    evaluate,
    grid,
    plain_ic,
    ranks,
)
from support.factors import NAMES, french_factors

from panelgrove.errors import InputError
from panelgrove.evaluation import mean_test
from panelgrove.evaluation.alphas import regress

PANEL = awkward_panel(firms=150).with_columns(pl.col("group").str.head(1))
FRENCH = french_factors()
CONTROLS = ["gappy", "negative", "signal"]


@pytest.fixture(scope="module")
def result():
    return evaluate(
        PANEL,
        size="size",
        group="group",
        factors=FRENCH,
        candidates="cop*",
        controls=CONTROLS,
        settings={"breakpoints": "1"},
    )


def estimate(result, **keys):
    return result.candidate_tests.filter(**keys)["estimate"].to_list()


def groups_of(column, groups=5):
    return (ranks(column) - 1) * groups // max(column.count(), 1)


def between(date, top, bottom, weighted=False):
    means = []
    for leg in (top, bottom):
        held = date.filter(leg).with_columns(pl.col("label").fill_null(0))
        weights = held["size"].fill_null(0) if weighted else np.ones(held.height)
        means.append(np.average(held["label"], weights=weights) if sum(weights) else np.nan)
    return means[0] - means[1] if date["label"].count() else np.nan


def spread(date, feature="copy", groups=5, weighted=False, least=30):
    if date[feature].count() < least:
        return np.nan
    group = groups_of(date[feature], groups)
    return between(date, group == np.nanmax(group), group == np.nanmin(group), weighted)


def mean_over_dates(measure):
    return np.nanmean([measure(date) for date in dates_of(PANEL)])


def slope(date, names):
    """The slope on the first, and each row's share of its error."""
    x = np.nan_to_num([(ranks(date[n]) - 0.5) / date[n].count() - 0.5 for n in names]).T
    kept = date["label"].is_not_null().to_numpy()
    if date.drop_nulls([names[0], "label"]).height < 30:
        return np.nan, {}
    fit = sm.OLS(date["label"].to_numpy()[kept], sm.add_constant(x[kept])).fit()
    shares = fit.model.pinv_wexog[1] * fit.resid
    return fit.params[1], dict(zip(date["symbol"].filter(kept), shares, strict=True))


@pytest.mark.parametrize("weights", ["equal", "value"])
def test_every_sort_equals_a_plain_loop(result, weights):
    weighted = weights == "value"

    def by_subset(date):
        inside = date.filter(group="1").drop_nulls("copy")["copy"]
        if len(inside) < 10:
            return np.nan
        group, value = groups_of(inside), pl.col("copy")
        top, bottom = inside.filter(group == 4).min(), inside.filter(group == 0).max()
        return between(date, value >= top, value <= bottom, weighted)

    loops = {
        "5 groups": lambda d: spread(d, weighted=weighted),
        "10 groups": lambda d: spread(d, groups=10, weighted=weighted),
        "without small firms": lambda d: spread(
            d.filter(groups_of(d["size"]) > 0), weighted=weighted
        ),
        "breakpoints from 1": by_subset,
    }
    for case, loop in loops.items():
        close(estimate(result, test="sort", case=case, weights=weights), [mean_over_dates(loop)])


def test_costs_are_paid_on_what_is_traded():
    rank = np.arange(50.0)
    label = np.random.default_rng(0).normal(0, 1e-9, (30, 50))
    flipping = np.where(np.arange(30)[:, None] % 2, rank, -rank)
    found = evaluate(grid(30, 50, x=flipping, label=label), "x", candidates="x")
    # The first date buys two legs, and each later one replaces both.
    close(np.abs(estimate(found, case="net of costs")), [0.001 * (2 + 29 * 4) / 30], 1e-8)


@pytest.mark.parametrize(("test", "by"), [("size_sort", "size"), ("double_sort", "gappy")])
def test_double_sorts_equal_a_plain_loop(result, test, by):
    cells = np.array(
        [
            [spread(d.filter(groups_of(d[by]) == g), least=10) for g in range(5)]
            for d in dates_of(PANEL)
        ]
    )
    cells = cells[~np.isnan(cells).all(axis=1)]
    expected = [*np.nanmean(cells, axis=0), np.nanmean(cells, axis=1).mean()]
    close(estimate(result, test=test, case=by), expected)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_fama_macbeth_equals_statsmodels(result):
    sets = [[], *([name] for name in CONTROLS), CONTROLS]
    expected = [mean_over_dates(lambda d, s=s: slope(d, ["copy", *s])[0]) for s in sets]
    close(estimate(result, test="fama_macbeth"), expected, 1e-10)
    row = by_feature(result.tradability)["signal"]
    named = row["fama_macbeth_controls"].split(", ")
    assert (named[0], len(named)) == ("copy", 6)
    close(
        [row["fama_macbeth"]], [mean_over_dates(lambda d: slope(d, ["signal", *named])[0])], 1e-10
    )


def test_the_firm_terms_equal_sums_over_pairs_of_dates():
    rng = np.random.default_rng(0)
    x, z, lasting = rng.normal(size=(3, 60))
    panel = grid(30, 60, x=x, z=z + x, label=0.1 * lasting + rng.normal(0, 0.1, (30, 60)))
    row = by_feature(evaluate(panel, ["x", "z"]).tradability)["x"]
    slopes, errors = zip(*(slope(date, ["x", "z"]) for date in dates_of(panel)), strict=True)
    labels, side = panel["label"].to_numpy().reshape(30, 60), groups_of(pl.Series(x))
    top, bottom = labels[:, side == 4], labels[:, side == 0]
    legs = np.hstack([(leg - leg.mean(axis=1, keepdims=True)) / 11 for leg in (top, -bottom)])
    for name, series, shares in (
        ("fama_macbeth", slopes, np.array([list(date.values()) for date in errors])),
        ("spread", top.mean(axis=1) - bottom.mean(axis=1), legs),
    ):
        covariance = 2 * np.triu(shares @ shares.T, 1).sum()
        close([row[f"{name}_t"]], [mean_test(series, firm_covariance=covariance).t], 1e-8)
        assert abs(row[f"{name}_t"]) < abs(mean_test(series).t) / 2


def test_a_position_without_a_label_earns_nothing_in_the_firm_term_too():
    rng = np.random.default_rng(0)
    x, lasting = rng.normal(size=(2, 60))
    label = 0.1 * lasting + rng.normal(0, 0.1, (30, 60))
    label[rng.random(label.shape) < 0.15] = np.nan
    frames = (grid(30, 60, x=x, label=values) for values in (label, np.nan_to_num(label)))
    missing, zero = (evaluate(frame, "x", candidates="x") for frame in frames)
    columns = ["spread", "spread_firm_se", "spread_t"]
    close(missing.tradability[columns], zero.tradability[columns])
    assert missing.tradability["spread_firm_se"][0] > 0
    assert_frame_equal(*(found.candidate_tests.filter(test="sort") for found in (missing, zero)))


def test_spanning_equals_statsmodels(result):
    spreads = np.array([[spread(d, n) for n in ("copy", *CONTROLS)] for d in dates_of(PANEL)])
    fit = sm.OLS(
        spreads[:, 0], sm.add_constant(np.nan_to_num(spreads[:, 1:])), missing="drop"
    ).fit()
    close(estimate(result, test="spanning"), fit.params)
    close(result.candidate_verdicts["spanning"], fit.params[:1])


@pytest.mark.parametrize("horizon", [1, 3])
def test_alphas_equal_statsmodels_on_the_periods_earned(result, horizon):
    found = result if horizon == 1 else evaluate(PANEL, size="size", factors=FRENCH, horizon=3)
    growth = pl.col(NAMES) / 100 + 1
    ahead = FRENCH.select("date", growth.log().rolling_sum(horizon).exp().shift(-horizon) - 1)
    rows = found.spread_timeseries.filter(feature="copy").join(
        ahead, left_on="timestamp", right_on="date"
    )
    for weights, column in (("equal", "spread"), ("value", "spread_vw")):
        for model, names in (("market", NAMES[:1]), ("all", NAMES)):
            x = sm.add_constant(rows[names].to_numpy())
            fit = sm.OLS(rows[column].to_numpy(), x, missing="drop").fit()
            keys = {"feature": "copy", "factors": model, "weights": weights}
            alpha, loadings = (
                found.factor_alphas.filter(**keys),
                found.factor_loadings.filter(**keys),
            )
            close([*alpha["alpha"], *loadings["loading"]], fit.params, 1e-10)
            close(alpha["r_squared"], [fit.rsquared], 1e-10)
            if horizon == 1:
                own = found.candidate_tests.filter(test="alpha", case=model, weights=weights)
                close(own["t"], [*alpha["t"], *loadings["t"]], 1e-9)


def test_a_regression_on_nothing_is_the_mean_test_and_errs_as_stated():
    rng = np.random.default_rng(0)
    x = rng.standard_t(4, (80, 4)) + 0.3
    y = x.sum(axis=1, keepdims=True) + rng.standard_t(4, (80, 4000)) * (1 + np.abs(x[:, :1]))
    alone = regress(y[:, :1], x[:, :0], 1, np.zeros(1))
    close([alone.t[0, 0], alone.p_value[0, 0]], [mean_test(y[:, 0]).t, mean_test(y[:, 0]).p_value])
    fits = regress(y, x, 1, np.zeros(4000))
    assert 0.03 < (fits.p_value[:, 0] < 0.05).mean() < 0.07
    robust = sm.OLS(y[:, 0], sm.add_constant(x)).fit(cov_type="HC2")
    assert fits.t[0] == pytest.approx(robust.tvalues, rel=0.4)


@pytest.fixture(scope="module")
def market():
    rng = np.random.default_rng(1)
    a, b, new, blur, noise = rng.normal(size=(5, 60, 300))
    premium = rng.normal(0.1, 0.1, (60, 1))
    label = 0.1 * (premium * a + 0.08 * b - 0.07 * new + noise)
    known = {"a": a, "b": b, "new": new, "blurred": a + 0.5 * blur, "total": a + b}
    return grid(60, 300, **known, same=np.exp(b), leak=label + 0.01 * blur, label=label)


def test_only_an_independent_signal_adds(market):
    names = ["new", "blurred", "total", "same", "leak"]
    found = evaluate(market, ["a", "b", *names], candidates=names)
    rows = by_feature(found.candidate_verdicts)
    assert [name for name in names if rows[name]["adds"]] == ["new"]
    assert rows["blurred"]["controls"].startswith("a, total")
    assert not any("leak" in row["controls"] for row in rows.values())
    assert "reproduce it exactly" in rows["same"]["verdict"]
    assert "contain the label" in rows["leak"]["verdict"]
    assert "It seems to repeat a: " in rows["blurred"]["verdict"]
    assert "It seems to repeat b: " in rows["same"]["verdict"]
    assert rows["new"]["verdict"] in repr(found)
    assert found.summary().filter("adds")["feature"].to_list() == ["new"]
    representatives = found.ledger.filter("cluster_representative")["feature"]
    assert {"a", "b"} <= set(representatives)


def test_a_noisy_copy_never_represents_its_original(market):
    rng = np.random.default_rng(0)
    copies = {f"copy{n}": pl.col("a") + 0.3 * pl.Series(rng.normal(size=18000)) for n in range(12)}
    ledger = evaluate(
        market.with_columns(**copies), ["a", "copy*"], windows=1, window_length=1, tradable=False
    ).ledger
    assert ledger.sort("median_fold_ic")["feature"][-1] != "a"
    assert ledger.filter("cluster_representative")["feature"].to_list() == ["a"]


def test_the_additions_for_all_features(result):
    ic = result.ic_timeseries.filter(feature="negative")["ic"].drop_nulls()
    row = by_feature(result.ledger)["negative"]
    close([row["ic_ir"], row["hit_rate"]], [ic.mean() / ic.std(), (ic < 0).mean()])
    for by, group, rows in (
        ("sector", "2", lambda d: d.filter(group="2")),
        ("size", "5", lambda d: d.filter(groups_of(d["size"]) == 4)),
    ):
        cells = [rows(date).drop_nulls(["gappy", "label"]) for date in dates_of(PANEL)]
        ics = [plain_ic(*(list(c[n]) * 3 for n in ("gappy", "label"))) for c in cells]
        found = result.ic_by_group.filter(feature="gappy", by=by, group=group)
        close(found["ic_mean"], [np.nanmean(ics)])
    matrix = result.feature_correlations
    assert matrix.height == result.ledger.height**2
    pairs = result.correlated_pairs.drop("same_cluster")
    assert_frame_equal(matrix.join(pairs, on=["feature_a", "feature_b"], how="semi"), pairs)


@pytest.mark.parametrize("timing", ["same_period", "price"])
def test_other_timings_give_the_tables_of_a_forward_label(market, timing):
    earned = pl.col("label").shift().over("symbol")
    given = (
        earned if timing == "same_period" else (1 + earned.fill_null(0)).cum_prod().over("symbol")
    )
    options = {"holdout_start": "2004-06-01", "factors": FRENCH.to_pandas().set_index("date")}
    found = evaluate(market.with_columns(label=given), "[ab]", timing=timing, **options)
    expected = evaluate(market, ["a", "b"], **options)
    names = ("ledger", "tradability", "ic_decay", "factor_alphas")
    assert_same_tables(
        *({n: getattr(r, n) for n in names} for r in (found, expected)), abs_tol=1e-9
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": "blured"}, "Did you mean 'blurred'"),
        ({"candidates": "a", "controls": "x*"}, "`controls` has"),
        ({"candidates": "a", "settings": {"breakpoints": "NYSE"}}, "marks no firm"),
        ({"candidates": "a", "settings": {"breakpoints": "blurred"}}, "more than two values"),
        ({"factors": FRENCH.head(60)}, "cover none"),
        ({"features": "*"}, "named like a future return"),
    ],
)
def test_mistakes_are_refused_with_a_remedy(market, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(market.with_columns(fwd_ret="label"), **{"features": ["a", "blurred"]} | options)
