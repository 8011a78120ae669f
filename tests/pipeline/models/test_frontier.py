"""The frontier model against a dense oracle, and on panels whose truth is known."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm, rankdata, spearmanr
from sklearn.base import clone
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from panelgrove.errors import InputError
from panelgrove.models.frontier import FrontierModel, basis, fits
from panelgrove.models.frontier.mixing import purged_splits


def panel(effect=None, dates=60, firms=120, features=4, seed=0):
    """Persistent features x0..., a date-level `state`, and a return with a common factor."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((features, dates, firms))
    for t in range(1, dates):
        x[:, t] = 0.8 * x[:, t - 1] + 0.6 * x[:, t]
    state = np.broadcast_to(rng.standard_normal((dates, 1)), (dates, firms))
    y = rng.standard_normal((dates, firms)) + 0.2 * rng.standard_normal((dates, 1)) * x[-1]
    y += 0 if effect is None else effect(x, state)
    date, firm = np.indices((dates, firms))
    columns = {"date": date, "firm": firm, "state": state, "y": y}
    columns |= {f"x{k}": values for k, values in enumerate(x)}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def mixed(x, state):
    return 0.1 * x[0] + 0.1 * x[0] * x[1]


def fitted(frame, **params):
    return FrontierModel(**{"entity": "firm"} | params).fit(frame, "y")


def ic(frame, scores):
    dates = frame.with_columns(score=scores).partition_by("date")
    return np.mean([spearmanr(date["score"], date["y"])[0] for date in dates])


def dense_oracle(frame, dates, firms, gamma=4, kappa=0.5, lam=0.04, w=0.25):
    """The manual's formulas with every term of every row written out. The label is demeaned."""
    x = frame.select("^x.$").to_numpy().reshape(dates, firms, -1)
    z = ((rankdata(x, axis=1) - 0.5) / firms - 0.5) * np.sqrt(12)
    k, s = z.shape[2], frame["state"].to_numpy().reshape(dates, firms, 1)
    i, j = np.triu_indices(k)
    cubes = np.sqrt(7) * np.polynomial.Legendre.basis(3)(z / np.sqrt(3))
    q = np.concatenate([z, cubes, z[..., i] * z[..., j], z * (s - s.mean()) / s.std()], axis=2)
    y = frame["y"].to_numpy().reshape(dates, firms)
    y = y - y.mean(axis=1, keepdims=True)
    rows, change = q.reshape(dates * firms, -1), np.diff(q, axis=0).reshape(-1, q.shape[2])
    F, G = (q * y[..., None]).mean(axis=1), np.cov(rows.T, bias=True)
    A = G + kappa * change.T @ change / len(change)

    def prior(v):
        return np.concatenate([v, w**2 * v, w**2 * v[i] * v[j], w**2 * v])

    flat = prior(np.ones(k))
    swing, size = (F - F.mean(axis=0)) ** 2 @ flat, np.diag(G) @ flat
    precision = 1 / np.maximum(swing, np.median(swing) / 2)
    shared = 1 - size * y.var() / firms / swing.mean()
    price = gamma * shared * size / swing.mean()
    lam *= np.sqrt(1000 / firms)

    def three_fits(on):
        p = precision[on] / precision[on].sum()
        mean, M = p @ F[on], A + price * np.cov(F[on].T, bias=True)
        b = np.linalg.solve(M + np.diag(lam / flat), mean)
        B = np.zeros((k, k))
        B[i, j] = b[2 * k : 2 * k + len(i)]
        v = b[:k] ** 2 + np.diag((B + B.T) @ G[:k, :k] @ (B + B.T))
        full = np.linalg.solve(M + np.diag(lam / prior(0.1 + 0.9 * v / v.mean())), mean)
        linear, sparse = np.zeros((2, len(mean)))
        linear[:k] = np.linalg.solve(A[:k, :k] + 0.3 * np.eye(k), mean[:k])
        t2 = mean**2 / (p**2 @ (F[on] - mean) ** 2)
        hurdle = np.where(np.arange(len(mean)) < k, 2 * np.log(k), 2 * np.log(len(mean)) + 4)
        S = t2 > hurdle
        ridge = np.diag(hurdle[S] / (t2 - hurdle)[S] + 0.02)
        sparse[S] = np.linalg.solve(G[S][:, S] + ridge, mean[S])
        return np.array(
            [b / np.sqrt(b @ G @ b) for b in (full, linear, sparse + linear * ~S.any())]
        )

    every, earned, penalties = np.arange(dates), [], []
    for block in np.array_split(every, 5):
        b = three_fits((every < block[0] - 1) | (every > block[-1] + 1))
        earned.append(F[block] @ b.T)
        penalties.append(np.diag(b @ A @ b.T))
    risk = np.sqrt(np.mean(penalties, axis=0) + price * np.vstack(earned).var(axis=0))
    gain = (np.vstack(earned) / risk) @ [[-1, -1], [1, 0], [0, 1]]
    chance = norm.cdf(gain.mean(axis=0) / gain.std(axis=0) * np.sqrt(dates) - norm.ppf(shared))
    odds = np.array([1, *(chance / (1 - chance))])
    b = (odds / risk) @ three_fits(every)
    b *= np.average(F, axis=0, weights=precision) @ b / (b @ G @ b)
    return (rows - rows.mean(axis=0)) @ b, odds / odds.sum()


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_predictions_equal_a_dense_oracle(seed):
    frame = panel(mixed, dates=40, firms=100, seed=seed)
    expected, shares = dense_oracle(frame, 40, 100)
    model = fitted(frame, fit_label="demeaned")
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-4)
    np.testing.assert_allclose(list(model.mix_.values()), shares, atol=1e-3)


