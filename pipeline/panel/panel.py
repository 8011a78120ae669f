"""The panel: checked, sorted and ranked rows with their calendar."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.panel.ranking import (
    date_level_fill,
    date_starts,
    rank_dates,
    repeat_by_date,
    unit_ranks,
)
from panelgrove.panel.spec import PanelSpec
from panelgrove.study import liquidity
from panelgrove.study.data import Frequency
from panelgrove.study.label import Timing, Variant

if TYPE_CHECKING:
    from panelgrove.panel.frames import Frame

Result = TypeVar("Result")
Source = Callable[[str], np.ndarray]

OUTCOMES = ("label", "target", "label_no_delay")
"""The columns of `rows` that are not known at the decision."""
_PARTS = (
    "rows",
    "features",
    "ranks",
    "levels",
    "spec",
    "returns",
    "executions",
    "market",
    "ledger",
    "source",
    "constructed",
)


class Panel:
    """Firms by date, with their features ranked within each date and the return that followed.

    Every method of the library works on a panel, and a study stores one. The frame is checked and
    sorted once, here, so no result depends on the order of its rows.

    Args:
        frame: A Polars or pandas frame with a row per firm and period, in any order.
        date: The column of dates. A row's features must be known on its date.
        label: The column of returns or prices, as `timing` says.
        entity: The column that names the firm. Without it, nothing follows a firm through time.
        features: Names or globs. By default, every numeric column that has no other role.
        size: The column of market values.
        group: The column of sectors.
        cost: The column of one-way trading costs, in basis points.
        volume: The column of money traded a day. By default `dollar_volume`, if there is one.
        volatility: The column of daily volatility, as a decimal. By default `vol_12m`, likewise.
        half_spread: The column of half the bid-ask spread, as a share of the price. These three
            give each firm its trading costs, and stay features.
        frequency: `daily`, `weekly`, `monthly`, `quarterly` or `annual`. By default, the usual
            spacing of a firm's rows.
        horizon: The number of periods that a label spans.
        timing: As a study's `label.timing`. With `forward`, the label was earned over the `horizon`
            periods after the row's date, and with `same_period`, in the row's own period.
        next_return: The column of returns over the one period after the row's date, with which a
            longer `forward` label's portfolios are valued every period.
        variant: What ICs and models use: the `raw` label, the `winsorized` one, or `two_class`,
            which is 1 above the date's median.
        winsorize: The share of each tail that is clipped, within a date.
        holdout_start: Rows whose label is not known before this day are left unread.
        composites: New features, each the mean of its members' centred ranks. Give a list of
            members, or a mapping from members to signs.
        interactions: New features, each the product of two members' centred ranks.
        sample_firms: Keep only this many firms, chosen by a hash of `entity`.

    Attributes:
        rows: timestamp, symbol, period, decision_time, known_time, label (the raw return, null
            where there is none), target (its `variant`), and size, group, cost, volume, volatility
            and half_spread if the panel has them.
            A row's label is earned in the periods `period + 1` to `period + horizon`.
        features: The features' names, in order.
        constructed: Those of them that `composites` and `interactions` made.
        ranks: float32 (features, rows): ranks from 1 among all of a date's rows, labelled or not.
        levels: float64 (features, dates): a feature's value where a date has just one, else NaN.
        spec: The frequency, the label's horizon and variant, and which optional columns there are.
        returns: Single-period returns, where the label gives them: symbol, period (in which it was
            earned), value and timestamp (the day on which it ends, which `label.delay` puts later).
        executions: What the simulator knows of halts: symbol, period, value (the next period's
            return, with the whole of a gap that ends in it), and can_buy and can_sell or suspended.
        market: timestamp and the market's variables, such as `p_volatile`, as each date knew them.
        ledger: In a fold, the triage ledger of its training window.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> len(panel.dates), "momentum" in panel.features
        (24, True)
    """

    rows: pl.DataFrame
    features: tuple[str, ...]
    ranks: np.ndarray
    levels: np.ndarray
    spec: PanelSpec
    constructed: tuple[str, ...] = ()
    returns: pl.DataFrame | None = None
    executions: pl.DataFrame | None = None
    market: pl.DataFrame | None = None
    ledger: pl.DataFrame | None = None
    source: Source | None = None
    """Reads a further column of the frame or the store, in the order of `rows["position"]`."""

    def __init__(
        self,
        frame: "Frame",
        *,
        date: str,
        label: str,
        entity: str | None = None,
        features: str | Sequence[str] | None = None,
        size: str | None = None,
        group: str | None = None,
        cost: str | None = None,
        volume: str | None = None,
        volatility: str | None = None,
        half_spread: str | None = None,
        frequency: Frequency | None = None,
        horizon: int = 1,
        timing: Timing = "forward",
        next_return: str | None = None,
        variant: Variant = "raw",
        winsorize: float = 0.01,
        holdout_start: date | str | None = None,
        composites: Mapping[str, Sequence[str] | Mapping[str, int]] | None = None,
        interactions: Mapping[str, Sequence[str]] | None = None,
        sample_firms: int | None = None,
    ) -> None:
        from panelgrove.panel.from_frame import read_frame

        columns = {"date": date, "entity": entity, "size": size, "group": group}
        target = {"horizon": horizon, "variant": variant, "winsorize": winsorize}
        sections = {
            "panel": {"frequency": frequency, "sample_firms": sample_firms, **columns},
            "label": {"column": label, "timing": timing, **target},
            "liquidity": {"volume": volume, "volatility": volatility, "half_spread": half_spread},
            "constructed": {"composites": composites or {}, "interactions": interactions or {}},
        }
        roles = {"cost": cost, "next_return": next_return}
        vars(self).update(vars(read_frame(frame, features, roles, holdout_start, sections)))

    @classmethod
    def of(cls, given: "Panel | Frame", arguments: Mapping[str, Any], **defaults: Any) -> "Panel":
        """A panel as it is, or the one that a frame and these arguments of `Panel` make."""
        if not isinstance(given, Panel):
            return cls(given, **(defaults | dict(arguments)))
        if arguments:
            raise InputError(
                f"A Panel knows its {', '.join(arguments)} already. Give such arguments to Panel."
            )
        return given

    @classmethod
    def assemble(cls, **parts: Any) -> Self:
        """A panel of attributes that are sorted, ranked and checked already."""
        panel = cls.__new__(cls)
        vars(panel).update(parts)
        return panel

    def replace(self, **parts: Any) -> Self:
        """A panel of the same rows with other attributes, such as a `ledger`."""
        return self.assemble(**({name: getattr(self, name) for name in _PARTS} | parts))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each date begins among the rows, followed by the number of rows."""
        return date_starts(self.rows["period"].to_numpy())

    @cached_property
    def calendar(self) -> pl.DataFrame:
        """timestamp, period, decision_time, known_time and any execution_time of each date."""
        times = pl.col("^(timestamp|period|decision_time|known_time|execution_time)$")
        return self.rows.select(times)[self.starts[:-1]]

    @property
    def dates(self) -> pl.Series:
        return self.calendar["timestamp"]

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.height, len(self.features)

    def __len__(self) -> int:
        return self.rows.height

    def between(self, first: date | None = None, last: date | None = None) -> Self:
        """The dates from `first` to `last`, both included. Nothing is copied."""
        start = 0 if first is None else int((self.dates < first).sum())
        stop = len(self.dates) if last is None else int((self.dates <= last).sum())
        return self.window(start, max(start, stop))

    def known_with(self, first: date, last: date) -> Self:
        """`between`, with no way to anything that became known after the last label did."""
        panel = self.between(first, last).without_later_returns()
        return panel.replace(
            market=None if self.market is None else self.market.filter(pl.col("timestamp") <= last),
            executions=None,
            source=None,
        )

    def without_later_returns(self) -> Self:
        """The same rows, with no return from after their last label."""
        if self.returns is None or not len(self):
            return self
        known = pl.col("period") <= self.rows["period"][-1] + self.spec.horizon
        return self.replace(returns=self.returns.filter(known))

    def window(self, start: int, stop: int) -> Self:
        """The dates numbered from `start` up to `stop`. Nothing is copied."""
        rows = slice(int(self.starts[start]), int(self.starts[stop]))
        return self.replace(
            rows=self.rows[rows], ranks=self.ranks[:, rows], levels=self.levels[:, start:stop]
        )

    def __getitem__(self, key: Any) -> Self:
        """The rows of whole dates, by position or mask, as scikit-learn's splitters ask."""
        chosen = np.zeros(len(self), dtype=bool)
        chosen[key[0] if isinstance(key, tuple) else key] = True
        dates = chosen[self.starts[:-1]]
        if not np.array_equal(np.repeat(dates, np.diff(self.starts)), chosen):
            raise InputError(
                "A panel is ranked within each date, so it can be cut only between dates. Split it "
                "with WalkForward, or filter the frame and make a new Panel."
            )
        rows, ranks = self.rows.filter(chosen), self.ranks[:, chosen]
        return self.replace(rows=rows, ranks=ranks, levels=self.levels[:, dates])

    def select(self, features: Iterable[str]) -> Self:
        """A panel of only these features, in this order."""
        names = tuple(features)
        places = [self._place(name) for name in names]
        ledger = self.ledger
        if ledger is not None:
            ledger = ledger.filter(pl.col("feature").is_in(list(names)))
        return self._keeping_fills(
            features=names, ranks=self.ranks[places], levels=self.levels[places], ledger=ledger
        )

    def in_name_order(self) -> Self:
        """The panel with its features sorted, as they are unless `select` has moved them."""
        names = sorted(self.features)
        return self if names == list(self.features) else self.select(names)

    def without_labels(self) -> Self:
        """The panel as it was known at its decisions, which is what a model predicts from."""
        blank = {name: pl.lit(None, pl.Float64) for name in OUTCOMES if name in self.rows}
        unknown = dict.fromkeys(("returns", "executions", "source"))
        return self._keeping_fills(rows=self.rows.with_columns(**blank), **unknown)

    def _keeping_fills(self, **parts: Any) -> Self:
        """`replace`, with any `fills` that are settled, since they may be a training window's."""
        panel = self.replace(**parts)
        return panel.with_fills(vars(self)["fills"]) if "fills" in vars(self) else panel

    def values(self, name: str) -> np.ndarray:
        """A column of the frame, or of the store, where features are ranks. Missing is NaN."""
        if self.source is not None:
            return self.source(name)[self.rows["position"].to_numpy()]
        return self.ranks[self._place(name)].astype(np.float64)

    @cached_property
    def inputs(self) -> list[str]:
        """What a model may read: the features that the ledger does not stop, then the market."""
        features = sorted(self.features)
        if self.ledger is not None:
            features = sorted(self.ledger.filter(pl.col("decision") != "STOP")["feature"])
        if shared := sorted(set(self._market).intersection(features)):
            raise InputError(f"The feature '{shared[0]}' has a market variable's name. Rename it.")
        return [*features, *self._market]

    @cached_property
    def fills(self) -> dict[str, float]:
        """The date-level inputs, of which no date has two values, and a stand-in for each."""
        fills = {}
        for name in self.inputs:
            ranks = np.zeros(0) if name in self._market else self.ranks[self._place(name)]
            if (fill := date_level_fill(self._by_date(name), ranks, self.starts)) is not None:
                fills[name] = fill
        return fills

    def with_fills(self, fills: Mapping[str, float]) -> Self:
        """The panel, prepared as the training window that had these `fills` was."""
        panel = self.replace()
        vars(panel)["fills"] = dict(fills)
        return panel

    def column(self, name: str) -> np.ndarray:
        """An input as models read it: a rank from 0 to 1, where 0.5 also stands for a missing
        value, or a date-level value as it is."""
        if name in self.fills:
            return repeat_by_date(self._by_date(name), self.fills[name], self.starts)
        return unit_ranks(self.ranks[self._place(name)], self.starts)

    def matrix(self, inputs: Sequence[str] | None = None) -> np.ndarray:
        """(rows, inputs): every `column`, as a scikit-learn estimator takes them."""
        return np.column_stack([self.column(name) for name in inputs or self.inputs])

    def to_frame(self) -> pl.DataFrame:
        """`rows`, with each input's `column` beside them where its name is free."""
        shadows = set(liquidity.COLUMNS).intersection(self.inputs)
        rows = self.rows.drop("position", *shadows, strict=False)
        return rows.hstack([pl.Series(n, self.column(n)) for n in self.inputs if n not in rows])

    def rank(self, values: np.ndarray | pl.Series) -> np.ndarray:
        """Ranks from 1 within each date of any values, one for each row."""
        return rank_dates([values], self.starts)[0]

    def shared(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """What `compute` gives, kept for as long as the panel, so that models share the work."""
        kept = vars(self).setdefault("_shared", {})
        if key not in kept:
            kept[key] = compute()
        return kept[key]  # type: ignore[no-any-return, unused-ignore]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.features)}

    def _place(self, name: str) -> int:
        if name not in self._places:
            hint = suggestion(name, self.features, "Name it among the panel's `features`.")
            raise InputError(f"The panel has no feature '{name}'. {hint}")
        return self._places[name]

    @cached_property
    def _market(self) -> dict[str, np.ndarray]:
        if self.market is None:
            return {}
        dates = self.dates.to_frame()
        known = dates.join(self.market, on="timestamp", how="left", maintain_order="left")
        return {s.name: s.cast(pl.Float64).to_numpy() for s in known.drop("timestamp")}

    def _by_date(self, name: str) -> np.ndarray:
        return self._market[name] if name in self._market else self.levels[self._place(name)]

    def __repr__(self) -> str:
        if not len(self):
            return "Panel(no rows)"
        firms = f", {self.rows['symbol'].n_unique():,} firms" if self.spec.has_firms else ""
        return (
            f"Panel({len(self):,} rows{firms}, {len(self.features):,} features, "
            f"{len(self.dates):,} {self.spec.frequency} dates from {self.dates[0]} to "
            f"{self.dates[-1]})"
        )

    def _repr_html_(self) -> str:
        first = self.window(0, min(1, len(self.dates))).with_fills(self.fills).to_frame().head()
        return f"<p>{escape(repr(self))}</p>{first._repr_html_()}"
