"""Models: fitted on one window of a panel, to predict the next."""

from panelgrove.models.base import Contributions, Model, PanelModel
from panelgrove.models.blend import Blend
from panelgrove.models.fitting import fit_fold, walk_forward
from panelgrove.models.frontier import FrontierModel
from panelgrove.models.holding import HoldingModel
from panelgrove.models.rank_boost import RankBoostModel
from panelgrove.models.stored import load_fitted_model
from panelgrove.models.training import transformed_label
from panelgrove.models.trees import BoostModel, ForestModel, RidgeModel, TreeModel

__all__ = [
    "Blend",
    "BoostModel",
    "Contributions",
    "ForestModel",
    "FrontierModel",
    "HoldingModel",
    "Model",
    "PanelModel",
    "RankBoostModel",
    "RidgeModel",
    "TreeModel",
    "fit_fold",
    "load_fitted_model",
    "transformed_label",
    "walk_forward",
]
