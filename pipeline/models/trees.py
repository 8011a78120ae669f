"""The tree models of a panel: ridge, which has no splits, one tree, the forest and boosting."""

from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from panelgrove import trees
from panelgrove.errors import InputError
from panelgrove.models import tree_tables
from panelgrove.models.base import Contributions, PanelModel
from panelgrove.models.contributions import tree_contributions
from panelgrove.models.training import labeled_rows, training_ledger, training_rows
from panelgrove.panel.panel import Panel
from panelgrove.study.models import FitLabel
from panelgrove.study.section import Section
from panelgrove.study.trees import BoostSettings, ForestSettings, TreeSettings, check_settings
from panelgrove.study.triage import TriageSettings
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.nodes.pruning import pruning_path, tune_alpha
from panelgrove.trees.nodes.routing import route
from panelgrove.trees.serialization import Model, model_to_dict

_UNTIMED_WORK = 1e12
"""Rows times split variables times squared regressors, which surely take less than an hour."""
_TRIAL_VARIABLES, _TRIAL_DEPTH = 4, 2
_GUARDED_DEPTH = 3
"""The test against noise seldom lets a tree search more levels than this."""


class TreeModel(PanelModel):
    """A panel tree: it splits the firms where that beats noise, and fits a regression to each.

    It regresses on the leading features of the panel's ledger, and may split on any input.

    Args:
        fit_label: How returns are transformed within each date, as a study's `fit_label`.
        min_obs: The firms that a date needs to be scored.
        settings: The keys of a study's `trees` section, such as `max_depth` or `regressors`.

    Attributes:
        estimator_: The fitted estimator of `panelgrove.trees`.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=60, months=48).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> scores = pg.TreeModel(max_depth=2).fit(panel).predict(panel)
    """

    section: ClassVar[tuple[str, type[Section]] | None] = None
    """The part of `trees` whose keys this model takes as its own."""
    estimator_: Model

    def __init__(
        self, *, fit_label: FitLabel = "blend", min_obs: int = 30, **settings: Any
    ) -> None:
        self.fit_label, self.min_obs, self.settings = fit_label, min_obs, settings
        self._tree_settings()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"fit_label": self.fit_label, "min_obs": self.min_obs, **self.settings}

    def set_params(self, **params: Any) -> Self:
        new = type(self)(**self.get_params() | params)
        self.fit_label, self.min_obs, self.settings = new.fit_label, new.min_obs, new.settings
        return self

    @classmethod
    def of_fitted(cls, estimator: Model) -> Self:
        model = cls()
        model.estimator_ = estimator
        return model

    def fit(self, panel: Panel, y: None = None) -> Self:
        settings = self._tree_settings()
        try:
            check_settings(settings, panel.spec.variant)
        except ValueError as error:
            raise InputError(str(error)) from error
        if panel.ledger is None:
            panel = panel.replace(
                ledger=training_ledger(panel, TriageSettings.of(min_obs=self.min_obs))
            )
        assert panel.ledger is not None
        self.fills_, self.regressors_ = panel.fills, settings.choose_regressors(panel.ledger)
        self._fit(panel, settings, self._matrix(panel, settings))
        return self

    @property
    def inputs(self) -> list[str]:
        return sorted(set(self.estimator_.columns_read))

    def rules(self, panel: Panel) -> list[str] | None:
        if not isinstance(self.estimator_, trees.PanelTreeEngine):
            return None
        root, rules = self.estimator_.root, np.full(len(panel), None)
        routes = route(root, self._columns(panel), np.arange(len(panel)))
        for leaf in root.leaves():
            rule = "all firms" if leaf is root else leaf.rule.removeprefix(f"{root.rule} & ")
            rules[routes[leaf.node_id]] = rule
        return list(rules)

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        tree = self._tree
        later = labeled_rows(panel.with_fills(self.fills_), self.fit_label, self._tree_settings())
        return {
            "tree_pruning": self.pruning_,
            "model_coefficients": tree_tables.coefficients(tree),
            **self.in_sample_.beside_validation(tree, later),
        }

    def to_dict(self) -> dict[str, Any]:
        return model_to_dict(self.estimator_)

    def _predict(self, panel: Panel) -> np.ndarray:
        return self.estimator_.predict_columns(self._columns(panel), len(panel))

    def _explain(self, panel: Panel) -> Contributions:
        return tree_contributions(self.estimator_, self._columns(panel), len(panel), self.fills_)

    def _repr_html_(self) -> str:
        return self.estimator_._repr_html_() if hasattr(self, "estimator_") else repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        fitted = {"text/html": self._repr_html_()} if hasattr(self, "estimator_") else {}
        return {"text/plain": repr(self), **fitted}

    @property
    def _tree(self) -> trees.PanelTreeEngine:
        assert isinstance(self.estimator_, trees.PanelTreeEngine)
        return self.estimator_

    def _tree_settings(self) -> TreeSettings:
        given = dict(self.settings)
        if self.section is not None:
            key, kind = self.section
            given[key] = {name: given.pop(name) for name in kind.model_fields if name in given}
        return TreeSettings.of(given)

    def _matrix(self, panel: Panel, settings: TreeSettings) -> RegressionMatrix:
        """Tree models with the same regressors, label and weights share one."""
        rows = training_rows(panel, self.fit_label, settings)
        key = "matrix", id(rows), *self.regressors_
        return panel.shared(key, lambda: RegressionMatrix(rows, self.regressors_, panel.inputs))

    def _fit(self, panel: Panel, settings: TreeSettings, matrix: RegressionMatrix) -> None:
        tree = trees.PanelTreeEngine(
            **_tree_parameters(settings, panel),
            max_depth=settings.max_depth,
            max_features=settings.max_features,
            significance=settings.significance,
            random_state=settings.seed,
        )
        _require_time("trees", tree, 1 + (settings.prune == "tuned"), matrix, settings)
        self.estimator_ = tree = tree.fit_matrix(matrix)
        if settings.prune == "tuned":
            alpha, curve = self._tune(clone(tree), panel, settings, tree.root.n_samples)
        else:
            alpha, curve = settings.prune, _pruning_curve(tree)
        tree.prune(alpha)
        last_reached = pl.col("ccp_alpha").filter(pl.col("ccp_alpha") <= alpha).max()
        self.pruning_ = curve.with_columns(chosen=pl.col("ccp_alpha") == last_reached)
        self.in_sample_ = tree_tables.InSample.of(tree, matrix, panel, self.min_obs)

    def _tune(
        self, trial: trees.PanelTreeEngine, panel: Panel, settings: TreeSettings, rows: int
    ) -> tuple[float, pl.DataFrame]:
        """Grow a trial tree on the start of the window, and score its prunings on the end."""
        dates, horizon, metric = len(panel.dates), panel.spec.horizon, settings.prune_metric
        cut = dates - max(1, round(settings.prune_share * dates))
        if cut <= horizon:
            raise InputError(
                f"{dates} training periods are too few to tune the pruning. "
                "Lengthen folds.train, or give trees.prune a number."
            )
        early, late = (
            panel.window(*w).with_fills(self.fills_) for w in ((0, cut - horizon), (cut, dates))
        )
        trial.fit_matrix(self._matrix(early, settings))
        later = labeled_rows(late, self.fit_label, settings)
        alpha, curve = tune_alpha(trial.root, self.regressors_, later, metric, self.min_obs)
        # A loss reduction is a sum over rows, where every other score is a mean.
        scale = rows / trial.root.n_samples if settings.criterion == "loss_reduction" else 1.0
        path = _pruning_curve(trial).with_columns(
            pl.col("ccp_alpha", "total_score") * scale, tuning_score=curve[f"oos_{metric}"]
        )
        return alpha * scale, path


