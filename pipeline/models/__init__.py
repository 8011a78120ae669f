"""Panel trees as a study uses them: fitted in each fold, and scored against pooled ridge."""

from panelgrove.models.fitted_model import FittedModel, load_fitted_model
from panelgrove.models.preparation import FoldData
from panelgrove.models.schemas import MODEL_TABLES
from panelgrove.models.scoring import recurring_splits, score_models
from panelgrove.models.walk_forward import Job, fold_tables, plan_jobs, run_job

__all__ = [
    "MODEL_TABLES",
    "FittedModel",
    "FoldData",
    "Job",
    "fold_tables",
    "load_fitted_model",
    "plan_jobs",
    "recurring_splits",
    "run_job",
    "score_models",
]
