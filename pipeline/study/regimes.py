"""Settings of the regime stage."""

from panelgrove.study.section import Section


class RegimeSettings(Section):
    n_states: int = 2
    indicators: list[str] = []
