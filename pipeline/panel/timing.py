"""What a panel's own rows say about when its label is earned.

A return moves prices, and with them the size and the features that are built from prices. So the
period in which those move with the label is the period in which the label was earned.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl

from panelgrove.panel.histories import Histories, firm_codes, sample_firms
from panelgrove.panel.keys import feature_column, feature_names
from panelgrove.panel.ranking import date_starts, rank_dates
from panelgrove.panel.spearman import spearman_by_date

MIRRORED = 0.2
"""Between what `ends_after` gives at a label's true span and at any other."""
_FIRMS_PER_DATE, _DATES, _PAIRS = 500, 36, 15_000
_FEWEST_FIRMS, _FEWEST_DATES = 5, 3
_STANDARD_ERRORS = 5
_LEADS = (-1, 0, 1, 2)
"""The rows around a sampled one that are compared with its label."""


@dataclass(frozen=True)
class Correlation:
    """A mean of per-date rank correlations. It is NaN where too few firms or dates have one."""

    mean: float = np.nan
    error: float = np.nan

    def above(self, limit: float) -> bool:
        """Whether it is above `limit`, and too far from zero for chance."""
        return self.mean > max(limit, _STANDARD_ERRORS * self.error) and limit < 1

    def beyond(self, limit: float) -> bool:
        return Correlation(abs(self.mean), self.error).above(limit)


