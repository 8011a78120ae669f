"""Panel trees: where, and when, a cross-sectional model predicts."""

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
from panelgrove.trees.engine import PanelTreeEngine
from panelgrove.trees.forest import PanelForest
from panelgrove.trees.handler import DataHandler
from panelgrove.trees.layout import tree_layout
from panelgrove.trees.logit import RidgeLogitClassifier
from panelgrove.trees.mosaic import MosaicVisualizer
from panelgrove.trees.node import PanelTreeNode
from panelgrove.trees.node_scores import NodeEvalResult
from panelgrove.trees.predictors import (
    ElasticNetRegressor,
    PLSRegressor,
    PredictorBase,
    RidgeRegressor,
    SelfDefinedPredictor,
    VolWeightedRidgeRegressor,
)
from panelgrove.trees.reporter import NodeReporter
from panelgrove.trees.saving import load_model, model_from_dict, model_to_dict, save_model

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
    "load_model",
    "model_from_dict",
    "model_to_dict",
    "save_model",
    "tree_layout",
]
