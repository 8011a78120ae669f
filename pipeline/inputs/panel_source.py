"""A study's panel: its keys at once, and its features by blocks of dates."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from panelgrove.errors import InputError
from panelgrove.inputs.blocks import assign_blocks, regroup
from panelgrove.inputs.data_file import BATCH_CELLS, DataFile
from panelgrove.inputs.features import choose_features
from panelgrove.inputs.roles import KEY_ROLES, ROLES, VALUE_ROLES, named_roles
from panelgrove.panel.columns import feature_column
from panelgrove.study import Study

# CRSP writes the reason for a missing return as a letter or as a number.
_CRSP_LETTERS = ("A", "B", "C", "D", "E", "P", "S", "T")
_CRSP_NUMBERS = ("-44", "-55", "-66", "-77", "-88", "-99")


def label_codes(study: Study) -> list[str]:
    """The codes for a missing label. In percent, CRSP's numbers could be real returns."""
    label = study.label
    return [*label.missing, *_CRSP_LETTERS, *(() if label.percent else _CRSP_NUMBERS)]


class PanelSource:
    """The panel's file. Each part is read when it is first asked for."""

    def __init__(self, study: Study) -> None:
        self._study = study
        panel = study.panel
        roles = named_roles(study)
        self._file = DataFile(panel.path, panel, "panel", [*roles.values(), study.label.column])
        self._roles = {role: self._file.column(name, ROLES[role]) for role, name in roles.items()}

    @cached_property
    def features(self) -> list[str]:
        """The features' names, sorted."""
        return choose_features(self._file, self._study)

    @cached_property
    def keys(self) -> pl.DataFrame:
        """timestamp, symbol and stated, for each row in the file's order."""
        columns = [self._roles[role] for role in KEY_ROLES if role in self._roles]
        cells, *entity = self._file.read(columns)
        dates = self._file.dates(columns[0], cells, self._study.panel.frequency)
        if entity:
            symbol = self._file.firms(columns[1], entity[0])
        else:
            symbol = self._stand_ins(dates["timestamp"])
        return dates.with_columns(symbol=symbol).select("timestamp", "symbol", "stated")

    def own_label(self) -> pl.Series:
        """The label column of this file, for each row of `keys`."""
        data_file = self._file
        column = data_file.column(self._study.label.column, "label.column")
        return data_file.numbers(
            column, data_file.read([column])[0], data_file.style(label_codes(self._study))
        )

    def blocks(self, max_cells: int, scratch: Path) -> Iterator[pl.DataFrame]:
        """Whole dates in order, about `max_cells` feature values at a time, sorted by key.

        Rows that the file holds out of date order wait in a nameless file in `scratch`.
        """
        block_of_row = assign_blocks(self.keys["timestamp"], max_cells // len(self.features))
        for block in regroup(self._keyed(min(max_cells, BATCH_CELLS)), block_of_row, scratch):
            order = block.select(pl.arg_sort_by("timestamp", "symbol")).to_series()
            yield block if order.is_sorted() else block[order]

    def _keyed(self, cells: int) -> Iterator[pl.DataFrame]:
        done = 0
        for values in self._values(cells):
            keys = self.keys.slice(done, len(values))
            done += len(values)
            if done <= len(self.keys):
                yield keys.hstack(values)
        if done != len(self.keys):
            raise InputError(f"{self._file.path} changed while it was being read. Run again.")

    def _values(self, cells: int) -> Iterator[pl.DataFrame]:
        """size, group, cost and the features, in the file's order."""
        data_file, style = self._file, self._file.style()
        sources = {role: name for role, name in self._roles.items() if role in VALUE_ROLES}
        sources |= {feature_column(feature): feature for feature in self.features}
        label = None if self._study.label.path else data_file.find(self._study.label.column)
        styles = {label: data_file.style(label_codes(self._study))}

        def convert(name: str, stored: pl.Series) -> pl.Series:
            column = sources[name]
            if name == "group":
                return data_file.sectors(column, stored)
            otherwise = "" if name in ROLES else "If it is no feature, add it to panel.exclude."
            return data_file.numbers(column, stored, styles.get(column, style), otherwise)

        for batch in data_file.batches(list(sources.values()), cells):
            yield pl.DataFrame({n: convert(n, s) for n, s in zip(sources, batch, strict=True)})

    def _stand_ins(self, timestamps: pl.Series) -> pl.Series:
        """Number each date's rows by their content, for a panel that names no firms.

        The label only orders rows that are otherwise equal, so a symbol tells nothing of it.
        """
        content = np.concatenate([_row_hashes(values) for values in self._values(BATCH_CELLS)])
        rows = pl.DataFrame({"date": timestamps, "content": content, "label": self.own_label()})
        ranked = rows.with_row_index().sort("date", "content", "label")
        numbered = ranked.select("index", number=pl.int_range(pl.len()).over("date"))
        return "row" + numbered.sort("index")["number"].cast(pl.String).str.zfill(6)


def _row_hashes(values: pl.DataFrame) -> np.ndarray:
    """A hash of each row that, unlike Polars' own, is the same in every version."""
    numbers = values.drop("group", strict=False).fill_null(np.inf).to_numpy(order="c") + 0.0
    groups = values.get_column("group", default=pl.repeat("", len(values), eager=True))
    hashes = (
        xxhash.xxh3_64_intdigest(row.tobytes() + group.encode())
        for row, group in zip(numbers, groups.fill_null(""), strict=True)
    )
    return np.fromiter(hashes, dtype=np.uint64, count=len(values))


def open_panel(study: Study) -> PanelSource:
    """Open the study's panel, having read no more than its header."""
    return PanelSource(study)
