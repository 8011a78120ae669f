"""The information coefficient of any frame's columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation.arrays import long_frame
from panelgrove.evaluation.firms import DateShares, firm_covariance
from panelgrove.numerics.inference import MeanTest, check_horizon, mean_test
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import (
    Frame,
    feature_list,
    key_column,
    like,
    numeric_column,
    refuse_unordered_text,
    to_polars,
)
from panelgrove.panel.ranking import date_starts, rank_dates, read_only
from panelgrove.panel.spearman import spearman_by_date, spearman_shares


def rank_ic(
    frame: Frame, *, features: str | Sequence[str], label: str, date: str, min_obs: int = 30
) -> Any:
    """Each date's rank correlation of each feature with the label, over the rows that have both.

    Returns feature, timestamp, ic and n_obs, sorted by feature and date, as the kind of frame that
    came in.

    Args:
        frame: A Polars or pandas panel with a row per firm and date, in any order.
        features: The numeric column or columns to score.
        label: The column of returns earned after the row's date.
        date: The column of dates. Text must be year first.
        min_obs: With fewer pairs, or a constant side, a date's `ic` is null.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> rank_ic(frame, features="momentum", label="next_return", date="timestamp").columns
        ['feature', 'timestamp', 'ic', 'n_obs']
    """
    data = to_polars(frame)
    names = feature_list(features)
    columns = [numeric_column(data, name) for name in (*names, label)]
    dates = key_column(data, date)
    if not dates.is_sorted():
        order = dates.arg_sort()
        dates, *columns = thread_map(lambda column: column.gather(order), [dates, *columns])
    starts, distinct = _distinct_dates(dates, date)
    ranks = rank_dates(columns, starts)
    ic, pairs = spearman_by_date(ranks[:-1], ranks[-1:], starts, min_obs)
    series = long_frame(names, distinct, {"ic": ic, "n_obs": pairs})
    return like(series.sort("feature", maintain_order=True), frame)


def ic_test(
    frame: Frame,
    score: str,
    label: str,
    date: str,
    entity: str | None,
    horizon: int = 1,
    min_obs: int = 30,
    against: str | None = None,
) -> MeanTest:
    """The mean test of one column's rank IC, allowing for lasting differences between firms.

    Args:
        frame: A Polars or pandas panel with a row per firm and date, in any order.
        score: The numeric column to test: a feature, or a model's predictions.
        label: The column of returns earned over the `horizon` periods after the row's date.
        date: The column of dates. Text must be year first.
        entity: The column that names the firm. With None there is no firm term, and a persistent
            score is significant too often.
        horizon: The number of periods that a label spans.
        min_obs: A date with fewer pairs, or a constant side, is left out.
        against: A second column. The test is then of the IC of `score` less that of `against`,
            both taken over the rows that have both.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> test = ic_test(frame, "momentum", "next_return", "timestamp", "symbol")
        >>> low, high = test.interval(0.95)
        >>> bool(low < test.mean < high)
        True
    """
    sides = [(name, label) for name in (score, against) if name is not None]
    return ic_gap_test(to_polars(frame), sides, date, entity, horizon, min_obs, same_rows=True)


def ic_gap_test(
    data: pl.DataFrame,
    sides: Sequence[tuple[str, str]],
    date: str,
    entity: str | None,
    horizon: int,
    min_obs: int,
    *,
    same_rows: bool,
) -> MeanTest:
    """`ic_test` of the first score and label in `sides`, less the IC of any second pair.

    Without `same_rows`, each IC is over all the rows that have its own two columns.
    """
    check_horizon(horizon)
    names = list(dict.fromkeys(name for side in sides for name in side))
    rows = pl.DataFrame({"date": key_column(data, date)}).with_row_index("row")
    if entity is not None:
        rows = rows.with_columns(firm=key_column(data, entity).cast(pl.String).rank("dense"))
    rows = rows.sort("date", "row" if entity is None else "firm")
    starts, _ = _distinct_dates(rows["date"], date)
    values = np.stack([numeric_column(data, name).gather(rows["row"]).to_numpy() for name in names])
    if same_rows:
        values[:, np.isnan(values).any(axis=0)] = np.nan
    ranks = dict(zip(names, rank_dates(list(values), starts), strict=True))
    ics, _, all_steps, all_units = zip(
        *(spearman_shares(ranks[x][None], ranks[y], starts, min_obs) for x, y in sides), strict=True
    )
    ic, steps, units = np.hstack(ics), np.vstack(all_steps), np.hstack(all_units)
    signs = np.array([1.0, -1.0][: len(sides)])
    series = (ic * signs).sum(axis=1)
    if entity is None:
        return mean_test(series, horizon=horizon)
    _refuse_repeats(rows, data[entity])
    firms, weights = read_only(rows["firm"], np.uint32), units * signs * ~np.isnan(series)[:, None]

    def dates() -> Iterator[DateShares]:
        for weight, start, stop in zip(weights, starts[:-1], starts[1:], strict=True):
            shares = (weight[:, None] * steps[:, start:stop]).sum(axis=0, keepdims=True)
            yield DateShares(firms[start:stop], shares, np.ones(1))

    covariance = firm_covariance(dates(), 1, horizon)[0]
    return mean_test(series, horizon=horizon, firm_covariance=covariance)


def _distinct_dates(dates: pl.Series, name: str) -> tuple[np.ndarray, pl.Series]:
    """Where each of the sorted dates starts, and the dates without repeats."""
    starts = date_starts(dates.rle_id().to_numpy())
    distinct = dates.gather(starts[:-1])
    refuse_unordered_text(distinct, f"Column '{name}'")
    return starts, distinct


def _refuse_repeats(rows: pl.DataFrame, firms: pl.Series) -> None:
    repeated = rows.filter(pl.col(key) == pl.col(key).shift() for key in ("date", "firm"))
    for row, day in repeated.select("row", "date").head(1).rows():
        raise InputError(f"{firms[row]} has two rows on {day}. Keep one row per firm and date.")
