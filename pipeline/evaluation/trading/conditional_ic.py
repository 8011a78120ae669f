"""A feature's other ICs: net of size and sector, within groups of firms, and at later lags."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numba import njit

from panelgrove.evaluation.arrays import FeatureGrid, long_frame
from panelgrove.evaluation.trading.legs import firm_numbers
from panelgrove.evaluation.trading.sorts import group_numbers
from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.inference import firm_mean_test, holm
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.building import target_of
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_chunks, date_starts, large_firms, rank_dates, read_only
from panelgrove.panel.spearman import spearman_by_date
from panelgrove.study.triage import TriageSettings

EXPLAINED = 1e-7
"""A column counts as wholly explained when less than this share of its variance is left."""
_GROUP_SCHEMA = {
    **dict.fromkeys(("feature", "by", "group"), pl.String),
    **dict.fromkeys(("ic_mean", "t", "p_value", "firms"), pl.Float64),
    "n_periods": pl.Int64,
}
_FEWEST_IN_A_GROUP = 10


def ics_net_of_size_and_sector(panel: Panel, settings: TriageSettings) -> dict[str, np.ndarray]:
    """`ic_neutral` and `ic_ex_small` as (dates, features), where the panel has their columns."""
    starts, rows = panel.starts, panel.rows
    has_size, has_sectors = panel.spec.has_size, panel.spec.has_group
    if not (has_size or has_sectors):
        return {}
    target_ranks = rank_dates([rows["target"]], starts)[0]
    size_ranks = rank_dates([rows["size"]], starts)[0] if has_size else np.zeros(rows.height)
    sectors = np.zeros(rows.height, dtype=np.int64)
    if has_sectors:
        sectors = rows["group"].cast(pl.String).rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    neutral = np.full((len(starts) - 1, len(panel.features)), np.nan)

    def regress(chunk: tuple[int, int]) -> None:
        for date in range(*chunk):
            at = slice(starts[date], starts[date + 1])
            neutral[date] = _neutral_ic(
                panel.ranks[:, at], target_ranks[at], size_ranks[at], sectors[at], settings.min_obs
            )

    thread_map(regress, date_chunks(starts))
    columns = {"ic_neutral": neutral}
    if has_size:
        large = large_firms(rows["size"], starts, settings.small_firms)
        large_ranks = np.where(large, target_ranks, np.nan)[None]
        ic, _ = spearman_by_date(panel.ranks, large_ranks, starts, settings.min_obs)
        columns["ic_ex_small"] = ic
    return columns


def _neutral_ic(
    ranks: np.ndarray,
    label_ranks: np.ndarray,
    size_ranks: np.ndarray,
    sectors: np.ndarray,
    min_obs: int,
) -> np.ndarray:
    """Each feature's partial rank correlation with the label, given sector and size rank."""
    usable = np.flatnonzero(~np.isnan(label_ranks + size_ranks))
    order = usable[np.argsort(sectors[usable], kind="stable")]
    bounds = np.flatnonzero(np.diff(sectors[order], prepend=-1, append=-1))
    label, size = (column[order].astype(np.float64) for column in (label_ranks, size_ranks))
    moments = np.zeros((8, len(ranks)))
    row_work = np.empty(len(order), dtype=np.float32)
    ranks = read_only(ranks, np.float32)
    _within_sectors(ranks, order.astype(np.uint64), bounds, label, size, row_work, moments)
    n, sectors_seen, xx, yy, ss, xy, xs, ys = moments
    ss = np.where(ss > 0, ss, np.inf)
    x_left, y_left = xx - xs**2 / ss, yy - ys**2 / ss
    valid = (n >= min_obs) & (n > sectors_seen + 2)
    valid &= (x_left > EXPLAINED * xx) & (y_left > EXPLAINED * yy)
    return ratio(xy - xs * ys / ss, np.sqrt(np.where(valid, x_left * y_left, 0)))


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _within_sectors(
    ranks: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    label: np.ndarray,
    size: np.ndarray,
    gathered: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Sums of squares and products about each sector's means, over the rows with a value."""
    for feature in range(len(ranks)):
        for place in range(len(order)):
            gathered[place] = ranks[feature, order[place]]
        for sector in range(len(bounds) - 1):
            n = x = y = s = xx = yy = ss = xy = xs = ys = 0.0
            for place in range(np.uint64(bounds[sector]), np.uint64(bounds[sector + 1])):
                has = np.float64(gathered[place] > 0)
                a = np.float64(gathered[place]) if has else 0.0
                b, c = has * label[place], has * size[place]
                n, x, y, s = n + has, x + a, y + b, s + c
                xx, yy, ss = xx + a * a, yy + b * b, ss + c * c
                xy, xs, ys = xy + a * b, xs + a * c, ys + b * c
            if n:
                moments[0, feature] += n
                moments[1, feature] += 1
                moments[2, feature] += (n * xx - x * x) / n
                moments[3, feature] += (n * yy - y * y) / n
                moments[4, feature] += (n * ss - s * s) / n
                moments[5, feature] += (n * xy - x * y) / n
                moments[6, feature] += (n * xs - x * s) / n
                moments[7, feature] += (n * ys - y * s) / n


def group_min_obs(settings: TriageSettings) -> int:
    """The firms that one group of a date needs."""
    return min(settings.min_obs, _FEWEST_IN_A_GROUP)


def group_ics(panel: Panel, settings: TriageSettings) -> list[pl.DataFrame]:
    """A row per feature, date and group of one block, for each way of grouping its firms."""
    ways = {}
    if panel.spec.has_size:
        sizes = rank_dates([panel.rows["size"]], panel.starts)[0]
        numbers = pl.Series(group_numbers(sizes, panel.starts, settings.groups))
        ways["size"] = numbers.fill_nan(None).cast(pl.Int64).cast(pl.String)
    if panel.spec.has_group:
        ways["sector"] = panel.rows["group"].cast(pl.String)
    found = (
        _within(panel, way, groups, settings) for way, groups in ways.items() if groups.count()
    )
    return list(found)


def _within(panel: Panel, way: str, groups: pl.Series, settings: TriageSettings) -> pl.DataFrame:
    keys = panel.rows.select("timestamp", group=groups, whole=pl.len().over("timestamp"))
    keys = keys.with_row_index("row").drop_nulls().sort("timestamp", "group", "row")
    starts = date_starts(
        keys.select(pl.struct("timestamp", "group").rle_id()).to_series().to_numpy()
    )
    order, cells = keys["row"].to_numpy(), keys[starts[:-1]]
    columns = [*panel.ranks, panel.rows["target"].to_numpy()]
    ranks = rank_dates([column.take(order) for column in columns], starts)
    ic, pairs = spearman_by_date(ranks[:-1], ranks[-1:], starts, group_min_obs(settings))
    share = np.diff(starts) / cells["whole"].to_numpy()
    cell = np.repeat(np.arange(cells.height), len(panel.features))
    values = {"ic": ic, "firms": pairs, "share": share[cell]}
    return (
        long_frame(panel.features, cells["timestamp"], values)
        .with_columns(by=pl.lit(way), group=cells["group"].gather(cell))
        .drop_nulls("ic")
    )


def ic_by_group(parts: list[pl.DataFrame], ledger: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """The mean and test of all `group_ics`. Fewer firms have a larger firm term.

    `p_holm` allows for all of a feature's groups, of size and sector together.
    """
    rows = []
    for (way, group), own in pl.concat(parts).group_by("by", "group") if parts else ():
        grid = FeatureGrid.of(own)
        firm_se = ic_firm_se(grid.features, ledger) / np.sqrt(np.nanmean(grid["share"], axis=0))
        firms, ics = np.nanmean(grid["firms"], axis=0), grid["ic"]
        for at, feature in enumerate(grid.features):
            test = firm_mean_test(ics[:, at], horizon, firm_se[at])
            rows.append((feature, way, group, test.mean, test.t, test.p_value, firms[at], test.n))
    table = pl.DataFrame(rows, schema=_GROUP_SCHEMA, orient="row").fill_nan(None)
    tested = pl.col("p_value").map_batches(lambda p: pl.Series(holm(p.to_numpy())), pl.Float64)
    table = table.with_columns(p_holm=tested.over("feature").fill_nan(None))
    return table.sort("feature", "by", pl.col("group").cast(pl.Float64, strict=False), "group")


def ic_firm_se(features: Sequence[str], ledger: pl.DataFrame) -> np.ndarray:
    """The root of the firm term of each feature's mean IC, which its other ICs borrow."""
    known = dict(ledger.select("feature", "firm_se").iter_rows())
    return np.array([known.get(feature) or 0.0 for feature in features])


def ics_without_delay(panel: Panel, settings: TriageSettings) -> dict[str, np.ndarray]:
    """`ic_no_delay` as (dates, features), if the label is delayed."""
    if "label_no_delay" not in panel.rows.columns:
        return {}
    target = panel.rows.with_columns(label="label_no_delay").select(target_of(panel.spec))
    ranks = rank_dates([target.to_series()], panel.starts)
    return {"ic_no_delay": spearman_by_date(panel.ranks, ranks, panel.starts, settings.min_obs)[0]}


def decay_columns(settings: TriageSettings) -> list[str]:
    return [f"ic_lag_{lag}" for lag in range(1, settings.decay_lags + 1)]


def decay_ics(panel: Panel, settings: TriageSettings) -> dict[str, np.ndarray]:
    """The IC against the single-period return at each lag, over the firms that have that return."""
    if panel.returns is None or not panel.spec.has_firms or not len(panel):
        return {}
    firms, names = pl.Enum(panel.rows["symbol"].unique()), decay_columns(settings)
    first, last = panel.rows["period"][0], panel.rows["period"][-1] + len(names)
    returns = panel.returns.filter(pl.col("period").is_between(first, last)).sort("period")
    periods = returns["period"].to_numpy().astype(np.int64) - first
    # Each period's returns are ranked once, for all lags. The extra column takes other firms.
    earned = np.full((last - first + 1, len(firms.categories) + 1), np.nan, dtype=np.float32)
    cells = (periods, firm_numbers(returns["symbol"], firms))
    earned[cells] = rank_dates([returns["value"]], date_starts(periods))[0]
    lags = np.arange(1, len(names) + 1)[:, None]
    ic = np.empty((len(panel.dates), len(panel.features), len(names)))
    own = (panel.rows["period"].to_numpy().astype(np.int64) - first) * earned.shape[1]
    own += firm_numbers(panel.rows["symbol"], firms)

    def score(chunk: tuple[int, int]) -> None:
        starts = panel.starts[chunk[0] : chunk[1] + 1]
        rows = slice(starts[0], starts[-1])
        ahead = earned.take(own[rows] + lags * earned.shape[1])
        ic[slice(*chunk)], _ = spearman_by_date(
            panel.ranks[:, rows], ahead, starts - starts[0], settings.min_obs
        )

    thread_map(score, date_chunks(panel.starts))
    return dict(zip(names, np.moveaxis(ic, 2, 0), strict=True))
