"""Settings of the long-short portfolios."""

from typing import Literal, Self

from pydantic import Field, model_validator

from panelgrove.errors import InputError
from panelgrove.study.classes import OwnClass
from panelgrove.study.section import Section

Weighting = Literal["rank", "equal", "value"]
FLAT_COST_BPS = 10


class OwnPolicy(OwnClass):
    """A rule of the user's own for turning scores into weights. Loading the study imports it."""

    @model_validator(mode="after")
    def _is_a_policy(self) -> Self:
        if not callable(getattr(self.build(), "weights", None)):
            raise ValueError(
                f"{self.import_path} is no policy. Give it a method weights(snapshot)."
            )
        return self


class PortfolioSettings(Section):
    """How a model's predictions become positions, and what trading them costs."""

    weights: Weighting = Field(
        "rank",
        description="`rank` weighs every firm by its centred rank. `equal` and `value` hold the "
        "top and bottom of `triage.groups` groups, and `value` needs `panel.size`.",
    )
    cost_bps: float | None = Field(
        None,
        ge=0,
        le=10_000,
        description="A flat one-way cost of a trade, in basis points; unset, each firm's own by "
        "`liquidity`, or 10 without volume. A column's name here sets `cost_column`.",
    )
    cost_column: str | None = Field(
        None, description="The panel's column of one-way costs, in basis points."
    )
    band: float = Field(
        0,
        ge=0,
        le=0.5,
        description="A firm stays in its leg until it is this share of the firms beyond the "
        "leg's edge. It needs `equal` or `value` weights.",
    )
    speed: float = Field(
        1,
        gt=0,
        le=1,
        description="Each trade goes this share of the way from the holdings to the new weights.",
    )
    policy: OwnPolicy | None = Field(
        None,
        description="A policy of your own, as `{class, params}`, in place of `weights`, `band` and "
        "`speed`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _cost_may_name_a_column(cls, given: object) -> object:
        if not (isinstance(given, dict) and isinstance(name := given.get("cost_bps"), str)):
            return given
        try:
            float(name)
        except ValueError:
            if given.get("cost_column") not in (None, name):
                raise ValueError("cost_bps and cost_column name two columns. Keep one.") from None
            return {k: v for k, v in given.items() if k != "cost_bps"} | {"cost_column": name}
        return given

    @model_validator(mode="after")
    def _band_needs_legs(self) -> Self:
        if self.policy and (self.weights, self.band, self.speed) != ("rank", 0, 1):
            raise ValueError("weights, band and speed describe a policy. Keep them or `policy`.")
        if self.band and self.weights == "rank":
            raise ValueError(
                "rank weights hold every firm, so there is no edge for a band to widen. Set "
                "weights to equal or value, or lower speed to trade less."
            )
        return self

    def check_columns(self, has_size: bool, has_firms: bool) -> None:
        """Refuse a portfolio that needs a column which the panel does not name."""
        if self.weights == "value" and not has_size:
            raise InputError(
                "Value weights need each firm's market value. Name its column as the panel's "
                "`size`, or use rank or equal weights."
            )
        if (self.band or self.speed < 1) and not has_firms:
            raise InputError(
                "A band and a trading speed follow firms through time. Name their column as the "
                "panel's `entity`, or leave both unset."
            )
