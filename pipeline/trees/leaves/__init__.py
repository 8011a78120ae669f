"""The models that a tree fits in its nodes."""

from panelgrove.trees.leaves.base import PredictorBase, SelfDefinedPredictor
from panelgrove.trees.leaves.elastic_net import ElasticNetRegressor
from panelgrove.trees.leaves.logit import RidgeLogitClassifier
from panelgrove.trees.leaves.pls import PLSRegressor
from panelgrove.trees.leaves.ridge import RidgeRegressor, VolWeightedRidgeRegressor

__all__ = [
    "ElasticNetRegressor",
    "PLSRegressor",
    "PredictorBase",
    "RidgeLogitClassifier",
    "RidgeRegressor",
    "SelfDefinedPredictor",
    "VolWeightedRidgeRegressor",
]
