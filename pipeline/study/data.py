"""Settings that describe the data and its calendar."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from panelgrove.study.files import FileSettings, Texts
from panelgrove.study.join import JoinSettings
from panelgrove.study.section import DataPath, Section

Frequency = Literal["daily", "weekly", "monthly", "quarterly", "annual"]
Timing = Literal["forward", "same_period", "price", "features_lagged"]

PERIODS_PER_YEAR = {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4, "annual": 1}
MAX_PERIODS = 100_000
YEARS = range(1700, 2300)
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


class PanelSettings(FileSettings):
    path: DataPath = Field(
        description="A table: Parquet (a file or a folder), CSV, TSV, xlsx, Feather, SAS or Stata."
    )
    date: str = Field(description="The date column.")
    entity: str | None = Field(description="The firm identifier column, or null if there is none.")
    frequency: Frequency = Field(description="The length of a period.")
    layout: Literal["long", "wide"] = Field(
        default="long",
        description="`wide` is a row per date and a column per firm, of one feature that takes "
        "the file's name.",
    )
    features: Texts | None = Field(
        default=None,
        description="Names or globs; unset, every numeric column that has no other role.",
    )
    exclude: Texts = Field(
        default=[], description="Names or globs of columns that are not features."
    )
    join: list[JoinSettings] = Field(
        default=[], description="Further files of features, joined as of each decision time."
    )
    size: str | None = Field(default=None, description="The market value column.")
    check_size: bool = Field(
        default=True, description="Refuse a size that looks like logs, ranks or standard scores."
    )
    signed: Texts | None = Field(
        default=None,
        description="The columns whose sign is a flag, as in CRSP's prices, and is dropped; unset, "
        "the size and the columns named like a price or a market value, if they look signed.",
    )
    drop_filler: bool = Field(
        default=True,
        description="Drop rows that hold only keys, and a daily study's weekends and holidays.",
    )
    group: str | None = Field(default=None, description="The sector column.")
    known_at: Literal["start", "end"] | None = Field(
        default=None,
        description="The end of its period at which a row is known, for first-of-month dates.",
    )
    sample_firms: int | None = Field(
        default=None, ge=1, le=10_000_000, description="Keep only this many firms, for a quick run."
    )

    @property
    def periods_per_year(self) -> int:
        return PERIODS_PER_YEAR[self.frequency]


class LabelSettings(FileSettings):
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
    variant: Literal["raw", "winsorized", "two_class"] = Field(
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


class VolatilityFileSettings(FileSettings):
    path: DataPath = Field(description="The file that has `market.volatility_index`.")
    date: str | None = Field(default=None, description="Its date column; unset, `market.date`.")


class MarketSettings(FileSettings):
    path: DataPath = Field(description="A daily series of a market index.")
    date: str = Field(description="The date column.")
    close: str = Field(description="The index level column.")
    returns: bool = Field(
        default=False,
        description="`market.close` holds daily returns, which are compounded into a level.",
    )
    percent: bool = Field(default=False, description="Those returns are in percent.")
    drop_filler: bool = Field(
        default=True, description="Drop weekends and holidays that repeat the last close."
    )
    volatility_index: str | None = Field(
        default=None, description="The column of an index like the VIX."
    )
    volatility_file: VolatilityFileSettings | None = Field(
        default=None, description="Where the volatility index is, if it has a file of its own."
    )
    high: str | None = Field(default=None, description="The column of daily highs.")
    low: str | None = Field(default=None, description="The column of daily lows.")
    volume: str | None = Field(default=None, description="The column of daily volume.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.volatility_file is not None and self.volatility_index is None:
            raise ValueError("volatility_file needs volatility_index, the column to read from it.")
        if self.percent and not self.returns:
            raise ValueError("percent is for returns. Set returns: true, or remove it.")
        if self.returns and (self.high or self.low):
            raise ValueError("high and low need the index's own level. Remove them, or returns.")
        return self


class FoldSettings(Section):
    count: int = Field(ge=1, le=1_000, description="The number of walk-forward folds.")
    train: Annotated[int, Field(ge=1, le=MAX_PERIODS)] | Literal["expanding"] = Field(
        description="The periods in a training window, or `expanding` for all earlier ones."
    )
    validation: int = Field(ge=1, le=MAX_PERIODS, description="The periods in a validation window.")
    gap: int | None = Field(
        default=None,
        ge=0,
        le=MAX_PERIODS,
        description="The periods between the two; unset, the horizon.",
    )

    @field_validator("train", mode="wrap")
    @classmethod
    def _one_complaint(cls, given: Any, validate: Any) -> Any:
        try:
            return validate(given)
        except ValueError as error:
            raise ValueError(
                f"give 1 to {MAX_PERIODS:,} periods or 'expanding', not {given!r}."
            ) from error


class HoldoutSettings(Section):
    start: date | None = Field(default=None, description="The first sealed day.")
    end: date | None = Field(default=None, description="Labels known after this day are left out.")
    last: int | None = Field(
        default=None,
        ge=1,
        le=MAX_PERIODS,
        description="A rolling seal: the panel's last N periods.",
    )

    @field_validator("start", "end", mode="before")
    @classmethod
    def _not_a_number(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            raise ValueError(f"write the date as YYYY-MM-DD, not {given}.")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.start is None) == (self.last is None):
            raise ValueError("give either start (a date) or last (a number of periods).")
        if self.start is not None and self.start.year not in YEARS:
            raise ValueError(f"start ({self.start}) is not near any data. Give a day in the panel.")
        if self.end is not None and self.start is None:
            raise ValueError("a rolling seal has no end. Remove end, or give start.")
        if self.start is not None and self.end is not None and self.end < self.start:
            raise ValueError(f"end ({self.end}) is before start ({self.start}).")
        return self


def check_data_settings(
    panel: PanelSettings,
    label: LabelSettings,
    market: MarketSettings | None,
    folds: FoldSettings,
    holdout: HoldoutSettings,
) -> None:
    """Raise ValueError where the sections contradict one another."""
    if folds.gap is not None and folds.gap < label.horizon - 1:
        raise ValueError(
            f"folds.gap is {folds.gap}, so training labels of {label.horizon} periods would "
            f"overlap validation labels. Use at least {label.horizon - 1}, or leave it unset."
        )
    if panel.known_at is not None and panel.frequency == "daily":
        raise ValueError("panel.known_at is for periods longer than a day. Remove it.")
    if panel.layout == "wide" and (label.path is None or panel.entity is None):
        raise ValueError(
            "panel.layout: wide holds one feature. Give label.path, and any name as panel.entity."
        )
    if panel.entity is None:
        needs = {
            f"label.timing: {label.timing} follows a firm to later rows": label.from_later_rows,
            "label.path is joined to the panel by firm": label.path is not None,
            "panel.sample_firms chooses firms": panel.sample_firms is not None,
        }
        for need, asked in needs.items():
            if asked:
                raise ValueError(f"{need}, which needs a firm identifier. Set panel.entity.")
