import gc
import json
import pickle
import weakref
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import norm, spearmanr
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from panelgrove import models
from panelgrove.errors import InputError
from panelgrove.evaluation import ic_test
from panelgrove.models.catalog import study_models
from panelgrove.models.schemas import MODEL_TABLES
from panelgrove.models.scoring import recurring_splits, score_models
from panelgrove.panel.building import rank_block
from panelgrove.panel.fold import Fold
from panelgrove.panel.spec import PanelSpec
from panelgrove.study import Study
from panelgrove.study.trees import TreeSettings, check_settings
from panelgrove.study.triage import TriageSettings

DATES = pl.date_range(date(2000, 1, 1), date(2005, 12, 1), "1mo", eager=True).dt.month_end()
FOLD = Fold(3, DATES[0], DATES[58], DATES[60], DATES[71], DATES[0], DATES[58], DATES[59], DATES[71])
FIRMS = 100
DECISIONS = {"size": "REVISE", "^b.*$": "PROCEED", "c": "PROCEED", "rate": "REVISE", "leak": "STOP"}
ALL_MODELS = {"models": ["boost", "tree", "forest", "frontier"]}
SMALL = {"forest": {"n_estimators": 2}, "boost": {"n_estimators": 2}, "max_depth": 2}


def make_study(trees=None, variant="raw", **sections):
    return Study.model_validate(
        {
            "panel": {"path": "p.parquet", "date": "t", "entity": "s", "frequency": "monthly"},
            "label": {"column": "r", "timing": "forward", "variant": variant},
            "folds": {"count": 1, "train": 59, "validation": 12},
            "holdout": {"last": 1},
            "trees": trees or {},
            **sections,
        }
    )


