"""Each feature's IC within each group of size and within each sector."""

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, long_frame
from panelgrove.evaluation.tradability.by_date import ic_firm_se
from panelgrove.evaluation.tradability.sorts import group_numbers
from panelgrove.numerics.inference import firm_mean_test
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_starts, rank_dates
from panelgrove.panel.spearman import spearman_by_date
from panelgrove.study import Study

_SCHEMA = {
    **dict.fromkeys(("feature", "by", "group"), pl.String),
    **dict.fromkeys(("ic_mean", "t", "p_value", "firms"), pl.Float64),
    "n_periods": pl.Int64,
}
_FEWEST_IN_A_GROUP = 10


def group_min_obs(study: Study) -> int:
    """The firms that one group of a date needs."""
    return min(study.triage.min_obs, _FEWEST_IN_A_GROUP)


def group_ics(panel: Panel, study: Study) -> list[pl.DataFrame]:
    """A row per feature, date and group of one block, for each way of grouping its firms."""
    ways = {}
    if study.panel.size is not None:
        sizes = rank_dates([panel.rows["size"]], panel.starts)[0]
        numbers = pl.Series(group_numbers(sizes, panel.starts, study.triage.groups))
        ways["size"] = numbers.fill_nan(None).cast(pl.Int64).cast(pl.String)
    if study.panel.group is not None:
        ways["sector"] = panel.rows["group"].cast(pl.String)
    found = (_within(panel, way, groups, study) for way, groups in ways.items() if groups.count())
    return list(found)


def _within(panel: Panel, way: str, groups: pl.Series, study: Study) -> pl.DataFrame:
    keys = panel.rows.select("timestamp", group=groups, whole=pl.len().over("timestamp"))
    keys = keys.with_row_index("row").drop_nulls().sort("timestamp", "group", "row")
    starts = date_starts(
        keys.select(pl.struct("timestamp", "group").rle_id()).to_series().to_numpy()
    )
    order, cells = keys["row"].to_numpy(), keys[starts[:-1]]
    columns = [*panel.ranks, panel.rows["target"].to_numpy()]
    ranks = rank_dates([column.take(order) for column in columns], starts)
    ic, pairs = spearman_by_date(ranks[:-1], ranks[-1:], starts, group_min_obs(study))
    share = np.diff(starts) / cells["whole"].to_numpy()
    cell = np.repeat(np.arange(cells.height), len(panel.features))
    values = {"ic": ic, "firms": pairs, "share": share[cell]}
    return (
        long_frame(panel.features, cells["timestamp"], values)
        .with_columns(by=pl.lit(way), group=cells["group"].gather(cell))
        .drop_nulls("ic")
    )


def ic_by_group(parts: list[pl.DataFrame], ledger: pl.DataFrame, study: Study) -> pl.DataFrame:
    """The mean and test of all `group_ics`. Fewer firms have a larger firm term."""
    rows = []
    for (way, group), own in pl.concat(parts).group_by("by", "group") if parts else ():
        grid = FeatureGrid.of(own)
        firm_se = ic_firm_se(grid.features, ledger) / np.sqrt(np.nanmean(grid["share"], axis=0))
        firms, ics = np.nanmean(grid["firms"], axis=0), grid["ic"]
        for at, feature in enumerate(grid.features):
            test = firm_mean_test(ics[:, at], study.label.horizon, firm_se[at])
            rows.append((feature, way, group, test.mean, test.t, test.p_value, firms[at], test.n))
    table = pl.DataFrame(rows, schema=_SCHEMA, orient="row").fill_nan(None)
    return table.sort("feature", "by", pl.col("group").cast(pl.Float64, strict=False), "group")