class RidgeModel(TreeModel):
    """One ridge regression for all firms, on the regressors that a `TreeModel` would take.

    It takes the same arguments. Of the predictors it follows only those with a ridge penalty:
    `vol_weighted_ridge`, and `logit` for two classes.

    Example:
        >>> model = RidgeModel(regressors="all")
    """

    def _fit(self, panel: Panel, settings: TreeSettings, matrix: RegressionMatrix) -> None:
        if settings.predictor in ("pls", "elastic_net"):
            settings = TreeSettings()
        predictor, horizon = _predictor(settings, settings.predictor), panel.spec.horizon
        ridge = trees.PanelTreeEngine(predictor, max_depth=0, horizon=horizon, verbose=0)
        self.estimator_ = ridge.fit_matrix(matrix)

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        return {"model_coefficients": tree_tables.coefficients(self._tree)}


class ForestModel(TreeModel):
    """A bagged forest of panel trees. It also takes the keys of a study's `trees.forest`.

    Example:
        >>> model = ForestModel(n_estimators=50, max_depth=2)
    """

    section = "forest", ForestSettings

    def _fit(self, panel: Panel, settings: TreeSettings, matrix: RegressionMatrix) -> None:
        forest, own = settings.forest, _tree_parameters(settings, panel)
        own |= {"max_depth": settings.max_depth, "significance": forest.significance}
        member = trees.PanelTreeEngine(**own, max_features=forest.max_features)
        _require_time("trees.forest", member, forest.n_estimators, matrix, settings)
        self.estimator_ = trees.PanelForest(
            n_estimators=forest.n_estimators,
            max_features=forest.max_features,
            block_size=forest.block_size,
            base_params=own,
            random_state=settings.seed,
        ).fit_matrix(matrix)

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        forest, settings, column = self.estimator_, self._tree_settings(), self._columns(panel)
        assert isinstance(forest, trees.PanelForest)
        metric = settings.class_metric if settings.criterion == "classification" else "r2"
        score = {"n_trees": len(forest.trees), "metric": metric, "oob_score": forest.oob_score_}
        # A forest with no split reads no column, and one is still needed to count the rows.
        names = {name for tree in forest.trees for name in tree.split_features} or self.inputs[:1]
        membership = forest.regime_membership(pl.DataFrame({name: column(name) for name in names}))
        keys = panel.rows.select("timestamp", "decision_time", "symbol")
        return {
            "forest_scores": pl.DataFrame([score]),
            "forest_membership": keys.with_columns(membership=membership),
        }


