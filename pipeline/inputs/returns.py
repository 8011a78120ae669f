"""From a label's cells to a decimal return or a price for each period."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.formats.cells import NumberStyle
from panelgrove.panel.checks import gross_returns, repeated_keys
from panelgrove.panel.keys import KEYS
from panelgrove.panel.periods import Periods, period_end, spacing
from panelgrove.study import Study
from panelgrove.study.data import PERIODS_PER_YEAR

# CRSP writes the reason for a missing return as a letter or as a number.
_CRSP_LETTERS = ("A", "B", "C", "D", "E", "P", "S", "T")
_CRSP_NUMBERS = ("-44", "-55", "-66", "-77", "-88", "-99")
_LONG_WEEKEND = 4


def label_style(data_file: DataFile, study: Study) -> NumberStyle:
    """How the label's cells are read. In percent, CRSP's numeric codes could be real returns."""
    label = study.label
    codes = [*label.missing, *_CRSP_LETTERS, *(() if label.percent else _CRSP_NUMBERS)]
    return replace(data_file.style(codes), in_percent=label.percent)


def label_columns(data_file: DataFile, study: Study) -> list[str]:
    """The label's column in a long file, and the delisting return's if the study names one."""
    named = {"label.column": study.label.column, "label.delisting": study.label.delisting}
    return [data_file.column(name, key) for key, name in named.items() if name is not None]


def label_values(
    data_file: DataFile, columns: Sequence[str], stored: Sequence[pl.Series], study: Study
) -> pl.Series:
    """The cells of `label_columns` as one decimal return or price for each row."""
    style = label_style(data_file, study)
    value, *delisting = (
        as_decimal(data_file.numbers(column, cells, style), study)
        for column, cells in zip(columns, stored, strict=True)
    )
    for last in delisting:
        value = (value + last + value * last).fill_null(value).fill_null(last)
    return value


def as_decimal(values: pl.Series, study: Study) -> pl.Series:
    values = values / 100 if study.label.percent else values
    return values - 1 if study.label.gross else values


def by_period(rows: pl.DataFrame, study: Study, notes: list[str]) -> pl.DataFrame:
    """One row for each firm and period, of a label file whose own periods are shorter."""
    frequency, timing = study.panel.frequency, study.label.timing
    if frequency == "daily" or not repeated_keys(rows).any():
        return rows
    own = spacing(rows["stated"], rows["symbol"])
    if own is None or PERIODS_PER_YEAR[own] <= PERIODS_PER_YEAR[frequency]:
        return rows
    finer = rows.select("symbol", "value", timestamp=period_end(rows["stated"], own))
    if finer["timestamp"].has_nulls() or repeated_keys(finer).any():
        return rows
    if timing == "forward" or (own == "weekly" and timing != "price"):
        raise InputError(
            f"{study.label.path} is {own} and the panel is {frequency}. Shorter returns are "
            "compounded only if each is dated when it was earned (label.timing: same_period or "
            "features_lagged) and lies within one period, which a week does not. Give such "
            f"returns, prices, or {frequency} returns."
        )
    if problem := gross_returns(rows, study):
        raise InputError(problem)
    value, step = pl.col("value"), pl.col("step")
    rows = rows.with_columns(step=Periods.of(own, *[rows["stated"]] * 2).number(rows["stated"]))
    # The end of the file is no delisting, so a period that it cuts short has no value.
    end = finer.drop_nulls("value")["timestamp"].max()
    whole = (pl.col("timestamp") - pl.lit(end, pl.Date)).dt.total_days() <= (
        _LONG_WEEKEND + 3 * (own == "weekly")
    )
    rows = rows.sort("stated").with_columns(step - step.min().over("timestamp"))
    if timing == "price":
        total, how = value.drop_nulls().last(), "took each period's last price"
    else:
        steps, earned = (column.filter(value.is_not_null()) for column in (step, value))
        # A return after a day without trades spans that day. A missing month stops the period's.
        run = earned if own == "daily" else earned.filter(steps == pl.int_range(steps.len()))
        total, how = pl.when(steps.min() == 0).then((run + 1).product() - 1), "compounded them"
    notes.append(f"has {own} rows in a {frequency} study, so the study {how}.")
    periods = rows.group_by(KEYS, maintain_order=True).agg(value=total)
    return periods.with_columns(value=pl.when(whole).then(value))
