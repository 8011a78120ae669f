"""Firms: numbering and sampling them, and looking up their values without a sort or a join."""

import numpy as np
import polars as pl
import xxhash

_NEVER = 2**30


def firm_codes(*symbols: pl.Series) -> tuple[pl.Series, list[np.ndarray]]:
    """The sorted firms of all the series, and each series as positions among them."""
    firms = pl.concat([series.unique() for series in symbols]).unique().sort()
    coding = pl.Enum(firms)
    return firms, [
        series.cast(coding).to_physical().cast(pl.Int32).to_numpy() for series in symbols
    ]


def spelled_like(symbols: pl.Series, model: pl.Series) -> pl.Series:
    """Give `symbols` the leading zeros that the same firms have in `model`, where that is clear."""

    def by_number(series: pl.Series, name: str) -> pl.DataFrame:
        spelled = pl.col(name)
        firms = series.unique().to_frame(name).filter(spelled.str.contains(r"^\d+$"))
        firms = firms.with_columns(number=spelled.str.strip_chars_start("0"))
        return firms.filter(pl.col("number").is_unique())

    pairs = by_number(symbols, "old").join(by_number(model, "new"), on="number")
    pairs = pairs.filter(pl.col("old") != pl.col("new"))
    return symbols.replace(pairs["old"], pairs["new"]) if len(pairs) else symbols


def sample_firms(symbols: pl.Series, count: int) -> pl.Series:
    """Choose `count` of the firms by a hash of the identifier, which knows nothing of survival."""
    firms = symbols.unique()
    hashes = [xxhash.xxh3_64_intdigest(str(firm).encode()) for firm in firms]
    return firms.gather(pl.Series(hashes, dtype=pl.UInt64).arg_sort().head(count))


class Histories:
    """Each firm's values from its first row to its last, end to end, with NaN in the holes."""

    def __init__(self, n_firms: int, firm: np.ndarray, period: np.ndarray, value: np.ndarray):
        self.first = np.full(n_firms, _NEVER, dtype=np.int32)
        self.last = np.full(n_firms, -_NEVER, dtype=np.int32)
        np.minimum.at(self.first, firm, period)
        np.maximum.at(self.last, firm, period)
        lengths = np.maximum(self.last.astype(np.int64) - self.first + 1, 0)
        self._origin = np.cumsum(lengths) - lengths - self.first
        # One more cell, which stays empty, answers for every period outside a firm's history.
        self._values = np.full(lengths.sum() + 1, np.nan)
        self._has_row = np.zeros(len(self._values), dtype=bool)
        cells = self._origin[firm] + period
        self._values[cells] = value
        self._has_row[cells] = True

    def _cells(self, firm: np.ndarray, period: np.ndarray) -> np.ndarray:
        firm = firm.astype(np.intp)
        cells = self._origin.take(firm) + period
        cells[(period < self.first.take(firm)) | (period > self.last.take(firm))] = -1
        return cells

    def at(self, firm: np.ndarray, period: np.ndarray) -> np.ndarray:
        return self._values.take(self._cells(firm, period))

    def has_row(self, firm: np.ndarray, period: np.ndarray) -> np.ndarray:
        return self._has_row.take(self._cells(firm, period))

    def last_value(self, firm: np.ndarray, through: np.ndarray) -> np.ndarray:
        """The firm's last period up to `through` that has a value, or one before its first."""
        cells = np.where(np.isnan(self._values), -1, np.arange(len(self._values)))
        latest = np.maximum.accumulate(cells)
        end = self._cells(firm, np.minimum(through, self.last[firm]))
        return np.where(end < 0, -_NEVER, latest[end] - self._origin[firm])

    def unbroken_until(self, firm: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The last period of the firm's run of values that begins in `after + 1`, or `after`."""
        holes, start = np.flatnonzero(np.isnan(self._values)), self._cells(firm, after + 1)
        length = holes[np.searchsorted(holes, start)] - start
        return np.where(start < 0, after, np.minimum(after + length, self.last[firm]))

    def gaps(self, *, with_rows: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The firm, the last period with a value and the next one, of each hole in a history.

        `with_rows` leaves out a hole in which some period has no row at all.
        """
        valued = np.flatnonzero(~np.isnan(self._values))
        steps = np.flatnonzero(np.diff(valued) > 1)
        before, after = valued[steps], valued[steps + 1]
        ends = np.cumsum(np.maximum(self.last.astype(np.int64) - self.first + 1, 0))
        firm = np.searchsorted(ends, before, "right")
        inside = after < ends[firm]
        if with_rows and inside.any():
            rows = np.cumsum(self._has_row)
            inside &= rows[after] - rows[before] == after - before
        firm = firm[inside]
        return firm, before[inside] - self._origin[firm], after[inside] - self._origin[firm]

    def compound(self, firm: np.ndarray, after: np.ndarray, through: np.ndarray) -> np.ndarray:
        """The compounded return of periods `after + 1` to `through`; NaN if one is missing."""
        start, stop = self._cells(firm, after + 1), self._cells(firm, through)
        total = np.where((stop < 0) | (through <= after), np.nan, self._values[start])
        more = np.where(start < 0, 0, stop - start)
        for step in range(1, more.max(initial=0) + 1):
            later = self._values.take(start + step, mode="clip")
            np.copyto(total, total + later + total * later, where=step <= more)
        return total