def make_raw(seed=0):
    """`^b.*$` predicts among small firms, and `c` in the volatile state."""
    rng = np.random.default_rng(seed)
    period, firm = np.divmod(np.arange(len(DATES) * FIRMS), FIRMS)
    size, b, c, noise = rng.standard_normal((4, len(period)))
    volatile = period // 6 % 2
    label = 0.05 * (b * (size < 0) + c * volatile + noise) + rng.normal(0, 0.05, 72)[period]
    columns = {
        "timestamp": DATES.gather(period),
        "symbol": firm.astype(str),
        "period": period,
        "size": size,
        "^b.*$": np.where(rng.random(len(b)) < 0.05, np.nan, b),
        "c": c,
        "rate": np.where(period % 11 == 5, np.nan, rng.normal(5, 1, 72)[period]),
        "leak": label,
        "p_volatile": 0.05 + 0.9 * volatile,
        "label": np.where(rng.random(len(b)) < 0.02, np.nan, label),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def fold_data(raw, two_class=False):
    features = {f"feature:{name}": raw[name] for name in DECISIONS}
    rows = raw.select("timestamp", "symbol", "period", "label", decision_time="timestamp")
    spec = PanelSpec(variant="two_class" if two_class else "raw")
    return rank_block(rows.with_columns(s.alias(n) for n, s in features.items()), spec).replace(
        ledger=pl.DataFrame({"feature": list(DECISIONS), "decision": list(DECISIONS.values())}),
        market=raw.select("timestamp", "p_volatile").unique(),
        returns=raw.select("symbol", pl.col("period") + 1, value="label"),
    )


def fitted(panel, study):
    return models.fit_fold(study_models(study), panel, FOLD)


def fit(panel, study):
    return pickle.loads(pickle.dumps(fitted(panel, study).tables()))


def scored(predictions, baseline="ridge"):
    return score_models(predictions, PanelSpec(), baseline, TriageSettings(leak_ic=1))


@pytest.fixture(scope="module")
def raw():
    return make_raw()


@pytest.fixture(scope="module")
def tables(raw):
    return fit(fold_data(raw), make_study())


def test_a_folds_rows_are_freed_without_a_garbage_collection(raw):
    data = fold_data(raw)
    ranks = weakref.ref(data.ranks)
    gc.disable()
    try:
        fit(data, make_study())
        del data
        assert ranks() is None
    finally:
        gc.enable()


def transformed(returns):
    scores = ((returns.rank() - 0.5) / returns.count()).transform(norm.ppf)
    clipped = returns.clip(*returns.quantile([0.01, 0.99]))
    ways = {
        "normal_scores": scores - scores.mean(),
        "winsorized": (clipped - clipped.mean()) / clipped.std(ddof=0),
        "demeaned": returns - returns.mean(),
    }
    return ways | {"blend": (ways["normal_scores"] + ways["winsorized"]) / 2}


def predictions_of(tables, model):
    return tables["predictions"].filter(model=model)


def test_the_default_tree_finds_both_effects_and_the_tables_keep_their_schemas(tables):
    assert set(tables["tree_nodes"]["split_feature"].drop_nulls()) >= {"size", "p_volatile"}
    for name, table in tables.items():
        assert table.schema == pl.Schema(MODEL_TABLES[name])
        assert table["fold"].unique().to_list() == [3]
    assert tables["tree_pruning"]["chosen"].arg_true().to_list() == [0]


@pytest.mark.parametrize("how", ["blend", "normal_scores", "winsorized", "demeaned"])
def test_ridge_is_a_regression_of_the_transformed_label_on_ranks_over_all_rows(raw, how):
    raw = raw.with_columns(pl.col("label").round(2) ** 3)
    plain = {"regressors": "proceed", "alpha": 1}
    tables = fit(fold_data(raw), make_study(plain, models=["ridge"], fit_label=how))
    frame = raw.to_pandas()
    by_date = frame.groupby("period")[["^b.*$", "c"]]
    x = ((by_date.rank() - 0.5) / by_date.transform("count")).fillna(0.5)
    y = frame.groupby("period")["label"].transform(lambda returns: transformed(returns)[how])
    train, later = (frame["period"] <= 58) & y.notna(), frame["period"] >= 60
    found = predictions_of(tables, "ridge")
    expected = Ridge(1.0).fit(x[train], y[train]).predict(x[later])
    np.testing.assert_allclose(found["prediction"], expected, atol=1e-12)
    np.testing.assert_array_equal(found["label"], frame["label"][later])


def test_a_named_regressor_gets_every_input_that_is_not_stopped_and_the_transformed_label(raw):
    own = {"name": "x", "class": "sklearn.ensemble.ExtraTreesRegressor"}
    params = {"n_estimators": 3, "max_depth": 4}
    study = make_study({"seed": 5}, models=[own | {"params": params}])
    panel, inputs = fold_data(raw), [*sorted(set(DECISIONS) - {"leak"}), "p_volatile"]
    training = panel.between(last=FOLD.train_end)
    later, label = panel.between(FOLD.val_start), models.transformed_label(training)
    x, known = training.matrix(inputs), ~np.isnan(label)
    regressor = ExtraTreesRegressor(**params, random_state=5).fit(x[known], label[known])
    result = fitted(panel, study)
    expected = regressor.predict(later.with_fills(training.fills).matrix(inputs))
    np.testing.assert_array_equal(result.predictions("x")["prediction"], expected)
    assert result.models["x"].explain(later) is result.models["x"].to_dict() is None


@pytest.mark.parametrize("predictor", ["pls", "elastic_net"])
def test_ridge_stays_a_ridge_regression_whatever_the_trees_predictor(raw, tables, predictor):
    found = fit(fold_data(raw), make_study({"predictor": predictor}, models=["tree"]))
    assert_frame_equal(predictions_of(found, "ridge"), predictions_of(tables, "ridge"))
    assert not predictions_of(found, "tree").equals(predictions_of(tables, "tree"))


def test_a_regressor_that_fails_is_named_with_the_cause(raw):
    study = make_study(models=[{"name": "x", "class": "sklearn.linear_model.GammaRegressor"}])
    with pytest.raises(InputError, match=r"'x' could not be fitted on .*2004-11-30 \(ValueError"):
        fit(fold_data(raw), study)


def test_the_coefficients_give_the_predictions_and_ridges_contributions(raw, tables):
    later = fitted(fold_data(raw), make_study(models=["ridge"])).unlabelled
    column, frame = later.column, later.to_frame()
    stored = dict(tables["fitted_models"]["model", "definition"].rows())
    for name in ("tree", "ridge"):
        loaded, total = models.load_fitted_model(stored[name]), np.zeros(len(frame))
        leaves, terms = loaded.estimator_.predict_leaves(frame), {}
        rows = tables["model_coefficients"].filter(model=name)["node_id", "feature", "coefficient"]
        for leaf, feature, slope in rows.iter_rows():
            total += (leaves == leaf) * slope * (1 if feature is None else column(feature))
            terms[feature] = slope
        np.testing.assert_allclose(total, predictions_of(tables, name)["prediction"], atol=1e-12)
    found = loaded.explain(later).by_input["c"]
    np.testing.assert_allclose(found, terms["c"] * (column("c") - 0.5), atol=1e-15)


def test_a_forests_tables_are_its_own_score_and_membership(raw, tables):
    study = make_study({"forest": {"n_estimators": 27}, "max_depth": 1}, models=["forest"])
    result = fitted(fold_data(raw), study)
    found, forest, frame = (
        result.tables(),
        result.models["forest"].estimator_,
        result.unlabelled.to_frame(),
    )
    assert (len(forest.trees), forest.base_params["max_depth"]) == (27, 1)
    assert found["forest_scores"].rows() == [(3, 27, "r2", forest.oob_score_)]
    assert forest.oob_score_ > 0.05
    membership = found["forest_membership"]["membership"]
    np.testing.assert_array_equal(membership, forest.regime_membership(frame))
    assert "forest_scores" not in tables


def test_scores_are_the_mean_ic_and_its_gap_to_ridges(tables):
    ics = {}
    for model in ("ridge", "tree", "frontier"):
        dates = predictions_of(tables, model).drop_nulls().partition_by("timestamp")
        ics[model] = np.array([spearmanr(rows["prediction"], rows["label"])[0] for rows in dates])
    found = scored(tables["predictions"])
    ridge, tree, _ = found["model_scores"].to_dicts()
    np.testing.assert_allclose(found["model_ic"]["ic"], np.concatenate(list(ics.values())))
    assert tree["ic_mean"] == pytest.approx(ics["tree"].mean())
    assert tree["ic_vs_ridge"] == pytest.approx((ics["tree"] - ics["ridge"]).mean())
    both = predictions_of(tables, "tree").with_columns(
        ridge=predictions_of(tables, "ridge")["prediction"]
    )
    own, gap = (
        ic_test(both, "prediction", "label", "timestamp", "symbol", against=rival)
        for rival in (None, "ridge")
    )
    assert (tree["t"], tree["p_value"]) == pytest.approx((own.t, own.p_value))
    assert (tree["vs_ridge_t"], tree["vs_ridge_p"]) == pytest.approx((gap.t, gap.p_value))
    assert tree["vs_baseline_p"] == tree["vs_ridge_p"]
    assert tree["ic_vs_ridge"] > 0.05
    assert ridge["ic_vs_ridge"] is None
    root = tables["tree_nodes"].row(0, named=True)
    assert (root["val_ic"], root["val_subtree_ic"]) == pytest.approx(
        (ridge["ic_mean"], tree["ic_mean"])
    )


def test_any_model_can_be_the_baseline_and_holm_counts_every_model_tried(tables):
    tree = predictions_of(tables, "tree")
    half = pl.when(pl.col("symbol").cast(int) < 50).then("prediction")
    copy = tree.with_columns(model=pl.lit("half of the tree"), prediction=half)
    predictions = pl.concat([tables["predictions"], copy])
    scores = scored(predictions, "tree")["model_scores"]
    ridge, tree, _, copy = scores.to_dicts()
    assert ridge["ic_vs_baseline"] == pytest.approx(-tree["ic_vs_ridge"])
    assert (copy["coverage"], copy["ic_vs_baseline"], copy["vs_baseline_p"]) == (0.5, 0, None)
    assert copy["vs_baseline_reason"]
    for column, tests in (("p_value", 4), ("vs_baseline_p", 3)):
        rising, floor = scores.drop_nulls(column).sort(column), 0
        adjusted = rising["p_holm" if column == "p_value" else f"{column}_holm"]
        for place, (p, found) in enumerate(zip(rising[column], adjusted, strict=True)):
            floor = max(floor, min(1, (tests - place) * p))
            assert found == pytest.approx(floor, abs=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"regressors": "all", "significance": None, "thresholds": "random", "max_features": 2},
        {"predictor": "vol_weighted_ridge", "criterion": "r2_diff", "prune": "tuned"},
        {"predictor": "elastic_net", "criterion": "rank_ic_diff", "thresholds": "adaptive"},
        {"predictor": "pls", "criterion": "mean_variance", "honest": True, "early_stopping": 0},
        {"criterion": "loss_reduction", "prune": "tuned", "forest": {"n_estimators": 27}},
        {"predictor": "logit", "criterion": "classification", "class_metric": "auc"},
    ],
    ids=lambda settings: settings.get("criterion", "default"),
)
def test_every_choice_predicts_as_its_saved_model_does_and_reads_no_later_row(raw, settings):
    two_class = settings.get("predictor") == "logit"
    study = make_study(SMALL | settings, "two_class" if two_class else "raw", **ALL_MODELS)
    tables = fit(fold_data(raw, two_class), study)
    later = raw.filter(pl.col("period") >= 60).reverse()
    assert tables["fitted_models"]["model"].to_list() == [
        "ridge",
        "tree",
        "frontier",
        "forest",
        "boost",
    ]
    for _, model, definition in tables["fitted_models"].iter_rows():
        published, loaded = predictions_of(tables, model), models.load_fitted_model(definition)
        np.testing.assert_allclose(loaded.predict(later)[::-1], published["prediction"], atol=1e-12)
        assert "leak" not in loaded.inputs
        parts = loaded.explain(later)
        assert list(parts.by_input) == loaded.inputs
        total = parts.intercept + sum(parts.by_input.values())
        np.testing.assert_allclose(total[::-1], published["prediction"], rtol=0, atol=1e-12)
        assert published.select(pl.corr("prediction", "label")).item() > 0.2
    assert (tables["tree_mosaic"]["auc"].count() > 0) == two_class

    other = make_raw(1).filter(pl.col("period") > 58, pl.col("symbol") != "7")
    changed = fit(
        fold_data(pl.concat([raw.filter(pl.col("period") <= 58), other]), two_class), study
    )
    for name in ("fitted_models", "tree_pruning", "model_coefficients", "forest_scores"):
        assert_frame_equal(changed[name], tables[name], check_exact=True)


