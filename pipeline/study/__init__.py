"""The study file: its settings, their defaults and their validation."""

from panelgrove.study.loading import load_study
from panelgrove.study.model import Study

__all__ = ["Study", "load_study"]
