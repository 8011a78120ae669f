"""Checks of a study's rows. Each gives None, or a message with the cause and the remedy.

Messages show keys and never values, since the rows at fault may be sealed.
"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from panelgrove.panel.calendar import DEVELOPMENT
from panelgrove.panel.columns import FEATURE_PREFIX
from panelgrove.panel.fold import Fold
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.labels import Labels
from panelgrove.panel.periods import Periods
from panelgrove.study import Study

_EXAMPLES = 3


def _keys(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(name for name in ("timestamp", "symbol") if name in frame.columns)


def _counted(rows: pl.DataFrame, noun: str = "row") -> str:
    """Such as "2 rows (2020-01-31 A; 2020-01-31 B)", with the earliest keys as examples."""
    keys = _keys(rows)
    earliest = keys.unique().sort(keys.columns, nulls_last=True).head(_EXAMPLES).rows()
    shown = "; ".join(" ".join(str(part or "<empty>") for part in key) for key in earliest)
    more = "; ..." if len(rows) > _EXAMPLES else ""
    return f"{len(rows):,} {noun}{'' if len(rows) == 1 else 's'} ({shown}{more})"


def unique_keys(frame: pl.DataFrame, path: Path | str) -> str | None:
    """Every row has a key of its own: a period and, in a panel, a firm."""
    keys = _keys(frame)
    if any(column.has_nulls() for column in keys):
        keyless = keys.filter(pl.any_horizontal(pl.all().is_null()))
        return (
            f"{path}: the date or the firm is missing in {_counted(keyless)}. Fill in the key, or "
            "remove such rows."
        )
    key = keys["timestamp"].to_physical().cast(pl.Int64)
    if "symbol" in keys.columns:
        key = key * 2**32 + pl.Series(firm_codes(keys["symbol"])[1][0])
    if not (key.sort().diff() == 0).any():
        return None
    repeated = keys.filter(key.is_duplicated()).unique()
    remedy = "Keep one row for each."
    if "symbol" in keys.columns:
        remedy += " Keys are joined on the period, so check panel.frequency too."
    return f"{path} repeats {_counted(repeated, 'duplicate key')}. {remedy}"


def _labels(keys: pl.DataFrame, label: pl.DataFrame, study: Study) -> Labels:
    periods = Periods.of(study.panel.frequency, keys["timestamp"], label["timestamp"])
    return Labels(keys, label, periods, study.label)


def matched_keys(keys: pl.DataFrame, label: pl.DataFrame, study: Study) -> str | None:
    """A separate label file has the panel's keys, unless `label.unmatched` allows otherwise."""
    if study.label.path is None:
        return None
    keys, label = _keys(keys).drop_nulls(), label.drop_nulls(["timestamp", "symbol"])
    if keys.is_empty() or keys.equals(_keys(label)):
        return None
    labels = _labels(keys, label, study)
    panel_only = keys.filter(labels.panel_only())
    if len(panel_only) == len(keys):
        return (
            f"{study.label.path} matches none of the panel's keys. It has {_counted(label)}, and "
            f"{study.panel.path} has {_counted(keys)}. Check label.date and label.entity, and "
            "that both files use the same identifiers."
        )
    if study.label.unmatched == "allow":
        return None
    sides = [
        f"{path} has {_counted(rows, 'unmatched key')} that {other} lacks."
        for rows, path, other in (
            (panel_only, study.panel.path, study.label.path),
            (labels.label_only(), study.label.path, study.panel.path),
        )
        if len(rows)
    ]
    remedy = (
        "Fix the keys, or set label.unmatched: allow to drop label-only keys and keep panel rows "
        "without a label."
    )
    return " ".join([*sides, remedy]) if sides else None


