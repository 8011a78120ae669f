"""The models that a study's settings name."""

from typing import Any

import polars as pl

from panelgrove.models.base import PanelModel
from panelgrove.models.blend import Blend
from panelgrove.models.frontier import FrontierModel
from panelgrove.models.holding import HoldingModel
from panelgrove.models.own import as_model
from panelgrove.models.prediction_files import GivenPredictions
from panelgrove.models.rank_boost import RankBoostModel
from panelgrove.models.trees import BoostModel, ForestModel, RidgeModel, TreeModel
from panelgrove.study import Study
from panelgrove.study.models import BlendModel, ClassModel, FileModel, model_names

_TREES = {"ridge": RidgeModel, "tree": TreeModel, "forest": ForestModel, "boost": BoostModel}


def study_models(
    study: Study, given: pl.DataFrame | None = None, folds: int = 1
) -> dict[str, PanelModel]:
    """The study's models by name, unfitted. A blend comes after its members, and shares their fits.

    Args:
        study: The study.
        given: The rows of its files of predictions. Without them, such a model is left out, and so
            is a blend that holds it.
        folds: The number of folds that share `trees.max_hours`.
    """
    own = {model.name: model for model in study.models if not isinstance(model, str)}
    models: dict[str, PanelModel] = {}
    for name in model_names(study.models):
        match own.get(name):
            case ClassModel() as named:
                seed = study.trees.seed
                models[name] = as_model(named.build(seed), name, study.fit_label, seed)
            case FileModel() if given is not None:
                models[name] = GivenPredictions(given.filter(model=name))
            case BlendModel(blend=weights) if weights.keys() <= models.keys():
                members = [models[member] for member in weights]
                models[name] = Blend(members, list(weights.values()), prefit=True)
            case None:
                models[name] = _built_in(name, study, folds)
    return models


def baseline_models(study: Study) -> dict[str, PanelModel]:
    """The baseline, after any models that it blends. Predictions from a file cannot be refitted,
    so the ridge stands in for them."""
    models = study_models(study)
    needed = {study.baseline if study.baseline in models else "ridge"}
    for blend in reversed([model for model in study.models if isinstance(model, BlendModel)]):
        needed |= set(blend.blend) if blend.name in needed else set()
    return {name: model for name, model in models.items() if name in needed}


def _built_in(name: str, study: Study, folds: int) -> PanelModel:
    shared: dict[str, Any] = {"fit_label": study.fit_label, "min_obs": study.triage.min_obs}
    if name == "blend":
        boosted = RankBoostModel(fit_label=study.fit_label, seed=study.trees.seed)
        return HoldingModel(Blend([_built_in("frontier", study, folds), boosted]))
    if name == "frontier":
        keys: dict[str, Any] = {"date": "timestamp", "entity": study.panel.entity and "symbol"}
        return FrontierModel(
            **shared, **keys, **study.frontier.model_dump(), horizon=study.label.horizon
        )
    settings = study.trees.model_dump()
    settings["max_hours"] /= folds
    ensembles = {key: settings.pop(key) for key in ("forest", "boost")}
    return _TREES[name](**shared, **settings | ensembles.get(name, {}))
