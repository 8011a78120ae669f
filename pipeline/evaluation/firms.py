"""The firm term: what lasting differences between firms add to the variance of a mean IC.

A persistent feature meets the same chance alignment with firms' lasting returns on every date, and
no test on the series of ICs can see that. It shows as a covariance between one firm's shares of
the IC on different dates. This is clustering by firm as well as by date (Thompson 2011).
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit

from panelgrove.evaluation.arrays import packed_frame


class DateShares(NamedTuple):
    """Each firm's share of one date's ICs, less the date's mean share, as `steps` times `unit`."""

    firms: np.ndarray
    """A number from 0 for each row's firm."""
    steps: np.ndarray
    """(features, rows)"""
    unit: np.ndarray
    """(features,), and 0 where the date has no IC."""


def firm_covariance(dates: Iterable[DateShares], features: int, horizon: int) -> np.ndarray:
    """Each feature's sum of products of one firm's shares on two dates, or 0 if that is negative.

    Over the squared number of scored dates, it is the firm term. Dates under `horizon` apart share
    returns, and the test on the series already counts their covariance, so they are left out. The
    sums run in date order, so they depend on neither blocks nor threads.
    """
    earlier, products = np.zeros((features, 0)), np.zeros(features)
    overlapping: deque[DateShares] = deque()
    for date in dates:
        if (firms := int(date.firms.max(initial=0)) + 1) > earlier.shape[1]:
            earlier = np.pad(earlier, ((0, 0), (0, firms + firms // 4 - earlier.shape[1])))
        if len(overlapping) == horizon:
            _add_shares(*overlapping.popleft(), earlier)
            _add_products(*date, earlier, products)
        overlapping.append(date)
    return np.maximum(2 * products, 0)


@njit(cache=True, nogil=True)
def _add_shares(firms: np.ndarray, steps: np.ndarray, unit: np.ndarray, totals: np.ndarray) -> None:
    for feature in range(len(unit)):
        step, total, size = steps[feature], totals[feature], unit[feature]
        for row in range(len(firms)):
            total[firms[row]] += size * step[row]


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _add_products(
    firms: np.ndarray, steps: np.ndarray, unit: np.ndarray, totals: np.ndarray, products: np.ndarray
) -> None:
    for feature in range(len(unit)):
        step, total, product = steps[feature], totals[feature], 0.0
        for row in range(len(firms)):
            product += total[firms[row]] * step[row]
        products[feature] += unit[feature] * product


def pack_shares(
    dates: pl.Series, firms: pl.Series, starts: np.ndarray, steps: np.ndarray, units: np.ndarray
) -> pl.DataFrame:
    """The table `period_firms`, with a row per date, from the output of `spearman_shares`.

    A firm is stored as a 64-bit hash of its name, which is the same in every block.
    """
    rows = [slice(*bounds) for bounds in pairwise(starts.tolist())]
    keys = firms.hash(seed=0).to_numpy()
    return packed_frame(dates, (steps[:, date] for date in rows)).with_columns(
        units=packed_frame(dates, units)["values"],
        firms=packed_frame(dates, (keys[date] for date in rows))["values"],
    )


def stored_covariance(blocks: Iterable[pl.DataFrame], features: int, horizon: int) -> np.ndarray:
    """`firm_covariance` of `period_firms`, from blocks in date order that are held one by one."""
    return firm_covariance(_unpacked(blocks), features, horizon)


def _unpacked(blocks: Iterable[pl.DataFrame]) -> Iterator[DateShares]:
    from pandas import factorize

    numbers: defaultdict[int, int] = defaultdict(count().__next__)
    for block in filter(len, blocks):
        rows = block.select("timestamp", "firms", "units", "values").rows()
        keys = [np.frombuffer(firms, np.uint64) for _, firms, _, _ in rows]
        # A block's dates hold much the same firms, so each is looked up once.
        places, distinct = factorize(np.concatenate(keys))
        known = np.fromiter(map(numbers.__getitem__, distinct.tolist()), np.uint32, len(distinct))
        firms = np.split(known[places], np.cumsum([len(own) for own in keys]))
        for at in block["timestamp"].arg_sort():
            *_, units, values = rows[at]
            unit = np.frombuffer(units)
            yield DateShares(
                firms[at], np.frombuffer(values, np.int16).reshape(len(unit), len(keys[at])), unit
            )
