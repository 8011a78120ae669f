"""A study's models: fitted in each fold, and scored against its baseline."""

from panelgrove.models.contributions import Contributions
from panelgrove.models.describing import recurring_splits
from panelgrove.models.fitted_model import FittedModel, load_fitted_model
from panelgrove.models.fitting import fit_model
from panelgrove.models.frontier import FrontierModel
from panelgrove.models.preparation import FoldData, PreparedFold
from panelgrove.models.schemas import MODEL_TABLES
from panelgrove.models.scoring import score_models
from panelgrove.models.walk_forward import Job, fold_tables, plan_jobs, run_job

__all__ = [
    "MODEL_TABLES",
    "Contributions",
    "FittedModel",
    "FoldData",
    "FrontierModel",
    "Job",
    "PreparedFold",
    "fit_model",
    "fold_tables",
    "load_fitted_model",
    "plan_jobs",
    "recurring_splits",
    "run_job",
    "score_models",
]