def test_tuned_pruning_cuts_back_an_unguarded_tree(raw):
    settings = {"significance": None, "criterion": "loss_reduction", "max_depth": 4}
    whole, tuned = (fit(fold_data(raw), make_study(settings | {"prune": p})) for p in (0, "tuned"))
    assert 7 <= tuned["tree_nodes"].height < whole["tree_nodes"].height
    curve = tuned["tree_pruning"]
    assert curve.filter("chosen")["tuning_score"].item() == curve["tuning_score"].max()


def test_a_fold_where_nothing_proceeds_takes_every_feature_not_stopped(raw):
    data = fold_data(raw)
    revised = data.ledger.with_columns(pl.col("decision").replace("PROCEED", "REVISE"))
    tables = fit(data.replace(ledger=revised, market=None), make_study(models=["ridge"]))
    inputs = json.loads(tables["fitted_models"]["definition"].item())["inputs"]
    median = raw.filter(pl.col("period") <= 58).unique("period")["rate"].median()
    assert inputs == {"ranked": ["^b.*$", "c", "size"], "date_level": {"rate": median}}
    assert tables["tree_nodes"].is_empty()
    assert recurring_splits(tables["tree_nodes"]).is_empty()
    stopped = revised.with_columns(decision=pl.lit("STOP"), note=pl.lit("coverage_below_floor"))
    with pytest.raises(InputError, match=r"Every feature was stopped.*lack a value"):
        fit(data.replace(ledger=stopped), make_study())