def finite_values(frame: pl.DataFrame, path: Path | str) -> str | None:
    """No value is infinite, in a block of the panel, the label or the market series."""
    for column in frame:
        if column.dtype.is_float() and (infinite := column.is_infinite()).any():
            name = column.name.removeprefix(FEATURE_PREFIX)
            what = "the label" if column.name == "value" else f"'{name}'"
            return (
                f"{path}: {what} is infinite in {_counted(_keys(frame).filter(infinite))}. Empty "
                "those cells, or declare them missing: `missing: [inf, -inf]` in the file's "
                "section of the study."
            )
    return None


def plausible_costs(block: pl.DataFrame, study: Study) -> str | None:
    """No trade in this block of the panel is paid for."""
    if "cost" not in block.columns or not (negative := block["cost"] < 0).any():
        return None
    return (
        f"{study.panel.path}: the cost '{study.portfolio.cost_column}' is negative in "
        f"{_counted(_keys(block).filter(negative))}. portfolio.cost_column holds one-way costs in "
        "basis points. Correct those cells, or list a code for a missing cost in panel.missing."
    )


def plausible_returns(label: pl.DataFrame, study: Study) -> str | None:
    """Prices are positive, and single-period returns lie within the study's bounds."""
    settings, path = study.label, study.label.path or study.panel.path
    label = label.drop_nulls()
    if label.is_empty():
        return f"{path}: the label '{settings.column}' has no values. Check label.column."
    if settings.timing == "price":
        if len(unusable := label.filter(pl.col("value") <= 0)):
            return (
                f"{path}: the price is zero or negative in {_counted(unusable)}. Give adjusted "
                "prices, or list a missing code in label.missing. If the column holds returns, "
                "change label.timing."
            )
        single = _labels(label, label, study).single_period_returns()
        returns = np.zeros(0) if single is None else single[0]
        remedy = "Check that the prices are adjusted for splits."
    elif settings.horizon == 1 or settings.from_later_rows:
        returns = label["value"].to_numpy()
        remedy = "List a code for a missing return in label.missing; for prices, use timing: price."
        if not settings.percent:
            remedy = f"If returns are in percent, set label.percent: true. {remedy}"
    else:
        return None
    outside = (returns < settings.min_return) | (returns > settings.max_return)
    if not outside.any():
        return None
    return (
        f"{path}: the return is below {settings.min_return:g} or above {settings.max_return:g} in "
        f"{_counted(label.filter(outside))}. {remedy} If such returns are real, widen "
        "label.min_return or label.max_return."
    )


def inside_seal(rows: pl.DataFrame, seal: date) -> str | None:
    """Each of these development rows is dated, and has its label known, before the seal."""
    sealed = (pl.col("known_time") >= seal) | (pl.col("timestamp") >= seal)
    crossing = rows.select("timestamp", "symbol", "known_time").filter(sealed.fill_null(True))
    if crossing.is_empty():
        return None
    return (
        f"The development panel has {_counted(crossing, 'sealed row')} whose label is not known "
        f"before the holdout starts on {seal}. Such rows must be left out; rebuild labeled_panel."
    )


def fold_gap(folds: Sequence[Fold], calendar: pl.DataFrame, study: Study) -> str | None:
    """Each fold trains on development rows that end `gap` periods before its validation window."""
    period = dict(calendar.select("timestamp", "period").iter_rows())
    part = dict(calendar.select("timestamp", "part").iter_rows())
    needed = max(study.gap, study.label.horizon - 1)
    for fold in folds:
        if part.get(fold.train_end) != DEVELOPMENT or fold.val_start not in period:
            return (
                f"Fold {fold.fold} trains up to {fold.train_end} and validates from "
                f"{fold.val_start}, which leaves the development periods. Rebuild folds."
            )
        gap = period[fold.val_start] - period[fold.train_end] - 1
        if gap < needed:
            return (
                f"Fold {fold.fold} has a gap of {gap} periods between training (to "
                f"{fold.train_end}) and validation (from {fold.val_start}), and needs {needed} to "
                "keep their labels apart. Rebuild folds."
            )
    return None