def test_a_date_is_scored_alike_alone_and_among_many():
    frame = panel(mixed, dates=150)
    model = fitted(frame)
    alone = np.concatenate([model.predict(date) for date in frame.partition_by("date")])
    assert np.array_equal(model.predict(frame), alone)
    assert np.array_equal(sum(model.explain(frame).by_input.values()), alone)


def test_contributions_add_up_and_split_a_product_evenly():
    frame = panel(mixed)
    model = fitted(frame)
    parts = model.explain(frame).by_input
    assert list(parts) == model.inputs == ["state", "x0", "x1", "x2", "x3"]
    assert np.array_equal(sum(parts.values()), model.predict(frame))
    assert model.bets()["share"].sum() == pytest.approx(1)

    data = model.to_dict()
    data["terms"] = [t for t in data["terms"] if (t["feature"], t["other"]) == ("x0", "x1")]
    halves = FrontierModel.from_dict(data).explain(frame).by_input
    np.testing.assert_allclose(halves["x0"], halves["x1"])


@pytest.mark.parametrize(
    ("effect", "term"),
    [
        (lambda x, s: 0.2 * x[1], "x1"),
        (lambda x, s: 0.2 * x[0] * x[2], "x0 x x2"),
        (lambda x, s: 0.2 * x[2] ** 2, "x2^2"),
        (lambda x, s: 0.2 * x[1] * s, "x1 x state"),
    ],
)
def test_the_largest_bet_is_the_planted_one(effect, term):
    model, later = fitted(panel(effect)), panel(effect, dates=20, seed=1)
    best = model.bets().row(0, named=True)
    assert (best["term"], best["weight"] > 0, best["share"] > 0.7) == (term, True, True)
    assert ic(later, model.predict(later)) > 0.1


def test_it_is_no_worse_than_ridge_where_effects_are_linear():
    def linear(x, state):
        return 0.06 * (x[0] + x[1] - x[2])

    gaps, shares = [], []
    for seed in range(4):
        train, later = (panel(linear, 80, 200, 15, seed + shift) for shift in (0, 100))
        model, x = fitted(train), pl.col("^x.*$")
        ridge = Ridge().fit(train.select(x).to_numpy(), train["y"].to_numpy())
        rival = ridge.predict(later.select(x).to_numpy())
        gaps.append(ic(later, model.predict(later)) - ic(later, rival))
        shares.append(model.mix_["full"])
    assert np.mean(gaps) > -0.002
    assert np.mean(shares) < 0.5


