"""The library's estimators, as a study's settings describe them."""

from typing import Any

from panelgrove import trees
from panelgrove.study import Study
from panelgrove.study.trees import TreeSettings


def _predictor(settings: TreeSettings, name: str) -> trees.PredictorBase:
    if name == "pls":
        return trees.PLSRegressor(settings.n_components)
    if name == "elastic_net":
        return trees.ElasticNetRegressor(settings.alpha, settings.l1_ratio)
    penalty = {} if settings.alpha is None else {"alpha": settings.alpha}
    kinds: dict[str, Any] = {
        "ridge": trees.RidgeRegressor,
        "vol_weighted_ridge": trees.VolWeightedRidgeRegressor,
        "logit": trees.RidgeLogitClassifier,
    }
    return kinds[name](**penalty)


def _criterion(settings: TreeSettings, periods_per_year: int) -> trees.CriterionBase:
    balance, least = bool(settings.balance), settings.min_child_weight
    return {
        "weighted_r2_diff": trees.WeightedR2DiffCriterion(
            settings.balance is not False, settings.shrinkage_k, settings.adjusted_r2, least
        ),
        "r2_diff": trees.R2DiffCriterion(balance),
        "rank_ic_diff": trees.RankICDiffCriterion(balance, least, settings.min_periods),
        "mean_variance": trees.MeanVarianceCriterion(
            periods_per_year, settings.covariance_ridge, settings.min_periods
        ),
        "classification": trees.ClassificationCriterion(settings.class_metric, balance),
        "loss_reduction": trees.LossReductionCriterion(),
    }[settings.criterion]


def _shared(study: Study) -> dict[str, Any]:
    """The parameters of the single tree that the ensembles' trees have too."""
    settings = study.trees
    random = settings.thresholds == "random"
    return {
        "predictor": _predictor(settings, settings.predictor),
        "criterion": _criterion(settings, study.panel.periods_per_year),
        "split_thresholds": None if random else settings.thresholds,
        "splitter": "random" if random else "best",
        "n_random_splits": settings.n_random_splits,
        "adaptive_quantiles": settings.adaptive_quantiles,
        "min_samples": settings.min_samples,
        "min_impurity_decrease": settings.min_score,
        "honest": settings.honest,
        "honest_frac": settings.honest_frac,
        "honest_refit_full": settings.honest_refit_full,
        "fast_mode": settings.early_stopping is not None,
        "early_stopping_threshold": settings.early_stopping,
        "horizon": study.label.horizon,
        "verbose": 0,
    }


def make_tree(study: Study) -> trees.PanelTreeEngine:
    settings = study.trees
    return trees.PanelTreeEngine(
        **_shared(study),
        max_depth=settings.max_depth,
        max_features=settings.max_features,
        significance=settings.significance,
        random_state=settings.seed,
    )


def make_ridge(study: Study) -> trees.PanelTreeEngine:
    """The baseline: the tree's regression with no splits."""
    predictor = _predictor(study.trees, study.trees.predictor)
    return trees.PanelTreeEngine(predictor, max_depth=0, horizon=study.label.horizon, verbose=0)


def make_forest(study: Study) -> trees.PanelForest:
    settings, forest = study.trees, study.trees.forest
    own = {"max_depth": settings.max_depth, "significance": forest.significance}
    return trees.PanelForest(
        n_estimators=forest.n_estimators,
        max_features=forest.max_features,
        block_size=forest.block_size,
        base_params=_shared(study) | own,
        random_state=settings.seed,
    )


def make_boost(study: Study) -> trees.BoostedPanelTree:
    settings, boost = study.trees, study.trees.boost
    params = _shared(study) | {"significance": boost.significance}
    if settings.predictor == "logit":  # Residuals are not classes.
        params["predictor"] = _predictor(settings, "ridge")
    return trees.BoostedPanelTree(
        n_estimators=boost.n_estimators,
        learning_rate=boost.learning_rate,
        max_depth=boost.max_depth,
        subsample=boost.subsample,
        block_size=boost.block_size,
        base_params=params,
        random_state=settings.seed,
    )
