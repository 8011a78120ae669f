"""Settings of which rows are studied."""

from panelgrove.study.section import Section


class UniverseSettings(Section):
    """The `universe` section."""
