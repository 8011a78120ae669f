"""A panel as stored tables, and back. `labeled_panel` holds ranks in place of values."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from panelgrove.cache.entry import Entry
from panelgrove.errors import InputError, suggestion
from panelgrove.panel.keys import FEATURE_PREFIX, feature_column, feature_names
from panelgrove.panel.spec import PanelSpec
from panelgrove.study import Study

if TYPE_CHECKING:
    from panelgrove.panel.panel import Panel

TABLE = "labeled_panel"


def ranked_tables(panel: "Panel") -> dict[str, pl.DataFrame]:
    def columns(matrix: np.ndarray) -> list[pl.Series]:
        pairs = zip(panel.features, matrix, strict=True)
        return [pl.Series(feature_column(feature), values) for feature, values in pairs]

    return {
        TABLE: panel.rows.hstack(columns(panel.ranks)),
        "levels": panel.dates.to_frame().hstack(columns(panel.levels)),
    }


@dataclass(frozen=True)
class StoredPanel:
    """A panel on disk, which may be larger than memory. It is small enough to send to a worker."""

    entry: Entry
    spec: PanelSpec

    @classmethod
    def of(cls, entry: Entry, study: Study) -> Self:
        """The stage that calls this declares `SPEC_KEYS`."""
        return cls(entry, PanelSpec.of(study))

    @property
    def features(self) -> list[str]:
        return feature_names(self.entry.tables[TABLE].columns)

    def has(self, column: str) -> bool:
        """Whether the rows have an optional column, such as `volume`."""
        return column in self.entry.tables[TABLE].columns

    @property
    def calendar(self) -> pl.DataFrame:
        """Every period of the study, with its side of the seal."""
        return self.entry.read("calendar")

    @property
    def blocks(self) -> list[tuple[date, date]]:
        """The first and last date of each stored block."""
        parts = self.entry.tables[TABLE].parts
        return [(part.first, part.last) for part in parts if part.first and part.last]

    def load(
        self,
        first: date = date.min,
        last: date = date.max,
        features: Iterable[str | None] | None = None,
    ) -> "Panel":
        """The dates from `first` to `last`. One block at a time is held beside the result.

        With `features`, only those that the panel has are read now, and `Panel.values` reads any
        other when it is asked for. The panel has no `returns`.
        """
        from panelgrove.panel.panel import Panel

        wanted = set(self.features if features is None else features)
        names = [name for name in self.features if name in wanted]
        stored = [feature_column(name) for name in names]
        others = [c for c in self.entry.tables[TABLE].columns if not c.startswith(FEATURE_PREFIX)]
        rows = pl.concat(self._blocks(first, last, others), rechunk=True)
        ranks, start = np.empty((len(names), rows.height), dtype=np.float32), 0
        for block in self._blocks(first, last, ["timestamp", *stored]) if stored else ():
            for row, name in zip(ranks, stored, strict=True):
                row[start : start + block.height] = block.get_column(name).to_numpy()
            start += block.height
        dates = self.entry.read_dates("levels", first, last)
        levels = np.array([dates[name].to_numpy() for name in stored])
        parts = {"ranks": ranks, "levels": levels.reshape(len(names), dates.height)}
        if features is not None:
            rows = rows.with_row_index("position")
            parts["source"] = cache(partial(self._feature, first, last))  # type: ignore[assignment]
        return Panel.assemble(rows=rows, features=tuple(names), spec=self.spec, **parts)

    def to_simulate(self, dates: pl.Series) -> "Panel":
        """The rows of the span of `dates`, with the returns that they went on to earn."""
        from panelgrove.panel.liquidity import needs_past_returns, with_volatility

        first, last = (dates.min(), dates.max()) if len(dates) else (date.max, date.max)
        assert isinstance(first, date) and isinstance(last, date)
        if needs_past_returns(self.entry.tables[TABLE].columns):
            panel = self.load(last=last, features=())
            panel = panel.replace(rows=with_volatility(panel.rows)).between(first)
        else:
            panel = self.load(first, last, features=())
        panel = panel.replace(executions=self.executions(first))
        if self.spec.horizon == 1 or not len(panel):
            return panel
        return panel.replace(returns=self.returns(first, panel.rows["known_time"][-1]))

    def returns(self, first: date = date.min, last: date = date.max) -> pl.DataFrame | None:
        """The single-period returns that were earned by those days, if the label gives any."""
        has = "returns" in self.entry.tables
        return self.entry.read_dates("returns", first, last) if has else None

    def executions(self, first: date = date.min) -> pl.DataFrame | None:
        """A panel's `executions` from that date on, if the study has any."""
        has = "executions" in self.entry.tables
        return self.entry.read_dates("executions", first, date.max) if has else None

    def _blocks(self, first: date, last: date, columns: list[str]) -> Iterable[pl.DataFrame]:
        return self.entry.blocks(TABLE, first, last, columns)

    def _feature(self, first: date, last: date, name: str) -> np.ndarray:
        if name not in self.features:
            hint = suggestion(name, self.features, "Name one of the study's features.")
            raise InputError(f"The panel has no feature '{name}'. {hint}")
        blocks = self._blocks(first, last, ["timestamp", stored := feature_column(name)])
        return pl.concat(blocks)[stored].cast(pl.Float64).to_numpy()
