"""What a panel's rows mean, apart from their values."""

from dataclasses import dataclass
from typing import Self

from panelgrove.study import Study
from panelgrove.study.data import PERIODS_PER_YEAR, Frequency
from panelgrove.study.label import Variant

SPEC_KEYS = (
    *("panel.frequency", "panel.entity", "panel.size", "panel.group"),
    *("label.horizon", "label.delay", "label.variant", "label.winsorize"),
)
"""The settings that `PanelSpec.of` reads, which a stage that calls it must declare."""


@dataclass(frozen=True)
class PanelSpec:
    """A panel's frequency, its label's horizon and variant, and which optional columns it has.

    Statistics that were reduced from a panel are interpreted with its spec.
    """

    frequency: Frequency = "monthly"
    horizon: int = 1
    variant: Variant = "raw"
    winsorize: float = 0.01
    has_firms: bool = True
    """Whether `symbol` follows a firm through time."""
    has_size: bool = False
    has_group: bool = False
    delay: int = 0
    """The trading days from a decision to its execution, by which every return ends later."""

    @classmethod
    def of(cls, study: Study) -> Self:
        panel, label = study.panel, study.label
        firms, size, group = (name is not None for name in (panel.entity, panel.size, panel.group))
        target = label.horizon, label.variant, label.winsorize
        return cls(panel.frequency, *target, firms, size, group, label.delay)

    @property
    def periods_per_year(self) -> int:
        return PERIODS_PER_YEAR[self.frequency]

    @property
    def entity(self) -> str | None:
        """The stored column that names the firm, if firms can be followed."""
        return "symbol" if self.has_firms else None