class BoostModel(TreeModel):
    """Boosted panel trees. It also takes the keys of a study's `trees.boost`.

    Example:
        >>> model = BoostModel(n_estimators=20, learning_rate=0.2)
    """

    section = "boost", BoostSettings

    def _fit(self, panel: Panel, settings: TreeSettings, matrix: RegressionMatrix) -> None:
        boost = settings.boost
        own = _tree_parameters(settings, panel)
        own["significance"] = boost.significance
        if settings.predictor == "logit":  # Residuals are not classes.
            own["predictor"] = _predictor(settings, "ridge")
        member = trees.PanelTreeEngine(**own, max_depth=boost.max_depth)
        _require_time("trees.boost", member, boost.n_estimators, matrix, settings)
        self.estimator_ = trees.BoostedPanelTree(
            n_estimators=boost.n_estimators,
            learning_rate=boost.learning_rate,
            max_depth=boost.max_depth,
            subsample=boost.subsample,
            block_size=boost.block_size,
            base_params=own,
            random_state=settings.seed,
        ).fit_matrix(matrix)

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        return {}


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


def _tree_parameters(settings: TreeSettings, panel: Panel) -> dict[str, Any]:
    """The parameters of the single tree that the ensembles' trees have too."""
    random = settings.thresholds == "random"
    return {
        "predictor": _predictor(settings, settings.predictor),
        "criterion": _criterion(settings, panel.spec.periods_per_year),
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
        "horizon": panel.spec.horizon,
        "verbose": 0,
    }


def _pruning_curve(tree: trees.PanelTreeEngine) -> pl.DataFrame:
    names = {"ccp_alphas": "ccp_alpha", "total_scores": "total_score"}
    return pl.DataFrame(pruning_path(tree.root)).rename(names)


def _require_time(
    key: str,
    tree: trees.PanelTreeEngine,
    count: int,
    matrix: RegressionMatrix,
    settings: TreeSettings,
) -> None:
    """Refuse `count` such trees if a small one, timed on these rows, says that they would outlast
    `max_hours`. `key` is their section of a study."""
    (rows, width), variables = matrix.z.shape, tree.subset_size(len(matrix.split_variables))
    if count * rows * variables * width**2 * tree.max_depth <= _UNTIMED_WORK * settings.max_hours:
        return
    depth = min(tree.max_depth, _GUARDED_DEPTH) if tree.significance else tree.max_depth
    tried, levels = min(variables, _TRIAL_VARIABLES), min(depth, _TRIAL_DEPTH)
    trial, seconds = clone(tree).set_params(max_features=tried, max_depth=levels, n_jobs=1), []
    for _ in range(2):  # The first may have to compile.
        start = perf_counter()
        trial.fit_matrix(matrix)
        seconds.append(perf_counter() - start)
    hours = count * min(seconds) * variables / tried * depth / levels / 3600
    if hours <= settings.max_hours:
        return
    leading, remedies = settings.regressors == "leading", []
    if len(matrix.regressors) > TreeSettings().max_regressors:
        remedies.append(
            "lower trees.max_regressors" if leading else "use trees.regressors: leading"
        )
    if key != "trees":
        remedies.append(f"lower {key}.n_estimators")
    remedies.append(f"lower {key}.max_depth" if key == "trees.boost" else f"set {key}.max_features")
    raise InputError(
        f"`{key}` would take about {hours:,.2g} hours of one core in each fold, and "
        f"trees.max_hours leaves it {settings.max_hours:.2g}. It has {len(matrix.regressors):,} "
        f"regressors and {len(matrix.split_variables):,} split variables on {rows:,} rows. To "
        f"shorten it, {', '.join(remedies)}, or use fewer features (panel.features) or firms "
        "(panel.sample_firms). To run it as it is, raise trees.max_hours."
    )
