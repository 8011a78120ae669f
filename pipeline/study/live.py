"""Settings of live scoring."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from panelgrove.study.section import Section

if TYPE_CHECKING:
    from panelgrove.study.model import Study

WAIT_DAYS = {"daily": 6, "weekly": 12, "monthly": 45, "quarterly": 120, "annual": 420}
"""A period's length, and room for holidays and a late delivery."""


class LiveSettings(Section):
    """How the newest period is scored, and when its input counts as bad."""

    fit_on: Literal["development", "all"] = Field(
        "development",
        description="`development` fits on labels from before the seal. `all` fits on every known "
        "label and judges the stored scores against them, which opens the holdout.",
    )
    min_firms_share: float = Field(
        0.7,
        ge=0,
        le=1,
        description="Scoring stops if the newest period has less than this share of the usual "
        "number of firms.",
    )
    min_coverage_share: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Scoring stops if a feature has less than this share of its usual coverage.",
    )
    max_wait_days: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Scoring stops if no later period has arrived this many days after the newest "
        "was first scored. Unset, it follows `panel.frequency`, and is 45 for months.",
    )
    max_age_days: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Scoring stops if the newest period ended more than this many days ago. Unset, "
        "data of any age can be scored.",
    )

    def wait_days(self, frequency: str) -> int:
        return self.max_wait_days or WAIT_DAYS[frequency]


def live_settings(study: "Study") -> LiveSettings:
    return study.live or LiveSettings()


def without_live(study: "Study") -> "Study":
    return study.model_copy(update={"live": None})
