"""Settings of live scoring."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, model_validator

from panelgrove.study.files import FileSettings
from panelgrove.study.section import DataPath, Section

if TYPE_CHECKING:
    from panelgrove.study.model import Study

WAIT_DAYS = {"daily": 6, "weekly": 12, "monthly": 45, "quarterly": 120, "annual": 420}
"""A period's length, and room for holidays and a late delivery."""


class HoldingsSettings(FileSettings):
    """What is really held; without it, orders start from the last ones. Text stands for `path`."""

    path: DataPath = Field(description="A file with the columns `symbol` and `shares`.")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | Path) else given


class LiveSettings(Section):
    """How the newest period is scored, and when its input counts as bad."""

    model: str | None = Field(
        None,
        description="The model that is traded; unset, validation's best when the study was first "
        "scored.",
    )
    holdings: HoldingsSettings | None = None
    lot: int = Field(1, ge=1, le=1_000_000, description="The shares that orders are multiples of.")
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
        "number of firms. A value below the default also lets a sudden fall pass.",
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

    def check_study(self, models: list[str], has_shares: bool) -> None:
        """Refuse settings that the rest of the study cannot serve."""
        if self.model not in (None, *models):
            raise ValueError(f"live.model: there is no '{self.model}'. Use {', '.join(models)}.")
        if (self.holdings or self.lot > 1) and not has_shares:
            raise ValueError(
                "live.holdings and live.lot count shares, which needs a price and a fund. Give "
                "daily `prices` with their volume, or remove those settings."
            )


def live_settings(study: "Study") -> LiveSettings:
    return study.live or LiveSettings()


def without_live(study: "Study") -> "Study":
    return study.model_copy(update={"live": None})
