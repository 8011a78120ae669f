"""A notebook's frame as the block of development rows that a study would have stored."""

from collections.abc import Sequence

import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation.names import matching
from panelgrove.inputs.features import named_like_the_future
from panelgrove.inputs.frames import (
    column,
    date_column,
    feature_list,
    key_column,
    numeric_column,
    numeric_column_names,
    refuse_infinite,
)
from panelgrove.panel.calendar import DEVELOPMENT, build_calendar
from panelgrove.panel.columns import feature_column
from panelgrove.panel.labels import Labels
from panelgrove.panel.periods import Periods, period_end
from panelgrove.panel.sampling import sample_firms
from panelgrove.study import Study


def chosen_features(frame: pl.DataFrame, given: str | Sequence[str], study: Study) -> list[str]:
    """A glob matches numeric columns, but no key or label, and none named like the future."""
    panel = study.panel
    taken = {panel.date, panel.entity, panel.group, study.label.column}
    free = [name for name in numeric_column_names(frame) if name not in taken]
    entries, chosen = feature_list(given), []
    for entry in entries:
        if entry in frame.columns or not set(str(entry)) & set("*?["):
            chosen.append(entry)
            continue
        found = matching([entry], free, "features")
        if future := [name for name in named_like_the_future(found) if name not in entries]:
            raise InputError(
                f"'{entry}' matches {', '.join(future)}, named like a future return, which would "
                "leak. Narrow the glob, or name a column that is known at its row's date in full."
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def labelled_rows(
    frame: pl.DataFrame, features: Sequence[str], study: Study
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The input of `rank_block` for any timing, and the single-period returns if there are any."""
    rows = development_rows(frame, features, study)
    if not study.label.from_later_rows:
        returns = rows.select("symbol", pl.col("period") + 1, value="label")
        return rows, returns if study.label.horizon == 1 else None
    settings = study.panel
    assert settings.entity is not None
    stated = date_column(frame, settings.date)
    given = pl.DataFrame(
        {
            "timestamp": period_end(stated, settings.frequency),
            "symbol": key_column(frame, settings.entity).cast(pl.String),
            "value": numeric_column(frame, study.label.column).cast(pl.Float64).fill_nan(None),
        }
    )
    if study.label.timing == "price" and (given["value"] <= 0).any():
        raise InputError(f"'{study.label.column}' has prices of zero or less. Make them missing.")
    periods = Periods.of(settings.frequency, stated, stated)
    labels = Labels(rows.select("timestamp", "symbol"), given, periods, study.label)
    built = pl.Series(labels.build(labels.firm, labels.period), nan_to_null=True)
    single = labels.single_period_returns()
    assert single is not None
    returns = pl.DataFrame(
        {"symbol": labels.firms.gather(labels.label_firm), "period": single[1], "value": single[0]}
    )
    last = rows["period"][-1] + study.label.horizon
    returns = returns.filter(pl.col("period") <= last, pl.col("value").is_not_nan())
    return rows.with_columns(label=built), returns


def development_rows(
    frame: pl.DataFrame, features: str | Sequence[str], study: Study
) -> pl.DataFrame:
    """The input of `rank_block`. Columns are copied only if rows must be moved."""
    settings = study.panel
    numbers = {feature_column(name): name for name in feature_list(features)}
    numbers["label"] = study.label.column
    if settings.size is not None:
        numbers["size"] = settings.size
    values = pl.DataFrame({as_: numeric_column(frame, n) for as_, n in numbers.items()})
    values = values.with_columns(pl.col("label").cast(pl.Float64))
    if settings.group is not None:
        sectors = column(frame, settings.group)
        values = values.with_columns(group=sectors.cast(pl.String))

    keys = _sorted_keys(frame, study)
    order = keys["row"]
    in_place = order.is_sorted() and order[-1] - order[0] + 1 == len(order)
    values = values.slice(order[0], len(order)) if in_place else values[order]
    for stored, name in numbers.items():
        refuse_infinite(values[stored], f"Column '{name}'")
    return keys.select("timestamp", "symbol", "period", "known_time").hstack(values)


def _sorted_keys(frame: pl.DataFrame, study: Study) -> pl.DataFrame:
    """The development rows' timestamp, symbol, period and place in the frame."""
    settings = study.panel
    if frame.is_empty():
        raise InputError("The frame has no rows.")
    stated = date_column(frame, settings.date)
    keys = pl.DataFrame({"stated": stated, "timestamp": period_end(stated, settings.frequency)})
    keys = keys.with_row_index("row")
    firms = keys["row"] if settings.entity is None else key_column(frame, settings.entity)
    calendar, seal = build_calendar(keys, Periods.of(settings.frequency, stated, stated), study)
    periods = calendar.filter(part=DEVELOPMENT).select("timestamp", "period", "known_time")
    keys = keys.with_columns(symbol=firms.cast(pl.String))
    keys = keys.join(periods, on="timestamp", maintain_order="left")
    if keys.is_empty():
        raise InputError(f"No label is known before {seal}. Move holdout_start later.")
    if settings.sample_firms is not None:
        chosen = sample_firms(keys["symbol"], settings.sample_firms)
        keys = keys.filter(pl.col("symbol").is_in(chosen.implode()))
    within = "row" if settings.entity is None else "symbol"
    if not keys.select(_follows(within).all()).item():
        keys = keys.sort("period", within)
        _refuse(keys, ~_follows(within), "the same firm twice", study)
    if settings.entity is None:
        several = pl.col("stated") != pl.col("stated").first().over("period")
        _refuse(keys, several, "several dates, and no entity tells their rows apart", study)
    return keys


def _follows(within: str) -> pl.Expr:
    """Whether a row's key is greater than that of the row before it."""
    step = pl.col("period").diff()
    return ((step > 0) | ((step == 0) & (pl.col(within) > pl.col(within).shift()))).fill_null(True)


def _refuse(keys: pl.DataFrame, fault: pl.Expr, what: str, study: Study) -> None:
    shown = pl.col("stated") if study.panel.entity is None else pl.col("stated", "symbol")
    if examples := keys.filter(fault).select(shown.cast(pl.String)).head(3).rows():
        raise InputError(
            f"A {study.panel.frequency} period holds {what}: see "
            f"{', '.join(' '.join(key) for key in examples)}. Keep one row per firm and period, "
            "or set frequency to the spacing of the rows."
        )
