"""Settings of feature evaluation."""

from panelgrove.study.section import Section


class TriageSettings(Section):
    min_obs: int = 30


class ConstructedSettings(Section):
    """Composites and interactions."""
