"""Settings of the panel models."""

from panelgrove.study.section import Section


class TreeSettings(Section):
    max_depth: int = 3
    indicators: list[str] = []