def test_a_validation_window_without_labels_is_still_predicted(raw):
    unlabelled = raw.with_columns(pl.when(pl.col("period") < 60).then("label"))
    tables = fit(fold_data(unlabelled), make_study())
    assert predictions_of(tables, "tree")["prediction"].count() == 12 * FIRMS
    assert tables["tree_nodes"]["val_samples"].sum() == 0
    assert scored(tables["predictions"])["model_scores"]["n_periods"].sum() == 0


def test_recurring_splits():
    nodes = pl.DataFrame(
        [
            (0, 0, "a", 0.3),
            (0, 1, "b", 0.5),
            (0, 1, "b", 0.7),
            (1, 0, "a", 0.5),
            (2, 0, None, None),
        ],
        ["fold", "depth", "split_feature", "split_threshold"],
        orient="row",
    ).with_columns(p_value=0.01)
    assert recurring_splits(nodes).rows() == [
        ("a", 2, pytest.approx(2 / 3), 2, 2, 0, 0.4, 0.01),
        ("b", 1, pytest.approx(1 / 3), 2, 0, 1, 0.6, 0.01),
    ]


@pytest.mark.parametrize(
    "settings", [{"predictor": "logit"}, {"criterion": "classification"}, {"prune_metric": "auc"}]
)
def test_classification_settings_need_two_classes(settings):
    check_settings(TreeSettings(**settings), "two_class")
    with pytest.raises(ValueError, match="two_class"):
        check_settings(TreeSettings(**settings), "raw")


@pytest.mark.parametrize(
    ("months", "leaky", "noise", "said"),
    [
        (60, 60, 0.8, "its IC of 0.7"),
        (60, 60, -2.5, "its IC of -0.3"),
        (60, 6, 0.8, "in fold 0"),
        (60, 0, 1, None),
        (3, 3, 2.5, None),
    ],
    ids=["throughout", "negative", "in one fold", "no skill", "too few dates to tell"],
)
def test_an_impossible_ic_stops_a_model(months, leaky, noise, said):
    rng, (month, firm) = np.random.default_rng(0), np.indices((months, 60)).reshape(2, -1)
    label, error = rng.normal(size=(2, len(month)))
    rows = pl.DataFrame(
        {"fold": month // 6, "timestamp": 31 * month, "symbol": firm, "label": label}
    )
    rows = rows.cast({"timestamp": pl.Date, "symbol": pl.String}).with_columns(
        model=pl.lit("mine"), prediction=label * (month < leaky) / noise + error
    )
    row = score_models(rows, PanelSpec(), "mine", TriageSettings())["model_scores"].row(
        0, named=True
    )
    assert row["stopped"] == (row["ic_mean"] is None) == (said is not None)
    assert said is None or said in row["reason"]
