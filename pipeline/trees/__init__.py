"""Panel trees: where, and when, a cross-sectional model predicts.

The examples in this package start from these names:

>>> import numpy as np
>>> import polars as pl
>>> from panelgrove.simulation import simulate_market
>>> panel = simulate_market(firms=200, months=60).panel
>>> raw = panel.select("market_cap", "reversal", date="timestamp", asset_id="symbol")
>>> X, y, _ = DataHandler().fit_transform(raw, panel["next_return"])
"""

from panelgrove import __version__
from panelgrove.tree_layout import tree_layout
from panelgrove.trees.boosting import BoostedPanelTree
from panelgrove.trees.criteria import (
    ClassificationCriterion,
    CriterionBase,
    LossReductionCriterion,
    MeanVarianceCriterion,
    R2DiffCriterion,
    RankICDiffCriterion,
    WeightedR2DiffCriterion,
)
from panelgrove.trees.forest import PanelForest
from panelgrove.trees.inspection.mosaic import MosaicVisualizer
from panelgrove.trees.inspection.node_scores import (
    NodeEvalResult,
    evaluate_classification,
    evaluate_regression,
)
from panelgrove.trees.inspection.reporter import NodeReporter
from panelgrove.trees.leaves import (
    ElasticNetRegressor,
    PLSRegressor,
    PredictorBase,
    RidgeLogitClassifier,
    RidgeRegressor,
    SelfDefinedPredictor,
    VolWeightedRidgeRegressor,
)
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.preprocessing.data_handler import DataHandler
from panelgrove.trees.serialization import load_model, model_from_dict, model_to_dict, save_model
from panelgrove.trees.tree import PanelTreeEngine

__all__ = [
    "BoostedPanelTree",
    "ClassificationCriterion",
    "CriterionBase",
    "DataHandler",
    "ElasticNetRegressor",
    "LossReductionCriterion",
    "MeanVarianceCriterion",
    "MosaicVisualizer",
    "NodeEvalResult",
    "NodeReporter",
    "PLSRegressor",
    "PanelForest",
    "PanelTreeEngine",
    "PanelTreeNode",
    "PredictorBase",
    "R2DiffCriterion",
    "RankICDiffCriterion",
    "RidgeLogitClassifier",
    "RidgeRegressor",
    "SelfDefinedPredictor",
    "VolWeightedRidgeRegressor",
    "WeightedR2DiffCriterion",
    "__version__",
    "evaluate_classification",
    "evaluate_regression",
    "load_model",
    "model_from_dict",
    "model_to_dict",
    "save_model",
    "tree_layout",
]
