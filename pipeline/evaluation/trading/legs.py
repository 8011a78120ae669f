"""Every feature's top and bottom groups, date by date: what they earn, trade and pay.

This is the fast path of `simulate` with `QuantileWeights`, for many features at once, and it keeps
the simulator's rules. A position whose label is missing earns nothing, and a firm that has left the
panel is sold at its latest rate. Where a panel has halts, `carried` replaces these figures.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numba import njit

from panelgrove.evaluation.trading.sorts import value_weights
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_chunks, large_firms, read_only
from panelgrove.panel.spearman import BUCKET, RANK, fill_buckets, rank_again, work_areas
from panelgrove.portfolio.costs import CostModel
from panelgrove.portfolio.positions import (
    drift,
    fill_legs,
    leg_edges,
    leg_sums,
    leg_trades,
    scale_legs,
)
from panelgrove.study.triage import TriageSettings

WEIGHTINGS = ("", "_vw")
"""The suffixes of groups with equal and with value weights."""
EX_SMALL = "_ex_small"
"""The suffix of equally weighted groups that are formed again without small firms."""
LEGS = ("bottom", "top")
PER_WEIGHTING = (
    *LEGS,
    *(f"{name}_{leg}" for name in ("turnover", "borrow") for leg in LEGS),
    "cost",
)
LEG_STATISTICS = (
    *(name + suffix for suffix in (*WEIGHTINGS, EX_SMALL) for name in PER_WEIGHTING),
    "rank_autocorrelation",
)
"""Returns, `cost` of both legs' trades and each leg's `borrow`, were it sold short, are shares of
one leg's value, over one horizon."""


def cost_rates(panel: Panel, costs: CostModel) -> pl.DataFrame:
    """The columns that `leg_statistics` needs beside the rows.

    They are each row's `spread_rate`, its `borrow_rate` over one horizon, and its `exit_rate`,
    which is the firm's latest spread one horizon later. A missing rate may be filled from earlier
    dates, so the panel must have them all, though it needs no feature.
    """
    rates, spec = costs.rates(panel.rows), panel.spec
    rows = panel.rows.select("symbol", "period", exit_rate=pl.Series(rates.spread))
    if rows["exit_rate"].n_unique() > 1:
        later = rows.select("symbol", pl.col("period") + spec.horizon)
        rows = later.join_asof(rows, on="period", by="symbol", check_sortedness=False)
    borrow = rates.borrow * spec.horizon / spec.periods_per_year
    return rows.select(
        "exit_rate", spread_rate=pl.Series(rates.spread), borrow_rate=pl.Series(borrow)
    )


def leg_statistics(
    panel: Panel, previous: Panel | None, settings: TriageSettings
) -> dict[str, np.ndarray]:
    """Those of the `LEG_STATISTICS` that the panel's columns allow, each as (dates, features).

    Args:
        panel: A block of dates, with the `cost_rates` among its rows.
        previous: The same for at least the last `horizon` dates before it, or None at the start.
        settings: A study's `triage` section.
    """
    firms = pl.Enum(panel.rows["symbol"].unique()) if panel.spec.has_firms else None
    now = _Holdings.of(panel, firms)
    earlier = _Holdings.of(previous, firms) if previous else None
    columns = _trade(now, earlier, settings)
    if panel.spec.has_size:
        share = settings.small_firms
        large = _trade(now.large(share), earlier.large(share) if earlier else None, settings)
        columns |= {name + EX_SMALL: large[name] for name in PER_WEIGHTING}
    return columns