def test_risk_aversion_moves_weight_from_a_risky_feature_to_a_safe_one():
    frame = panel(lambda x, s: 0.1 * (x[0] + x[-1]), firms=600)

    def risky_over_safe(gamma):
        weights = dict(fitted(frame, risk_aversion=gamma).bets()["term", "weight"].iter_rows())
        return weights["x3"] / weights["x0"]

    assert risky_over_safe(4) < 0.5 * risky_over_safe(0)


def test_the_turnover_penalty_moves_weight_from_a_fast_feature_to_a_slow_one():
    frame = panel(lambda x, s: 0.2 * x[0])
    fast = np.random.default_rng(1).standard_normal(len(frame))
    frame = frame.with_columns(fast=fast, y=pl.col("y") + 0.2 * fast)

    def fast_over_slow(frame, **params):
        weights = dict(fitted(frame, **params).bets()["term", "weight"].iter_rows())
        return weights["fast"] / weights["x0"]

    free = fast_over_slow(frame, turnover_penalty=0)
    assert fast_over_slow(frame, turnover_penalty=5) < 0.7 * free
    assert fast_over_slow(frame.drop("firm"), entity=None) == pytest.approx(free, rel=1e-3)


@pytest.mark.parametrize("entity", ["firm", None])
def test_order_threads_and_the_kind_of_frame_change_nothing(entity):
    frame = panel(mixed, firms=200).with_columns(pl.col("y").round(1))
    frame = frame if entity else frame.drop("firm")
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0).select(frame.columns[::-1])
    with threadpool_limits(1):
        model = fitted(frame, entity=entity)
    with threadpool_limits(4):
        other = clone(model).fit(shuffled.drop("y").to_pandas(), shuffled["y"].to_numpy())
    assert other.to_dict() == model.to_dict()


def test_a_prediction_depends_on_its_own_date_and_on_ranks_alone():
    frame = panel(mixed)
    model = fitted(frame)
    last = frame.tail(120).drop("y", "firm").with_columns(pl.col("x0").exp()).reverse()
    assert np.array_equal(model.predict(last)[::-1], model.predict(frame)[-120:])


def test_a_date_level_input_stops_at_the_edge_of_what_training_saw():
    frame = panel(lambda x, s: 0.2 * x[1] * s)
    model, edge = fitted(frame), frame["state"].max()
    at, beyond = (model.predict(frame.with_columns(state=value)) for value in (edge, 1e6))
    assert np.array_equal(at, beyond)


@pytest.mark.parametrize(("dates", "horizon"), [(60, 1), (61, 3), (30, 12)])
def test_left_out_dates_are_more_than_a_horizon_from_the_fitted_ones(dates, horizon):
    splits = purged_splits(dates, 5, horizon)
    assert splits
    for on, left_out in splits:
        assert np.abs(on[:, None] - left_out).min() == horizon + 1


