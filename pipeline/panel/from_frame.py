"""A user's frame as a panel, by the rules by which a study reads a file."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.panel.building import rank_block
from panelgrove.panel.calendar import DEVELOPMENT, build_calendar
from panelgrove.panel.frames import (
    Frame,
    column,
    date_codes,
    date_column,
    feature_list,
    float_column,
    key_codes,
    key_column,
    numeric_column,
    numeric_column_names,
    refuse_infinite,
    to_polars,
)
from panelgrove.panel.histories import sample_firms
from panelgrove.panel.keys import feature_column
from panelgrove.panel.labels import Labels
from panelgrove.panel.liquidity import unit_problem
from panelgrove.panel.names import matching, named_like_the_future
from panelgrove.panel.panel import Panel
from panelgrove.panel.periods import Periods, period_end, spacing
from panelgrove.panel.spec import PanelSpec
from panelgrove.study import Study, liquidity
from panelgrove.study.data import YEARS
from panelgrove.study.section import refusal


def read_frame(
    given: Frame,
    features: str | Sequence[str] | None,
    roles: Mapping[str, str | None],
    holdout_start: datetime.date | str | None,
    sections: dict[str, Any],
) -> Panel:
    """The arguments of `Panel`, as a study's `sections` and further columns' `roles`."""
    frame = to_polars(given)
    if frame.is_empty():
        raise InputError("The frame has no rows.")
    study = _study_of(frame, holdout_start, sections)
    settings, label = study.panel, study.label
    named = {"size": settings.size, **roles, "label": label.column}
    numbers = {role: name for role, name in named.items() if name is not None}
    keys = {settings.date, settings.entity, settings.group, label.column}
    chosen = _features(frame, features, {*keys, *numbers.values()} if features is None else keys)
    numbers |= _liquidity_columns(frame, study)
    rows = _rows(frame, numbers | {feature_column(name): name for name in chosen}, study)

    stated, returns, gaps = date_column(frame, settings.date), None, None
    periods = Periods.of(settings.frequency, stated)
    if label.from_later_rows:
        rows, returns, gaps = _labels_from_later_rows(frame, rows, periods, study)
    elif settings.entity is not None and (label.horizon == 1 or "next_return" in rows):
        value = pl.col("label" if label.horizon == 1 else "next_return").fill_nan(None)
        returns = rows.select("symbol", pl.col("period") + 1, value=value).drop_nulls()
    if returns is not None:
        ends = pl.Series(periods.last_day(returns["period"].to_numpy()))
        returns = returns.with_columns(timestamp=ends)
    panel = rank_block(
        rows.drop("next_return", strict=False), PanelSpec.of(study), study.constructed
    )
    return panel.replace(returns=returns, executions=gaps, source=partial(_finite_column, frame))


def cross_sections(
    frame: Frame,
    date: str,
    features: Sequence[str],
    label: np.ndarray | None = None,
    entity: str | None = None,
    horizon: int = 1,
) -> Panel:
    """A panel without a calendar, for an estimator that is given a frame with any kind of dates.

    Its timestamps number the dates. A `label` with two values counts as two classes.
    """
    read = key_codes if label is None else date_codes
    period, _ = read(column(frame, date, "X"), f"Column '{date}'")
    values = {feature_column(name): float_column(frame, name, "X") for name in features}
    firms, within = np.arange(len(period)), list[np.ndarray]()
    if entity is not None:
        firms, _ = key_codes(column(frame, entity, "X"), f"Column '{entity}'")
    if label is not None:
        # One order for any order of the frame, since sums and samples of rows depend on it.
        within = [*values.values(), label] if entity is None else [firms]
    order = np.lexsort([*within, period])
    if ((np.diff(period[order]) == 0) & (np.diff(firms[order]) == 0)).any():
        raise InputError(f"X has more than one row for some '{entity}' and date. Keep one.")
    label = np.full(len(period), np.nan) if label is None else label
    keys = {"timestamp": period, "period": period, "symbol": firms, "label": label}
    rows = pl.DataFrame({name: each[order] for name, each in (keys | values).items()})
    spec = PanelSpec(horizon=horizon, has_firms=entity is not None)
    panel = rank_block(rows.with_columns(position=order), spec)
    two_class = len(np.unique(label[~np.isnan(label)])) <= 2
    return panel.replace(spec=replace(spec, variant="two_class")) if two_class else panel


def _liquidity_columns(frame: pl.DataFrame, study: Study) -> dict[str, str]:
    """Each liquidity role's column: the named one, or one with our signal's name and unit."""
    found, numeric = {}, numeric_column_names(frame)
    for role in liquidity.COLUMNS:
        named = getattr(study.liquidity, role)
        name = named or liquidity.SIGNALS.get(role, "")
        if named or name in numeric:
            if not (problem := unit_problem(role, name, numeric_column(frame, name))):
                found[role] = name
            elif named:
                raise InputError(problem)
    return found


def _finite_column(frame: pl.DataFrame, name: str) -> np.ndarray:
    values = float_column(frame, name)
    refuse_infinite(values, f"Column '{name}'")
    return values


def _study_of(
    frame: pl.DataFrame, holdout_start: datetime.date | str | None, sections: dict[str, Any]
) -> Study:
    """The study that the arguments describe. Without a start, nothing is sealed."""
    panel = sections["panel"] | {"path": "."}
    if panel["frequency"] is None:
        firms = None if panel["entity"] is None else key_column(frame, panel["entity"])
        panel["frequency"] = spacing(date_column(frame, panel["date"]), firms) or "monthly"
    implied = {
        "panel": panel,
        "holdout": {"start": holdout_start or datetime.date(YEARS[-1], 12, 31)},
        "folds": {"count": 1, "train": "expanding", "validation": 1},
    }
    try:
        study = Study.model_validate(sections | implied)
    except ValidationError as error:
        raise refusal("Bad arguments for the panel", error) from error
    # Messages about the data begin with its path.
    named = study.panel.model_copy(update={"path": Path("frame")})
    return study.model_copy(update={"panel": named})


def _features(
    frame: pl.DataFrame, given: str | Iterable[str] | None, taken: Collection[str | None]
) -> list[str]:
    """The features, sorted. A glob matches numeric columns that are not `taken`, and no leak."""
    free = [name for name in numeric_column_names(frame) if name not in taken]
    if (isinstance(given, tuple) and not given) or (given is None and not free):
        return []
    entries, chosen = feature_list("*" if given is None else given), []
    for entry in entries:
        if entry in frame.columns or not set(str(entry)) & set("*?["):
            chosen.append(entry)
            continue
        found = matching([entry], free, "features")
        if future := [name for name in named_like_the_future(found) if name not in entries]:
            raise InputError(
                f"'{entry}' matches {', '.join(future)}, named like a future return, which would "
                "leak. List the `features`, by narrower globs or by name."
            )
        chosen += found
    return sorted(set(chosen))


def _rows(frame: pl.DataFrame, numbers: Mapping[str, str], study: Study) -> pl.DataFrame:
    """The development rows, with `numbers` under their stored names. Columns are copied only if
    rows must be moved."""
    values = pl.DataFrame({stored: numeric_column(frame, name) for stored, name in numbers.items()})
    values = values.with_columns(pl.col("label").cast(pl.Float64))
    if study.panel.group is not None:
        sectors = column(frame, study.panel.group)
        sectors = sectors.fill_nan(None) if sectors.dtype.is_float() else sectors
        values = values.with_columns(group=sectors.cast(pl.String))

    keys = _sorted_keys(frame, study)
    order = keys["position"]
    in_place = order.is_sorted() and order[-1] - order[0] + 1 == len(order)
    values = values.slice(order[0], len(order)) if in_place else values[order]
    for stored, name in numbers.items():
        refuse_infinite(values[stored], f"Column '{name}'")
    times = ("period", "decision_time", "known_time")
    return keys.select("timestamp", "symbol", *times, "position").hstack(values)


def _labels_from_later_rows(
    frame: pl.DataFrame, rows: pl.DataFrame, periods: Periods, study: Study
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | None]:
    """The rows with their labels, and the single-period returns and gaps that those reach."""
    settings, label = study.panel, study.label
    assert settings.entity is not None
    given = pl.DataFrame(
        {
            "timestamp": period_end(date_column(frame, settings.date), settings.frequency),
            "symbol": key_column(frame, settings.entity).cast(pl.String),
            "value": numeric_column(frame, label.column).cast(pl.Float64).fill_nan(None),
        }
    )
    if label.timing == "price" and (given["value"] <= 0).any():
        raise InputError(f"'{label.column}' has prices of zero or less. Make them missing.")
    labels = Labels(rows.select("timestamp", "symbol"), given, periods, label)
    built = pl.Series(labels.build(labels.firm, labels.period), nan_to_null=True)
    single = labels.single_period_returns()
    assert single is not None
    returns = pl.DataFrame(
        {"symbol": labels.firms.gather(labels.label_firm), "period": single[1], "value": single[0]}
    )
    last = rows["period"][-1] + label.horizon
    returns = returns.filter(pl.col("period") <= last, pl.col("value").is_not_nan())
    if (gaps := labels.gaps(periods)) is not None:
        gaps = gaps.filter(pl.col("period") < last, pl.col("resumed") <= last).drop("resumed")
    return rows.with_columns(label=built), returns.sort("period", "symbol"), gaps


def _sorted_keys(frame: pl.DataFrame, study: Study) -> pl.DataFrame:
    """The development rows' timestamp, symbol, period and place in the frame."""
    settings = study.panel
    stated = date_column(frame, settings.date)
    keys = pl.DataFrame({"stated": stated, "timestamp": period_end(stated, settings.frequency)})
    keys = keys.with_row_index("position")
    firms = keys["position"] if settings.entity is None else key_column(frame, settings.entity)
    calendar, seal = build_calendar(keys, Periods.of(settings.frequency, stated), study)
    periods = calendar.filter(part=DEVELOPMENT).drop("part")
    keys = keys.with_columns(symbol=firms.cast(pl.String))
    keys = keys.join(periods, on="timestamp", maintain_order="left")
    if keys.is_empty():
        raise InputError(f"No label is known before {seal}. Move holdout_start later.")
    if settings.sample_firms is not None:
        chosen = sample_firms(keys["symbol"], settings.sample_firms)
        keys = keys.filter(pl.col("symbol").is_in(chosen.implode()))
    within = "position" if settings.entity is None else "symbol"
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
