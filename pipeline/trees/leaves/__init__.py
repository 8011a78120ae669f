"""The models that a tree fits in its nodes."""

from panelgrove.trees.leaves.base import PredictorBase, SelfDefinedPredictor
from panelgrove.trees.leaves.linear import (
    ElasticNetRegressor,
    PLSRegressor,
    RidgeRegressor,
    VolWeightedRidgeRegressor,
)
from panelgrove.trees.leaves.logit import RidgeLogitClassifier

__all__ = [
    "ElasticNetRegressor",
    "PLSRegressor",
    "PredictorBase",
    "RidgeLogitClassifier",
    "RidgeRegressor",
    "SelfDefinedPredictor",
    "VolWeightedRidgeRegressor",
]
