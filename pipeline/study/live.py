"""Settings of live scoring."""

from panelgrove.study.section import Section


class LiveSettings(Section):
    """The `live` section."""