def firm_numbers(symbols: pl.Series, firms: pl.Enum) -> np.ndarray:
    """Each symbol's place among `firms`, or -1."""
    return symbols.cast(firms, strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class _Holdings:
    """A panel's rows as positions: whose they are, what they weigh, and what they earn and cost."""

    panel: Panel
    firm: np.ndarray | None
    """A number for each firm of the block, and -1 for any other."""
    sizes: np.ndarray
    """(weightings, rows)"""
    columns: dict[str, np.ndarray]
    """The label and the `cost_rates`."""
    rows_of: dict[int, slice]
    """Each period's rows."""

    @classmethod
    def of(cls, panel: Panel, firms: pl.Enum | None) -> Self:
        rows, starts = panel.rows, panel.starts.tolist()
        sizes = [np.ones(rows.height)]
        if panel.spec.has_size:
            sizes.append(value_weights(panel))
        names = ("label", "spread_rate", "exit_rate", "borrow_rate")
        columns = {name: rows[name].to_numpy() for name in names}
        rows_of = dict(zip(panel.calendar["period"], map(slice, starts, starts[1:]), strict=True))
        firm = None if firms is None else firm_numbers(rows["symbol"], firms)
        return cls(panel, firm, np.array(sizes), columns, rows_of)

    def large(self, small_share: float) -> Self:
        """At equal weights, with the large firms ranked among themselves and the others missing."""
        panel = self.panel.replace(ranks=large_ranks(self.panel, small_share))
        return replace(self, panel=panel, sizes=self.sizes[:1])


def large_ranks(panel: Panel, small_share: float) -> np.ndarray:
    """The panel's ranks among its large firms, and NaN for the others."""
    kept = np.where(large_firms(panel.rows["size"], panel.starts, small_share), 1, np.nan)
    ranks = np.empty(panel.ranks.shape, dtype=np.float32)
    work = work_areas(2, int(np.diff(panel.starts).max(initial=0)))
    given = read_only(panel.ranks, np.float32), read_only(kept, np.float32)
    _rank_among(*given, read_only(panel.starts, np.int64), work, ranks)
    return ranks


def _trade(
    now: _Holdings, previous: _Holdings | None, settings: TriageSettings
) -> dict[str, np.ndarray]:
    """Each date's legs, against those of `horizon` periods before, which they replace."""
    panel, dates = now.panel, list(now.rows_of.items())
    shape = (len(dates), len(now.sizes), len(PER_WEIGHTING), len(panel.features))
    found, autocorrelation = np.full(shape, np.nan), np.full((len(dates), shape[-1]), np.nan)
    firms = 0 if now.firm is None else int(now.firm.max(initial=-1)) + 1

    def trade(chunk: tuple[int, int]) -> None:
        for date in range(*chunk):
            period, rows = dates[date]
            period -= panel.spec.horizon
            then = previous if previous and period in previous.rows_of else now
            earlier, link = slice(0, 0), np.full(rows.stop - rows.start, -1)
            if now.firm is not None and then.firm is not None and period in then.rows_of:
                earlier, place = then.rows_of[period], np.full(firms + 1, -1)
                place[then.firm[earlier]] = np.arange(earlier.stop - earlier.start)
                link = place[now.firm[rows]]
            arrays = _aligned(now, rows, then, earlier, link)
            _legs(*arrays, settings.groups, settings.min_obs, found[date], autocorrelation[date])
            if np.isnan(now.columns["label"][rows]).all():
                found[date, :, : len(LEGS)] = np.nan

    thread_map(trade, date_chunks(panel.starts))
    return {"rank_autocorrelation": autocorrelation} | {
        name + suffix: found[:, weighting, place]
        for weighting, suffix in enumerate(WEIGHTINGS[: len(now.sizes)])
        for place, name in enumerate(PER_WEIGHTING)
    }


def _aligned(
    now: _Holdings, rows: slice, then: _Holdings, earlier: slice, link: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of `_legs`. `link` gives each of today's rows its earlier place, or -1."""
    # The firms that have left follow today's, and the extra column is what a link of -1 finds.
    left = np.ones(earlier.stop - earlier.start + 1, dtype=bool)
    left[link] = False
    departed = np.flatnonzero(left[:-1])
    link = np.concatenate([link, departed])
    linked = np.zeros((len(then.sizes) + 1, len(left)))
    linked[:-1, :-1] = then.sizes[:, earlier]
    linked[-1, :-1] = np.nan_to_num(then.columns["label"][earlier])
    today = np.stack([np.nan_to_num(now.columns["label"][rows]), now.columns["borrow_rate"][rows]])
    rates = [now.columns["spread_rate"][rows], then.columns["exit_rate"][earlier][departed]]
    return (
        read_only(now.panel.ranks[:, rows], np.float32),
        read_only(now.sizes[:, rows], np.float64),
        read_only(today, np.float64),
        read_only(then.panel.ranks[:, earlier], np.float32),
        read_only(linked[:, link], np.float64),
        read_only(np.concatenate(rates), np.float64),
        link,
    )


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _legs(
    ranks: np.ndarray,
    sizes: np.ndarray,
    outcomes: np.ndarray,
    earlier_ranks: np.ndarray,
    earlier: np.ndarray,
    rates: np.ndarray,
    link: np.ndarray,
    groups: int,
    min_obs: int,
    found: np.ndarray,
    autocorrelation: np.ndarray,
) -> None:
    """Fill one date's `found`, which is (weightings, `PER_WEIGHTING`, features).

    `outcomes` holds each row's label and its borrowing fee. `earlier` holds the earlier sizes and
    then the earlier label. It and the `rates` of trading are in the order of `link`.
    """
    then, weights, held = np.empty(len(link), np.float32), np.zeros(len(link)), np.empty(len(link))
    today, has_fees = weights[: ranks.shape[1]], False
    for fee in outcomes[1]:
        has_fees |= fee != 0
    for feature in range(len(ranks)):
        now, unlinked = ranks[feature], earlier_ranks[feature]
        for row in range(len(link)):
            then[row] = unlinked[np.uint64(link[row])] if link[row] >= 0 else np.float32(np.nan)
        n = x = y = xx = yy = xy = 0.0
        for row in range(len(now)):
            both = (now[row] > 0) & (then[row] > 0)
            a, b = np.float64(now[row]) if both else 0.0, np.float64(then[row]) if both else 0.0
            n, x, y, xx, yy, xy = n + both, x + a, y + b, xx + a * a, yy + b * b, xy + a * b
        variation = (n * xx - x * x) * (n * yy - y * y)
        if n >= min_obs and variation > 0:
            autocorrelation[feature] = (n * xy - x * y) / np.sqrt(variation)

        edges, earlier_edges = leg_edges(now, groups, min_obs), leg_edges(then, groups, min_obs)
        for weighting in range(len(sizes)):
            fill_legs(now, edges, sizes[weighting], today)
            if not scale_legs(today):
                continue
            out = found[weighting, :, feature]
            long, short = leg_sums(today, outcomes[0])
            out[0], out[1] = -short, long
            long, short = leg_sums(today, outcomes[1]) if has_fees else (0.0, 0.0)
            out[4], out[5] = abs(short), long
            fill_legs(then, earlier_edges, earlier[weighting], held)
            if scale_legs(held):
                drift(held, earlier[-1])
                # Replacing a share of a leg takes a sale and a purchase.
                long, short = leg_trades(weights, held)
                paid = 0.0
                for row in range(len(rates)):
                    paid += abs(weights[row] - held[row]) * rates[row]
                out[2], out[3], out[6] = short / 2, long / 2, paid


@njit(cache=True, nogil=True)
def _rank_among(
    ranks: np.ndarray, kept: np.ndarray, starts: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    own, mask = work[0], work[1]
    bucket, centred = own[BUCKET], own[RANK]
    for date in range(len(starts) - 1):
        start, stop = starts[date], starts[date + 1]
        keep = kept[start:stop]
        fill_buckets(keep, mask)
        for feature in range(len(ranks)):
            last, cubes = fill_buckets(ranks[feature][start:stop], own)
            count = rank_again(own, stop - start, last, cubes, mask)[0]
            again = out[feature][start:stop]
            for row in range(len(again)):
                rank = np.float32(centred[np.uint32(bucket[row])] + count + 1) / 2
                again[row] = rank * keep[row] if bucket[row] else np.nan
