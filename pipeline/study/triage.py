"""Settings of feature evaluation."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from panelgrove.study.section import Section


class TriageSettings(Section):
    """The thresholds behind each feature's decision."""

    min_obs: int = Field(
        30, ge=3, le=100_000, description="Firms with both values that a date needs to be scored."
    )
    min_periods: int = Field(20, ge=3, le=100_000, description="Scored periods a feature needs.")
    min_coverage: float = Field(
        0.7, ge=0, le=1, description="A feature with a value in a smaller share of rows is stopped."
    )
    leak_ic: float = Field(
        0.25, gt=0, le=1, description="A mean IC beyond this, either way, is stopped as a leak."
    )
    fdr_alpha: float = Field(0.05, gt=0, le=0.5, description="The false-discovery rate.")
    fdr_method: Literal["bh", "by"] = Field(
        "bh", description="Benjamini-Hochberg, or the stricter Benjamini-Yekutieli."
    )
    min_window_periods: int = Field(
        5, ge=1, le=10_000, description="Scored periods a window needs (all, if it is shorter)."
    )
    min_sign_consistency: float = Field(
        0.6, ge=0, le=1, description="Unconfirmed route: the share of windows that agree in sign."
    )
    min_ic: float = Field(
        0.01, ge=0, le=1, description="Unconfirmed route: the smallest size of the mean IC."
    )
    groups: int = Field(
        5, ge=2, le=100, description="Groups that each date's firms form, for quantile returns."
    )
    cluster_distance: float = Field(
        0.3, ge=0, lt=1, description="Where clusters are cut, on one minus absolute correlation."
    )
    linkage: Literal["complete", "single"] = Field(
        "complete",
        description="`complete`: every pair in a cluster is close. `single`: a chain is enough.",
    )
    confidence: float = Field(0.95, ge=0.5, lt=1, description="The level of both intervals.")
    bootstrap_draws: int = Field(
        2000,
        ge=100,
        le=50_000,
        description="Draws for the bootstrap, and for the count of features that noise would pass.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The seed of those draws.")
    small_firms: float = Field(
        0.2, gt=0, lt=1, description="The share of smallest firms that `ic_ex_small` leaves out."
    )
    decay_lags: int = Field(
        12, ge=1, le=12, description="How many periods ahead the decay of the IC is followed."
    )
    closest: int = Field(
        6,
        ge=1,
        le=30,
        description="How many of a feature's closest other features are its controls.",
    )
    breakpoints: str | None = Field(
        None,
        description="A value of `panel.group`, or a 0/1 feature, that marks the firms from which "
        "one of a candidate's sorts takes its breakpoints, such as those of the NYSE.",
    )


Members = Annotated[dict[str, Literal[1, -1]], Field(min_length=2)]


class ConstructedSettings(Section):
    """Features built from the ranks of other features, within each date."""

    composites: dict[str, Members] = Field(
        {},
        description="Name to members: a list, or a mapping of member to sign (1 or -1). "
        "The value is the mean of the signed, centred ranks that a firm has.",
    )
    interactions: dict[str, tuple[str, str]] = Field(
        {},
        description="Name to two features or composites. "
        "The value is the product of their centred ranks.",
    )

    @field_validator("composites", mode="before")
    @classmethod
    def _listed_members_count_upwards(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {
            name: dict.fromkeys(map(str, members), 1)
            if isinstance(members, list | tuple)
            else members
            for name, members in given.items()
        }

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if shared := sorted(self.composites.keys() & self.interactions.keys()):
            raise ValueError(f"'{shared[0]}' is both a composite and an interaction. Rename one.")
        return self

    @property
    def names(self) -> list[str]:
        return [*self.composites, *self.interactions]