class TimingSample:
    """Evenly spaced dates of some firms, on which a label is compared with what surrounds it.

    Args:
        rows: timestamp, symbol, period and label of the development rows, sorted by period.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        periods = rows["period"].unique().sort().to_numpy()
        self.step = max(1, int(np.gcd.reduce(np.diff(periods))))
        """The periods from one date to the next. Leads and lags count in these steps."""
        width = len(rows) / max(1, len(periods))
        if width > _FIRMS_PER_DATE:
            count = ceil(rows["symbol"].n_unique() * _FIRMS_PER_DATE / width)
            rows = rows.filter(
                pl.col("symbol").is_in(sample_firms(rows["symbol"], count).implode())
            )
        firms, (firm,) = firm_codes(rows["symbol"])
        position = rows["period"].to_numpy() // self.step
        self._dates = max(_DATES, int(_PAIRS / max(1, width)))
        self._rows = firm, position
        self._positions = np.unique(position)
        self._labels = Histories(len(firms), firm, position, rows["label"].to_numpy())
        self._anchors = self._spaced_dates(after=1)
        around = np.isin(position, np.add.outer(self._anchors, _LEADS))
        self.keys = rows.select("timestamp", "symbol").filter(around)
        """The rows whose features and size `read` needs."""
        numbers = np.arange(len(self.keys))
        self._row_of = Histories(len(firms), firm[around], position[around], numbers)
        self._values = self.keys

    def read(self, blocks: Iterable[pl.DataFrame]) -> None:
        """Take in the features and sizes of `keys`, from `sampled` blocks."""
        on = self.keys.columns
        self._values = self.keys.join(pl.concat(blocks), on, "left", maintain_order="left")

    def autocorrelation(self, lag: int) -> Correlation:
        """A firm's label with its own, `lag` steps before."""
        firm, position = self._rows_on(self._spaced_dates(after=lag))
        before, now = (self._labels.at(firm, position - back) for back in (lag, 0))
        return _correlations(before[None], now, position, overlap=lag)[0]

    def ends_after(self, lag: int) -> float:
        """Near 0.5 if the label spans `lag` steps, and near 0 if it spans more or fewer.

        The return that joins a label in one step leaves it `lag` steps later. So the label's two
        changes mirror each other, however much firms differ in their expected returns.
        """
        firm, position = self._rows_on(self._spaced_dates(after=lag + 1))
        labels = np.array([self._labels.at(firm, position - n) for n in (0, 1, lag, lag + 1)])
        labels[:, np.isnan(labels).any(axis=0)] = np.nan
        now, before, then, earlier = rank_dates(list(labels), date_starts(position))
        return -_correlations((then - earlier)[None], now - before, position)[0].mean

    def span(self) -> int | None:
        """The periods that an overlapping label seems to span, if that is clear."""
        shared = self.autocorrelation(1).mean
        if not 0 < shared < 1:
            return None
        rough = 1 / (1 - shared)
        longest = min(int(3 * rough) + 2, len(self._positions) // 2, 300)
        fits = {lag: self.ends_after(lag) for lag in range(max(2, int(rough / 2)), longest + 1)}
        clear = [lag for lag, fit in fits.items() if fit > MIRRORED]
        return max(clear, key=fits.__getitem__) * self.step if clear else None

    def rank_changes(self, lead: int) -> dict[str, Correlation]:
        """The label with each feature's change in rank, in the step that ends `lead` steps on."""
        features = feature_names(self._values.columns)
        label, position, before, after = self._pairs(map(feature_column, features), lead)
        before[np.isnan(after)] = after[np.isnan(before)] = np.nan
        starts = date_starts(position)
        change = rank_dates(list(after), starts) - rank_dates(list(before), starts)
        return dict(zip(features, _correlations(change, label, position), strict=True))

    def levels(self, lead: int) -> dict[str, Correlation]:
        """The label with each feature, `lead` steps on."""
        features = feature_names(self._values.columns)
        label, position, _, after = self._pairs(map(feature_column, features), lead)
        return dict(zip(features, _correlations(after, label, position), strict=True))

    def size_growth(self, lead: int) -> Correlation:
        """The label with the size's growth, in the step that ends `lead` steps on."""
        if "size" not in self._values.columns:
            return Correlation()
        label, position, before, after = self._pairs(["size"], lead)
        return _correlations(after / np.where(before > 0, before, np.nan), label, position)[0]

    def _spaced_dates(self, after: int) -> np.ndarray:
        """Evenly spaced positions, of those that have a date `after` steps before them."""
        usable = self._positions[np.isin(self._positions - after, self._positions)]
        count = min(self._dates, len(usable))
        return usable[np.linspace(0, len(usable) - 1, count).round().astype(int)]

    def _rows_on(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        firm, position = self._rows
        chosen = np.isin(position, positions)
        return firm[chosen], position[chosen]

    def _pairs(self, columns: Iterable[str], lead: int) -> tuple[np.ndarray, ...]:
        """Labels and their dates, and the columns at the start and the end of one step."""
        firm, position = self._rows_on(self._anchors)
        rows = np.array([self._row_of.at(firm, position + n) for n in (lead - 1, lead)])
        both = ~np.isnan(rows).any(axis=0)
        values = self._values.select(columns)
        before, after = (values[r].to_numpy(writable=True).T for r in rows[:, both].astype(int))
        return self._labels.at(firm, position)[both], position[both], before, after


def sampled(block: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """The features and sizes that a block of the panel holds for a sample's `keys`."""
    values = block.select(*keys.columns, pl.col("^size$"), pl.col(f"^(?s){feature_column('.*')}$"))
    dates = block["timestamp"]
    keys = keys.filter(pl.col("timestamp").is_between(dates.first(), dates.last()))
    return values.join(keys, keys.columns, "semi").cast({pl.Float64: pl.Float32})


def _correlations(
    values: np.ndarray, label: np.ndarray, position: np.ndarray, overlap: int = 1
) -> list[Correlation]:
    """Each row of `values` with `label`. Dates within `overlap` steps do not count as separate."""
    if len(position) == 0:
        return [Correlation()] * len(values)
    starts = date_starts(position)
    ranks = rank_dates([label, *values], starts)
    by_date, pairs = spearman_by_date(ranks[1:], ranks[:1], starts, _FEWEST_FIRMS)
    separate = (position[-1] - position[0]) / overlap + 1
    found = []
    for each, count in zip(by_date[..., 0].T, pairs[..., 0].T, strict=True):
        each, count = each[np.isfinite(each)], count[np.isfinite(each)]
        if len(each) < _FEWEST_DATES:
            found.append(Correlation())
            continue
        variance = max(each.var(ddof=1), np.mean(1 / (count - 1)))
        error = np.sqrt(variance / min(len(each), separate))
        found.append(Correlation(float(each.mean()), float(error)))
    return found
