"""A study's panel: its keys at once, and its features by blocks of dates."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from panelgrove.errors import InputError
from panelgrove.inputs import filler
from panelgrove.inputs.blocks import assign_blocks, regroup
from panelgrove.inputs.data_file import BATCH_CELLS, DataFile, read_wide
from panelgrove.inputs.features import choose_features
from panelgrove.inputs.formats.cells import is_number, is_text
from panelgrove.inputs.formats.contents import in_memory
from panelgrove.inputs.names import (
    KEY_ROLES,
    LIQUIDITY_ROLES,
    ROLES,
    SIGNABLE,
    VALUE_ROLES,
    looks_signed,
    named_roles,
)
from panelgrove.inputs.returns import label_columns, label_style, label_values
from panelgrove.panel.checks import in_order, repeated_keys
from panelgrove.panel.keys import KEYS, feature_column
from panelgrove.study import Study

# Most rows show a value in the first columns that are tried, so the rest need not be read.
_PROBES = (slice(0, 4), slice(4, 32), slice(32, None))


class PanelSource:
    """The panel's file. Each part is read when it is first asked for.

    Example:
        >>> open_panel(study).keys.columns
        ['timestamp', 'symbol', 'stated']
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        panel = study.panel
        roles = named_roles(study)
        self._file = DataFile(panel.path, panel, "panel", [*roles.values(), study.label.column])
        if panel.layout == "wide":
            self._file = _stacked(self._file, study)
        self._roles = {role: self._file.column(name, ROLES[role]) for role, name in roles.items()}
        self._held: dict[str, pl.Series] = {}

    @cached_property
    def features(self) -> list[str]:
        """The features' names, sorted."""
        return choose_features(self._file, self._study)

    @cached_property
    def keys(self) -> pl.DataFrame:
        """timestamp, symbol and stated, for each row that is kept, in the file's order."""
        rows = self._kept_rows
        if "symbol" not in self._roles:
            rows = rows.with_columns(symbol=self._row_symbols(rows["timestamp"]))
        return rows.select("timestamp", "symbol", "stated")

    def own_label(self) -> pl.Series:
        """The label column of this file in decimals, for each row of `keys`."""
        return self._kept_rows["value"]

    def label_rows(self) -> pl.DataFrame:
        """timestamp, stated, symbol and the label's value, without reading a feature if it can."""
        if "symbol" not in self._roles:
            return self.keys.with_columns(value=self.own_label())
        return self._rows

    def notes(self) -> list[str]:
        """What has been left out or converted in the parts that were read."""
        return self._file.notes()

    @cached_property
    def _rows(self) -> pl.DataFrame:
        """The keys of every row in the file, and the label as `value` if the file has it."""
        data_file, study = self._file, self._study
        keys = [self._roles[role] for role in KEY_ROLES if role in self._roles]
        label = [] if study.label.path else label_columns(data_file, study)
        # A pass over text costs much the same for a few more columns, and spares one for signs.
        signable = [c for c in self._signable if is_text(data_file.dtype(c))]
        stored = data_file.read([*keys, *label, *signable])
        self._held = {column: stored.pop() for column in reversed(signable)}
        rows = data_file.dates(keys[0], stored[0], study.panel.frequency)
        if len(keys) > 1:
            rows = rows.with_columns(symbol=data_file.firms(keys[1], stored[1]))
        if label:
            rows = rows.with_columns(
                value=label_values(data_file, label, stored[len(keys) :], study)
            )
        return rows

    @cached_property
    def _kept_rows(self) -> pl.DataFrame:
        return self._rows if self._kept.all() else self._rows.filter(self._kept)

    @cached_property
    def _kept(self) -> pl.Series:
        """Which of the file's rows are more than filler."""
        rows, panel = self._rows, self._study.panel
        kept, named = pl.repeat(True, len(rows), eager=True), "symbol" in self._roles
        rules = {}
        if panel.drop_filler:
            if named and panel.frequency == "daily":
                rules[filler.CLOSED] = self._on_closed_days
            rules["holding only keys"] = self._only_keys
        if named:
            rules[filler.REPEATS] = self._repeats
            rules[filler.THINNER] = self._thinner
        for why, rule in rules.items():
            if (drop := rule(kept) & kept).any():
                self._file.remarks.extend(filler.dropped(rows.filter(drop), why))
                kept &= ~drop
        if not kept.any():
            raise InputError(f"{self._file.path} has keys but no values. Export it again.")
        return kept

    def _on_closed_days(self, kept: pl.Series) -> pl.Series:
        """The rows on weekends and holidays, as the label shows them, or else the features."""
        rows, own = self._rows, self._study.label.path is None
        if own:
            days = filler.closed_days(rows, zero_is_idle=self._study.label.timing != "price")
            return rows["timestamp"].is_in(days.implode()).fill_null(False)
        for names in (self._numbers[_PROBES[0]], self._numbers):
            days = filler.closed_days(rows.with_columns(value=self._contents(names, kept)), False)
            if days.is_empty():
                break
        return rows["timestamp"].is_in(days.implode()).fill_null(False)

    def _only_keys(self, kept: pl.Series) -> pl.Series:
        """The rows without values, unless the key is whole and another file may have some."""
        rows = self._rows
        empty = rows["value"].is_null() if "value" in rows.columns else kept
        if self._study.label.path or self._study.panel.join:
            keyless = rows.drop("value", strict=False).select(pl.any_horizontal(pl.all().is_null()))
            empty &= keyless.to_series()
        empty &= kept
        for probe in _PROBES:
            if empty.any() and (names := self._numbers[probe]):
                empty = empty.scatter(empty.arg_true(), self._contents(names, empty).is_null())
        return empty

    def _sharing_a_key(self, kept: pl.Series) -> pl.Series:
        """Which of the file's rows are kept and have the key of another that is."""
        none = pl.repeat(False, len(kept), eager=True)
        repeated = repeated_keys(self._rows.filter(kept))
        return none.scatter(kept.arg_true(), repeated) if repeated.any() else none

    def _repeats(self, kept: pl.Series) -> pl.Series:
        if not (among := self._sharing_a_key(kept)).any():
            return among
        content = self._contents(list(self._sources), among)
        rows = self._rows.filter(among).with_columns(content=content)
        whole = rows.select("timestamp", "symbol", "stated", value=_digest(rows[:, 3:]))
        return among.scatter(among.arg_true(), filler.redundant(whole))

    def _thinner(self, kept: pl.Series) -> pl.Series:
        if not (among := self._sharing_a_key(kept)).any():
            return among
        rows, names = self._rows.filter(among), list(self._sources)
        covers, width = filler.covering(rows, rows), max(1, BATCH_CELLS // len(rows))
        for start in range(0, len(names), width):
            if covers.any():
                values = self._converted(names[start : start + width], among, BATCH_CELLS)
                covers &= filler.covering(rows, pl.concat(values))
        return among.scatter(among.arg_true(), filler.thinner(rows.select(KEYS), covers))

    def _contents(self, names: Sequence[str], among: pl.Series) -> pl.Series:
        return pl.concat(map(_digest, self._converted(names, among, BATCH_CELLS)))

    @cached_property
    def _sources(self) -> dict[str, str]:
        """The file's column for each of the `VALUE_ROLES` and the features."""
        sources = {role: name for role, name in self._roles.items() if role in VALUE_ROLES}
        return sources | {feature_column(feature): feature for feature in self.features}

    @property
    def _numbers(self) -> list[str]:
        return [name for name in self._sources if name not in ("group", *LIQUIDITY_ROLES)]

    @cached_property
    def _signable(self) -> list[str]:
        size = self._roles.get("size")
        return [c for c in self._file.columns if c == size or c.casefold() in SIGNABLE]

    def _looks_signed(self, column: str) -> bool:
        kept = self._kept
        cells = self._held.pop(column) if column in self._held else self._file.read([column])[0]
        numbers = is_text(cells.dtype) or is_number(cells.dtype)
        return numbers and looks_signed(self._file.style().read(cells.filter(kept))[0])

    @cached_property
    def _signed(self) -> set[str]:
        """The stored columns whose sign is dropped."""
        data_file, named, sources = self._file, self._study.panel.signed, self._sources
        if named is not None:
            columns = {data_file.column(name, "panel.signed") for name in named}
        else:
            used = {sources[name] for name in self._numbers}
            columns = set(filter(self._looks_signed, used.intersection(self._signable)))
        data_file.remarks.extend(
            f"dropped the sign of the negative values of {column!r}, as CRSP marks a bid-ask "
            "midpoint with it (panel.signed)."
            for column in sorted(columns)
        )
        return {name for name in sources if name != "group" and sources[name] in columns}

    def blocks(self, max_cells: int, scratch: Path) -> Iterator[pl.DataFrame]:
        """Whole dates in order, about `max_cells` feature values at a time, sorted by key.

        Rows that the file holds out of date order wait in a nameless file in `scratch`.
        """
        block_of_row = assign_blocks(self.keys["timestamp"], max_cells // len(self.features))
        for block in regroup(self._keyed(min(max_cells, BATCH_CELLS)), block_of_row, scratch):
            if in_order(block["timestamp"], block["symbol"]):
                yield block
            else:
                yield block[block.select(pl.arg_sort_by("timestamp", "symbol")).to_series()]

    def _keyed(self, cells: int) -> Iterator[pl.DataFrame]:
        done = 0
        for values in self._values(cells):
            yield self.keys.slice(done, len(values)).hstack(values)
            done += len(values)

    def _values(self, cells: int) -> Iterator[pl.DataFrame]:
        """The `VALUE_ROLES` and the features of the kept rows, in the file's order."""
        signed = self._signed
        for values in self._converted(list(self._sources), self._kept, cells):
            yield values.with_columns(values[name].abs() for name in signed) if signed else values

    def _converted(
        self, names: Sequence[str], among: pl.Series, cells: int
    ) -> Iterator[pl.DataFrame]:
        """These of `_sources`, for the rows of the file that `among` marks."""
        data_file, style, study = self._file, self._file.style(), self._study
        label = None if study.label.path else data_file.find(study.label.column)
        styles = {label: label_style(data_file, study)}

        def convert(name: str, stored: pl.Series) -> pl.Series:
            column = self._sources[name]
            if name == "group":
                return data_file.sectors(column, stored)
            otherwise = "" if name in ROLES else "If it is no feature, add it to panel.exclude."
            return data_file.numbers(column, stored, styles.get(column, style), otherwise)

        done = 0
        for batch in data_file.batches([self._sources[name] for name in names], cells):
            wanted = among.slice(done, len(batch[0]))
            if (done := done + len(batch[0])) > len(among):
                break
            if wanted.any():
                batch = batch if wanted.all() else [stored.filter(wanted) for stored in batch]
                yield pl.DataFrame({n: convert(n, s) for n, s in zip(names, batch, strict=True)})
        if done != len(among):
            raise InputError(f"{data_file.path} changed while it was being read. Run again.")

    def _row_symbols(self, timestamps: pl.Series) -> pl.Series:
        """Number each date's rows by their content, for a panel that names no firms.

        The label only orders rows that are otherwise equal, so a symbol tells nothing of it.
        """
        content = np.concatenate([_row_hashes(values) for values in self._values(BATCH_CELLS)])
        rows = pl.DataFrame({"date": timestamps, "content": content, "label": self.own_label()})
        ranked = rows.with_row_index().sort("date", "content", "label")
        numbered = ranked.select("index", number=pl.int_range(pl.len()).over("date"))
        return "row" + numbered.sort("index")["number"].cast(pl.String).str.zfill(6)


def _stacked(wide: DataFile, study: Study) -> DataFile:
    """A wide file as a long one, whose feature has the file's name. An empty cell is no row."""
    panel = study.panel
    rows = read_wide(wide, panel.date, panel.frequency, wide.style()).drop_nulls("value")
    names = [panel.date, panel.entity or "", panel.path.name.split(".")[0]]
    contents = in_memory(names, [rows["stated"], rows["symbol"], rows["value"]])
    contents.notes.extend(wide.remarks)
    return DataFile(panel.path, panel, "panel", (), contents)


def _digest(values: pl.DataFrame) -> pl.Series:
    """A number that is equal for equal rows, and null for an empty one."""
    filled = pl.any_horizontal(pl.all().is_not_null())
    return values.select(pl.when(filled).then(values.hash_rows()).alias("digest")).to_series()


def _row_hashes(values: pl.DataFrame) -> np.ndarray:
    """A hash of each row that, unlike Polars' own, is the same in every version."""
    numbers = values.drop("group", *LIQUIDITY_ROLES, strict=False)
    cells = numbers.fill_null(np.inf).to_numpy(order="c") + 0.0
    groups = values.get_column("group", default=pl.repeat("", len(values), eager=True))
    hashes = (
        xxhash.xxh3_64_intdigest(row.tobytes() + group.encode())
        for row, group in zip(cells, groups.fill_null(""), strict=True)
    )
    return np.fromiter(hashes, dtype=np.uint64, count=len(values))


def open_panel(study: Study) -> PanelSource:
    """The study's panel, of which no more than the header has been read yet.

    Example:
        >>> open_panel(study).features[:2]
        ['accruals', 'analyst_revisions']
    """
    return PanelSource(study)
