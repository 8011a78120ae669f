"""Settings of daily prices."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    PrivateAttr,
    StringConstraints,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from panelgrove.study.classes import import_class
from panelgrove.study.files import FileSettings, Texts
from panelgrove.study.market import MarketSettings
from panelgrove.study.section import DataPath, Section

BAR_COLUMNS = ("open", "high", "low", "close", "volume")
SIZE = "dollar_volume"
OWN_INDEX_STALE_DAYS = 366
"""The bars' own index lacks no day that they have, so a hole in it is a closure."""

SignalName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class OwnSignal(Section):
    """A signal of the study's own. Text alone stands for its `sql`."""

    sql: str | None = Field(
        default=None,
        min_length=1,
        max_length=2_000,
        description="An SQL expression that reduces a firm's daily bars, or its other signals, to "
        "one number.",
    )
    function: str | Callable[..., Any] | None = Field(
        default=None,
        description="In place of `sql`, the import path of a function from a frame of one firm's "
        "bars to a number.",
    )
    params: dict[str, JsonValue] = Field({}, description="Further arguments of the function.")
    periods: int = Field(
        default=1, ge=1, le=260, description="The periods whose bars it sees, up to the row's own."
    )

    _folder: Path | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if callable(given):
            return {"function": given}
        return {"sql": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_definition(self, info: ValidationInfo) -> Self:
        if (self.sql is None) == (self.function is None) or (self.sql and self.params):
            raise ValueError("give either sql, or a function with any params.")
        self._folder = (info.context or {}).get("folder", self._folder)
        if self.function is not None:
            self.load_function()
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """A released study's digest counts only `sql` and `periods`."""
        return {key: value for key, value in dump(self).items() if value}

    def load_function(self) -> Any:
        named = self.function
        return import_class(named, self._folder, "function") if isinstance(named, str) else named


class PriceSettings(FileSettings):
    """The daily bars from which the features, the label and an index are built."""

    path: DataPath = Field(
        description="Daily bars: one table, or a folder of them, such as one per ticker or day."
    )
    date: str | None = Field(
        default=None,
        description="The date column; unset in a folder, the date in each file's name.",
    )
    entity: str | None = Field(
        default=None, description="The ticker column; unset in a folder, each file's name."
    )
    layout: Literal["long", "wide"] = Field(
        default="long", description="`wide` is a row per date and a column of closes per ticker."
    )
    close: str = Field(description="The column of adjusted closes. A wide file needs none.")
    unadjusted_close: str | None = Field(
        default=None,
        description="The close that the open, high, low and volume go with, by which they are "
        "adjusted; unset, the column `Close` beside one like `Adj Close`.",
    )
    open: str | None = Field(default=None, description="The column of opening prices.")
    high: str | None = Field(default=None, description="The column of daily highs.")
    low: str | None = Field(default=None, description="The column of daily lows.")
    volume: str | None = Field(default=None, description="The column of shares traded.")
    previous_close: str | None = Field(
        default=None,
        description="The previous close as the exchange restates it after a split or a dividend, "
        "like `pre_close`.",
    )
    change: str | None = Field(
        default=None, description="The day's true return, in percent or not, like `pct_chg`."
    )
    keep: dict[str, Texts] | None = Field(
        default=None,
        description="Read only rows with these values in these columns, like `{SERIES: [EQ, BE]}`.",
    )
    repeats: Literal["first", "last"] | None = Field(
        default=None,
        description="Which of a ticker's different closes for one day stands; unset, they are "
        "refused.",
    )
    signals: dict[SignalName, OwnSignal] = Field(
        default={},
        max_length=200,
        description="Further signals by name, each an SQL expression over the period's bars, or "
        "`{sql, periods}` for a longer window, or `{function}` for one in Python.",
    )

    @model_validator(mode="before")
    @classmethod
    def _wide_files_hold_closes(cls, given: Any) -> Any:
        wide = isinstance(given, dict) and given.get("layout") == "wide"
        return {"close": "close", **given} if wide else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.high is None) != (self.low is None):
            raise ValueError("high and low go together. Name both, or neither.")
        if self.date is None and (self.entity is None or self.layout == "wide"):
            raise ValueError("name the date column in `date`.")
        if self.keep and self.layout == "wide":
            raise ValueError("keep chooses among the rows of a long table. Remove it.")
        return self

    def columns(self) -> dict[str, str]:
        """The file's name for each part of a bar that it has, and for its evidence of returns."""
        roles = (*BAR_COLUMNS, "previous_close", "change")
        return {role: name for role in roles if (name := getattr(self, role)) is not None}

    def builds(self, market: MarketSettings | None) -> bool:
        """Whether `market` is the index of these prices, and no file of its own."""
        return market is not None and (market.path, market.close) == (self.path, self.close)


def with_sections_from_prices(given: Any) -> Any:
    """A study file's settings, with what `prices` stands in for filled in."""
    if not isinstance(given, dict) or given.get("prices") is None:
        return given
    prices, panel, label = (_as_dict(given.get(name)) for name in ("prices", "panel", "label"))
    if not all(isinstance(section, dict) for section in (prices, panel, label)):
        return given
    # The stand-ins keep a fault in `prices` from being reported again for every other section.
    path, date, close = (prices.get(key) or key for key in ("path", "date", "close"))
    _check_panel(panel, path)
    keys = {"path": path, "date": date, "entity": prices.get("entity") or "symbol"}
    panel = {"frequency": "monthly", "size": SIZE if prices.get("volume") else None} | keys | panel
    if label.get("path") is not None:
        label = {"unmatched": "allow"} | label
    else:
        label = {"column": close, "timing": "price", "delay": 1} | label
        if (label["column"], label["timing"]) != (close, "price"):
            raise ValueError(
                "with prices, the label is the return of prices.close. Remove label.column and "
                "label.timing, or give label.path."
            )
    market = {"path": path, "date": date, "close": close}
    if "market" not in given and isinstance(regimes := _as_dict(given.get("regimes")), dict):
        given = given | {"regimes": {"max_stale_days": OWN_INDEX_STALE_DAYS} | regimes}
    return {"market": market} | given | {"panel": panel, "label": label}


def _as_dict(section: Any) -> Any:
    return section.model_dump() if isinstance(section, Section) else section or {}


def _check_panel(panel: dict[str, Any], path: object) -> None:
    if str(panel.get("path", path)) != str(path):
        raise ValueError(
            "prices builds the panel, so remove panel.path. Add other features with panel.join."
        )
    if panel.get("frequency", "monthly") not in ("monthly", "weekly"):
        raise ValueError("with prices, set panel.frequency to monthly or weekly.")
    for key in ("known_at", "group"):
        if panel.get(key) is not None:
            raise ValueError(f"panel.{key} describes a panel's own file. With prices, remove it.")
