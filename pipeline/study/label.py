"""Settings of the label: the return that the features should predict."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from panelgrove.study.files import FileSettings
from panelgrove.study.section import DataPath

Timing = Literal["forward", "same_period", "price", "features_lagged"]
Variant = Literal["raw", "winsorized", "two_class"]

DELISTING_RETURN = -0.3
"""The usual loss in a delisting for poor performance, which Shumway (1997) measured."""
TIMING_LIMITS = (
    "max_autocorrelation",
    "max_feature_correlation",
    "max_size_correlation",
    "max_late_correlation",
)
TIMINGS = {
    "forward": "the return earned after t (JKP's ret_exc_lead1m)",
    "same_period": "the return earned in t, with features from the end of t (CRSP with signals)",
    "price": "an adjusted price at t (Yahoo)",
    "features_lagged": "the return earned up to t, with features from before it (Gu-Kelly-Xiu)",
}


class LabelSettings(FileSettings):
    """Where the label comes from, and when it is earned."""

    column: str = Field(description="The return or price column. A wide file needs none.")
    timing: Timing = Field(description="What the row dated t holds. A wrong choice is a leak.")
    path: DataPath | None = Field(default=None, description="The label's file; unset, the panel's.")
    date: str | None = Field(
        default=None, description="That file's date column; unset, `panel.date`."
    )
    entity: str | None = Field(
        default=None, description="That file's firm column; unset, `panel.entity`."
    )
    layout: Literal["long", "wide"] = Field(
        default="long", description="`wide` is a row per date and a column per firm."
    )
    horizon: int = Field(
        default=1, ge=1, le=2_520, description="The periods over which a label is earned."
    )
    delay: int = Field(
        default=0,
        ge=0,
        le=20,
        description="The trading days from a signal's close to the close at which it is traded. "
        "It needs daily `prices`, and with them it is 1 unless you set it.",
    )
    unmatched: Literal["refuse", "allow"] = Field(
        default="refuse", description="What to do with a key that only one of the two files has."
    )
    percent: bool = Field(default=False, description="Returns are in percent: 1.5 means 0.015.")
    gross: bool = Field(default=False, description="Returns are gross: 1.015 means 0.015.")
    delisting: str | None = Field(
        default=None,
        description="The column of delisting returns, such as CRSP's `DLRET`, which is compounded "
        "with the row's return.",
    )
    missing_delisting: float | None = Field(
        default=None,
        ge=-1,
        le=0,
        description="Stands in for a missing `delisting` return where CRSP's `DLSTCD` shows poor "
        "performance. Jensen, Kelly and Pedersen use -0.3.",
    )
    drop_padding: bool = Field(
        default=True,
        description="Read the zero returns or unchanged prices that pad dead firms as missing.",
    )
    min_return: float = Field(
        default=-1.05, ge=-1e6, lt=0, description="A single-period return below this is refused."
    )
    max_return: float = Field(
        default=20.0, gt=0, le=1e6, description="A single-period return above this is refused."
    )
    max_autocorrelation: float = Field(
        default=0.2,
        gt=0,
        le=1,
        description="A label this correlated with the firm's own, a horizon earlier, is refused.",
    )
    max_feature_correlation: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="A label this correlated with a feature's last change in rank is refused; "
        "unset, 0.4 over the horizon's square root, and at least 0.2.",
    )
    max_size_correlation: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="A label this correlated with the last growth of `panel.size` is refused; "
        "unset, 0.4 over the horizon's square root, and at least 0.2.",
    )
    max_late_correlation: float = Field(
        default=0.9,
        gt=0,
        le=1,
        description="A label this correlated with a feature two periods later is refused, if it "
        "moves no feature one period later.",
    )
    variant: Variant = Field(
        default="raw",
        description="The label as it is, winsorized by date, or above the date's median.",
    )
    winsorize: float = Field(
        default=0.01, gt=0, lt=0.5, description="The share of each tail that `winsorized` pulls in."
    )

    @model_validator(mode="before")
    @classmethod
    def _timing_is_chosen(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("timing") is None:
            choices = "".join(f"\n    {name}: {meaning}" for name, meaning in TIMINGS.items())
            raise ValueError(
                "label.timing is required, and has no default because a wrong guess is a leak. "
                f"Choose by what the row dated t holds:{choices}"
            )
        return {"column": "value", **given} if given.get("layout") == "wide" else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in ("percent", "gross", "delisting"):
            if getattr(self, name) and self.timing == "price":
                raise ValueError(f"{name} is for returns, and the timing is price. Remove one.")
        if self.delisting is not None and (self.layout == "wide" or self.timing == "forward"):
            raise ValueError(
                "delisting is a column beside the return of the row's own period, so it needs a "
                "long file and the timing same_period or features_lagged."
            )
        if self.missing_delisting is not None and self.delisting is None:
            raise ValueError(
                "missing_delisting fills the column that label.delisting names. Set it."
            )
        if self.path is None:
            for name in ("layout", "date", "entity", *FileSettings.model_fields):
                if name != "missing" and getattr(self, name) != _default(name):
                    raise ValueError(
                        f"{name} describes a separate label file. Give label.path, or remove it."
                    )
        return self

    @property
    def from_later_rows(self) -> bool:
        """Whether a row's label is built from the same firm's later rows."""
        return self.timing in ("same_period", "price")


def _default(setting: str) -> Any:
    return LabelSettings.model_fields[setting].default
