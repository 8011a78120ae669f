"""Settings of the frontier model."""

from panelgrove.study.section import Section


class FrontierSettings(Section):
    """The `frontier` model."""
