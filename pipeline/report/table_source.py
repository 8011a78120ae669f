"""The tables that findings and charts read, whatever holds them."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.frames import to_polars

# What the library's result objects call the pipeline's tables.
_ATTRIBUTES = {
    "triage_ledger": "ledger",
    "market_features": "features",
    "regime_design_summary": "summary",
}
_SOURCES = {"fund_scores": "fund", "portfolio_scores": "paper"}


class TableSource:
    """Polars frames by name, each read once and only when it is asked for.

    The source is a mapping of Polars, lazy or pandas frames, or a result object that has them as
    attributes.
    """

    def __init__(self, source: Any) -> None:
        if not isinstance(source, Mapping):
            fields = getattr(source, "__dict__", {})
            source = {name: frame for name, frame in fields.items() if frame is not None}
        self._source = source
        self._frames: dict[str, pl.DataFrame] = {}
        self._by_feature: dict[str, dict[Any, pl.DataFrame]] = {}

    def _key(self, name: str) -> str | None:
        keys = (name, _ATTRIBUTES.get(name, name.removeprefix("regime_")))
        return next((key for key in keys if key in self._source), None)

    def __contains__(self, name: str) -> bool:
        return self._key(name) is not None

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._frames:
            if (key := self._key(name)) is None:
                raise InputError(f"This chart needs a table: give it as {{'{name}': frame}}.")
            frame = self._source[key]
            frame = frame.collect() if isinstance(frame, pl.LazyFrame) else to_polars(frame)
            # pandas has no type for a plain date.
            self._frames[name] = frame.cast({pl.Datetime: pl.Date}).fill_nan(None)
        return self._frames[name]

    def rows(self, name: str) -> list[dict[str, Any]]:
        """A table's rows, or none if it is absent.

        After several trials, the scores of the tested return gain `p_search` and `trials`.
        """
        rows = self[name].to_dicts() if name in self else []
        if name not in _SOURCES or "trials" not in self:
            return rows
        trials = self["trials"]["trial"].n_unique()
        ours = self["trials"].filter("current", source=_SOURCES[name]).select("model", "p_search")
        added = {m: {"p_search": p, "trials": trials} for m, p in ours.iter_rows() if trials > 1}
        return [row | added.get(row["model"], {}) for row in rows]

    def of_feature(self, name: str, feature: str) -> pl.DataFrame:
        if name not in self._by_feature:
            self._by_feature[name] = self[name].partition_by("feature", as_dict=True)
        found = self._by_feature[name].get((feature,))
        return self[name].clear() if found is None else found

    def row_of(self, name: str, feature: str) -> dict[str, Any]:
        """A feature's one row, or nothing if the table or the row is absent."""
        if name not in self or (rows := self.of_feature(name, feature)).is_empty():
            return {}
        return rows.row(0, named=True)

    def only_fold(self, name: str) -> int | None:
        """The fold of a table that holds just one."""
        folds = self[name]["fold"].unique()
        return folds[0] if len(folds) == 1 else None

    def of_fold(self, name: str, fold: int | None) -> tuple[int, pl.DataFrame]:
        """A fold's number and rows. None means the latest fold present."""
        present = self[name]["fold"].unique().sort().to_list()
        if fold is None:
            fold = max(present, default=0)
        elif present and fold not in present:
            raise InputError(f"The table '{name}' has no fold {fold}. Choose one of {present}.")
        return fold, self[name].filter(fold=fold)
