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
from panelgrove.study.label import DELISTING_RETURN

# CRSP writes the reason for a missing return as a letter or as a number.
_CRSP_LETTERS = ("A", "B", "C", "D", "E", "P", "S", "T")
_CRSP_NUMBERS = ("-44", "-55", "-66", "-77", "-88", "-99")
_UNKNOWN_DELISTING = r"^\s*([PST]|-(55|66|99)(\.0*)?)\s*$"
_FIRST_DELISTING_CODE = 200
_LONG_WEEKEND = 4


def label_style(data_file: DataFile, study: Study) -> NumberStyle:
    """How the label's cells are read. In percent, CRSP's numeric codes could be real returns."""
    label = study.label
    codes = [*label.missing, *_CRSP_LETTERS, *(() if label.percent else _CRSP_NUMBERS)]
    return replace(data_file.style(codes), in_percent=label.percent)


def label_columns(data_file: DataFile, study: Study) -> list[str]:
    """The label's column in a long file. If the study names the delisting return's, that follows,
    and then CRSP's delisting code if the file has it."""
    named = {"label.column": study.label.column, "label.delisting": study.label.delisting}
    columns = [data_file.column(name, key) for key, name in named.items() if name is not None]
    code = data_file.find("dlstcd") if study.label.delisting else None
    if code is None and study.label.missing_delisting is not None:
        raise InputError(
            f"{study.label.path or study.panel.path} has no column DLSTCD, which tells "
            "label.missing_delisting which firms left for poor performance. Add it from CRSP."
        )
    return columns if code is None else [*columns, code]


def label_values(
    data_file: DataFile, columns: Sequence[str], stored: Sequence[pl.Series], study: Study
) -> pl.Series:
    """The cells of `label_columns` as one decimal return or price for each row."""
    style = label_style(data_file, study)
    value, *delisting = (
        as_decimal(data_file.numbers(column, cells, style), study)
        for column, cells in zip(columns[:2], stored[:2], strict=True)
    )
    for stated in delisting:
        last = _with_missing_delistings(data_file, columns, stored, stated, study)
        value = (value + last + value * last).fill_null(value).fill_null(last)
    return value


def _with_missing_delistings(
    data_file: DataFile,
    columns: Sequence[str],
    stored: Sequence[pl.Series],
    returns: pl.Series,
    study: Study,
) -> pl.Series:
    """The delisting `returns`, with any stand-in. The missing ones are counted in a remark."""
    stand_in = study.label.missing_delisting
    if len(columns) == 2:
        lacking = stored[1].cast(pl.String).str.contains(_UNKNOWN_DELISTING) & returns.is_null()
        then = "With CRSP's DLSTCD in the file, label.missing_delisting can stand in for them."
    else:
        code = data_file.numbers(columns[2], stored[2], data_file.style())
        lacking = (code >= _FIRST_DELISTING_CODE) & returns.is_null()
        poor = (lacking & ((code == 500) | code.is_between(520, 584))).fill_null(False)
        then = f"{poor.sum():,} of them left for poor performance, and "
        if stand_in is None:
            then += f"label.missing_delisting: {DELISTING_RETURN} would give those JKP's loss."
        else:
            then, returns = f"{then}those were given {stand_in:.0%}.", returns.set(poor, stand_in)
    if count := lacking.sum():
        data_file.remarks.append(f"lacks the delisting return in {count:,} of its rows. {then}")
    return returns


def as_decimal(values: pl.Series, study: Study) -> pl.Series:
    """The label's values as net decimal returns, if they are in percent or gross."""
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
    rows = rows.with_columns(step=Periods.of(own, rows["stated"]).number(rows["stated"]))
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