AWKWARD = {
    "one feature": (lambda f: f.select("date", "firm", "y", "x0"), {}),
    "two classes": (lambda f: f.with_columns(pl.col("y") > 0), {}),
    "three dates": (lambda f: f.filter(pl.col("date") < 3), {}),
    "one date": (lambda f: f.filter(pl.col("date") < 1), {}),
    "a long horizon": (lambda f: f, {"horizon": 12}),
    "no products": (lambda f: f, {"product_scale": 0}),
    "copies": (lambda f: f.with_columns(a="x0", b=pl.col("x0") > 0), {"shrinkage": 1e-4}),
    "constants": (lambda f: f.with_columns(a=1, b=pl.lit(None, pl.Float64)), {}),
    "thin dates": (lambda f: f.filter((pl.col("date") % 7 > 0) | (pl.col("firm") < 2)), {}),
    "an outlier": (lambda f: f.with_columns(f["y"].clone().scatter(5, 1e9)), {}),
    "gaps": (lambda f: f.with_columns(pl.when(pl.col("x2") < 1).then(pl.col("y", "x1"))), {}),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_panel_still_gives_the_signal(case):
    change, params = AWKWARD[case]
    train, later = (panel(lambda x, s: 0.5 * x[0], 40, seed=seed) for seed in (0, 1))
    model = fitted(change(train), **params)
    later = later.with_columns(a="x0", b=pl.col("x0") > 0)
    assert ic(later, model.predict(later)) > 0.3


def test_a_wide_panel_is_screened_and_keeps_a_feature_that_only_modifies_another(monkeypatch):
    for module in (basis, fits):
        monkeypatch.setattr(module, "MAX_FEATURES", 10)
    frame = panel(lambda x, s: 0.15 * x[40] * (1 + x[70]), features=100)
    bets = fitted(frame, max_product_features=3).bets()
    assert set(bets["term"][:2]) == {"x40", "x40 x x70"}
    assert bets.filter(pl.col("other").is_null()).height == 10
    assert bets.drop_nulls("other")["feature"].n_unique() == 3


def test_json_keeps_predictions():
    frame = panel(mixed).with_columns(state=pl.when(pl.col("date") > 2).then("state"))
    model = fitted(frame, horizon=np.int64(2))
    loaded = FrontierModel.from_dict(json.loads(json.dumps(model.to_dict(), allow_nan=False)))
    assert np.array_equal(loaded.predict(frame), model.predict(frame))
    assert loaded.get_params() == model.get_params()


FORMAT_1 = """{"kind": "frontier", "format_version": 1, "params": {"date": "day"},
"mix": {"full": 1, "linear": 0, "sparse": 0}, "fills": {"s": 9},
"scales": {"s": {"mean": 1, "deviation": 2, "low": 0, "high": 5}},
"terms": [
  {"feature": "a", "other": null, "cubed": false, "mean": 0, "weight": 1, "share": 0.1},
  {"feature": "a", "other": "a", "cubed": false, "mean": 1, "weight": 2, "share": 0.2},
  {"feature": "a", "other": "a", "cubed": true, "mean": 0, "weight": 3, "share": 0.3},
  {"feature": "a", "other": "s", "cubed": false, "mean": 0, "weight": 4, "share": 0.4}]}"""


def test_a_model_in_format_1_still_opens():
    model = FrontierModel.from_dict(json.loads(FORMAT_1))
    frame = pl.DataFrame({"day": [0, 0], "a": [10, 20], "s": [np.nan, np.nan]})
    z = np.array([-1, 1]) * np.sqrt(3) / 2
    expected = z + 2 * (z**2 - 1) + 3 * np.sqrt(175 / 108) * (z**3 - 1.8 * z) + 4 * z * 2
    np.testing.assert_allclose(model.predict(frame), expected)
    assert model.bets()["term"].to_list() == ["a x s", "a^3", "a^2", "a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: FrontierModel().predict(f), "not fitted"),
        (lambda f: fitted(f, shrinkage=0), "shrinkage"),
        (lambda f: fitted(f, horizon=0), "horizon"),
        (lambda f: fitted(f, fit_label="raw"), "fit_label"),
        (lambda f: fitted(f, date="day"), "no column 'day'"),
        (lambda f: fitted(f, min_obs=500), "lower min_obs"),
        (lambda f: fitted(f.clear()), "No row has a label"),
        (lambda f: fitted(pl.concat([f, f[:1]])), "more than one row"),
        (lambda f: fitted(f.select("date", "firm", "y", "state")), "No feature differs"),
        (lambda f: FrontierModel().fit(f, f["y"]), "'y' is the label"),
        (lambda f: fitted(f).predict(f.drop("x0")), "no column 'x0'"),
        (lambda f: FrontierModel.from_dict({"kind": "tree"}), "not a frontier model"),
        (lambda f: FrontierModel.from_dict({"kind": "frontier", "format_version": 9}), "is 9"),
        (lambda f: FrontierModel.from_dict({"kind": "frontier", "format_version": 1}), "damaged"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(panel(dates=10))
