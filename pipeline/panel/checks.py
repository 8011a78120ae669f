"""Checks of a study's rows. Each gives None, or a message with the cause and the remedy.

Messages show keys and never values, since the rows at fault may be sealed.
"""

from collections.abc import Sequence
from datetime import date
from itertools import permutations
from math import isfinite
from pathlib import Path

import numpy as np
import polars as pl

from panelgrove.panel.calendar import DEVELOPMENT
from panelgrove.panel.fold import Fold
from panelgrove.panel.keys import FEATURE_PREFIX, counted, keys_of
from panelgrove.panel.labels import Labels
from panelgrove.panel.liquidity import unit_problem
from panelgrove.panel.periods import Periods, spacing
from panelgrove.panel.timeline import Timeline
from panelgrove.study import Study, liquidity
from panelgrove.study.market import MarketSettings

_SYMMETRIC = 1.1
"""Market values have a mean of 1.5 to 10 times their median; their logs and ranks, about 1."""


def in_order(first: pl.Series, second: pl.Series) -> bool:
    """Whether the pairs rise from each row to the next, with none missing or repeated."""
    rising = first.is_sorted() and not (first.has_nulls() or second.has_nulls())
    return rising and bool(((first[1:] != first[:-1]) | (second[1:] > second[:-1])).all())


def repeated_keys(frame: pl.DataFrame) -> pl.Series:
    """Which rows share their key with another."""
    keys = keys_of(frame)
    # Most files are in order of date and firm, or of firm and date, which settles it at once.
    if keys.width == 2 and any(in_order(*pair) for pair in permutations(keys)):
        return pl.repeat(False, len(keys), eager=True)
    if keys.hash_rows().n_unique() == len(keys):
        return pl.repeat(False, len(keys), eager=True)
    return keys.is_duplicated()


def unique_keys(frame: pl.DataFrame, path: Path | str) -> str | None:
    """Every row has a key of its own: a period and, in a panel, a firm."""
    keys = keys_of(frame)
    if any(column.has_nulls() for column in keys):
        keyless = keys.filter(pl.any_horizontal(pl.all().is_null()))
        return (
            f"{path}: the date or the firm is missing in {counted(keyless)}. Fill in the key, or "
            "remove such rows."
        )
    if (repeated := keys.filter(repeated_keys(keys)).unique()).is_empty():
        return None
    remedy = "Keep one row for each."
    if "symbol" in keys.columns:
        remedy += " Keys are joined on the period, so check panel.frequency too."
    return f"{path} repeats {counted(repeated, 'duplicate key')}. {remedy}"


def _labels(keys: pl.DataFrame, label: pl.DataFrame, study: Study) -> Labels:
    periods = Periods.of(study.panel.frequency, keys["timestamp"], label["timestamp"])
    return Labels(keys, label, periods, study.label)


def matched_keys(keys: pl.DataFrame, label: pl.DataFrame, study: Study) -> str | None:
    """A separate label file has the panel's keys, unless `label.unmatched` allows otherwise."""
    if study.label.path is None:
        return None
    keys, label = keys_of(keys).drop_nulls(), label.drop_nulls(["timestamp", "symbol"])
    if keys.is_empty() or keys.equals(keys_of(label)):
        return None
    labels = _labels(keys, label, study)
    panel_only = keys.filter(labels.panel_only())
    if len(panel_only) == len(keys):
        return (
            f"{study.label.path} matches none of the panel's keys. It has {counted(label)}, and "
            f"{study.panel.path} has {counted(keys)}. Check label.date and label.entity, and "
            "that both files use the same identifiers."
        )
    if study.label.unmatched == "allow":
        return None
    # The newest periods have no label yet, and a live panel always has some.
    awaited = keys["timestamp"].unique().top_k(study.label.horizon)
    awaited = awaited.filter(awaited > label["timestamp"].max())
    panel_only = panel_only.filter(~pl.col("timestamp").is_in(awaited.implode()))
    # An empty cell of a wide panel is no row, and its firm may well have a return.
    label_only = label.clear() if study.panel.layout == "wide" else labels.label_only()
    sides = [
        f"{path} has {counted(rows, 'unmatched key')} that {other} lacks."
        for rows, path, other in (
            (panel_only, study.panel.path, study.label.path),
            (label_only, study.label.path, study.panel.path),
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
        suspect = column.dtype.is_float() and not isfinite(column.sum())
        if suspect and (infinite := column.is_infinite()).any():
            name = column.name.removeprefix(FEATURE_PREFIX)
            what = "the label" if column.name == "value" else f"'{name}'"
            return (
                f"{path}: {what} is infinite in {counted(keys_of(frame).filter(infinite))}. Empty "
                "those cells, or declare them missing: `missing: [inf, -inf]` in the file's "
                "section of the study."
            )
    return None


def has_costs(block: pl.DataFrame, study: Study) -> bool:
    """Whether `plausible_costs` has a value to judge in this block."""
    named = [role for role in liquidity.COLUMNS if getattr(study.liquidity, role) is not None]
    return any(block[name].count() for name in (*named, "cost") if name in block.columns)


def plausible_costs(block: pl.DataFrame, study: Study) -> str | None:
    """No trade in this block of the panel is paid for, and its liquidity is in the right units."""
    per_dollar = study.liquidity.per_dollar or 1
    for role in liquidity.COLUMNS:
        name = getattr(study.liquidity, role)
        if name is not None and (problem := unit_problem(role, name, block[role], per_dollar)):
            return f"{study.panel.path}: liquidity.{role}: {problem}"
    if "cost" not in block.columns or not (negative := block["cost"] < 0).any():
        return None
    return (
        f"{study.panel.path}: the cost '{study.portfolio.cost_column}' is negative in "
        f"{counted(keys_of(block).filter(negative))}. portfolio.cost_column holds one-way costs in "
        "basis points. Correct those cells, or list a code for a missing cost in panel.missing."
    )


def usual_sizes(rows: pl.DataFrame, study: Study) -> tuple[float, float, float] | None:
    """What `plausible_sizes` judges, as medians over dates. None if there are too few sizes."""
    if "size" not in rows.columns or not study.panel.check_size:
        return None
    size = pl.col("size")
    rows = rows.select("timestamp", "size").drop_nulls()
    dates = rows.group_by("timestamp").agg(
        firms=pl.len(),
        negative=(size < 0).mean(),
        varies=size.max() > size.min(),
        skew=size.mean() / size.median(),
        # Ranks, with their ties, are whole or half numbers. Logs and percentiles stay small.
        small=(size.max() <= 100) | ((size % 0.5 == 0).all() & (size.max() <= 10 * pl.len())),
    )
    dates = dates.filter(pl.col("firms") >= 10, "varies")
    if dates["firms"].sum() < 200:
        return None
    return dates.select(pl.col("negative", "skew", "small").cast(float).median()).row(0)


def plausible_sizes(rows: pl.DataFrame, study: Study) -> str | None:
    """The sizes of these development rows are market values, which can weight a portfolio."""
    if (usual := usual_sizes(rows, study)) is None:
        return None
    negative, skew, small = usual
    if negative > 0.05:
        sign = f"is negative for {negative:.0%} of firms, like logs or standard scores"
    elif skew < _SYMMETRIC and small:
        sign = f"is small and has a mean of {skew:.2f} times its median, like logs or ranks"
    else:
        return None
    return (
        f"{study.panel.path}: the size '{study.panel.size}' {sign}. panel.size weights portfolios, "
        "so give the market value itself (the exponential of a log), or remove panel.size and keep "
        "the column as a feature. If these are market values, set panel.check_size: false, or "
        "list the column in panel.signed if a minus sign is only a flag."
    )


def gross_returns(label: pl.DataFrame, study: Study) -> str | None:
    """Returns lie about 0, and not about 1 with none below 0."""
    settings, value = study.label, label["value"]
    if settings.timing == "price" or (value < 0).any() or value.n_unique() < 20:
        return None
    if not pl.select(pl.lit(value).median().is_between(0.8, 1.5)).item():
        return None
    return (
        f"{settings.path or study.panel.path}: the label '{settings.column}' is never negative and "
        "is usually near 1, so it holds gross returns (1.012 for +1.2%). Set label.gross: true."
    )


def daily_levels(days: pl.DataFrame, market: MarketSettings) -> str | None:
    """The market's days, in order, are trading days, and their closes are an index level."""
    close, where = pl.col("close"), f"{market.path}: '{market.close}'"
    if len(unusable := days.filter(close <= 0)):
        return (
            f"{where} is zero or negative, first on {unusable['timestamp'][0]}. market.close is an "
            "index level, not a return, unless you set market.returns: true. List a code for a "
            "missing level in market.missing."
        )
    about_one = (close.median() - 1).abs() < 0.01
    if len(days) >= 100 and days.select(about_one & (pl.corr(close, close.shift()) < 0.5)).item():
        return (
            f"{where} holds gross returns (1.012 for +1.2%), not an index level. Subtract 1, and "
            "set market.returns: true."
        )
    # Ten long steps in a row are no holiday, even if the rest of the series is daily.
    step = pl.col("timestamp").diff().dt.total_days()
    if len(sparse := days.filter(step.rolling_min(10) > 3)):
        return (
            f"{where} is not daily: it is {spacing(sparse['timestamp']) or 'sparser'} at "
            f"{sparse['timestamp'][0]}. Volatility and momentum are measured in trading days, so "
            "give a close for each, or remove the market section."
        )
    return None


def enough_firms(keys: pl.DataFrame, study: Study) -> str | None:
    """Some date has the firms that an IC needs."""
    most = keys["timestamp"].unique_counts().to_numpy().max()
    most = min(most, study.panel.sample_firms or most)
    if most >= study.triage.min_obs:
        return None
    return (
        f"No date has the {study.triage.min_obs} firms that triage.min_obs asks for (the most is "
        f"{most}), so nothing can be measured. Lower triage.min_obs, or add firms."
    )


def has_single_returns(study: Study) -> bool:
    """Whether the label's column gives the single-period returns that the bounds apply to."""
    label = study.label
    return label.timing == "price" or label.horizon == 1 or label.from_later_rows


def plausible_returns(label: pl.DataFrame, study: Study) -> str | None:
    """Prices are positive, and single-period returns lie within the study's bounds."""
    settings, path = study.label, study.label.path or study.panel.path
    label = label.drop_nulls()
    if label.is_empty():
        return f"{path}: the label '{settings.column}' has no values. Check label.column."
    if problem := gross_returns(label, study):
        return problem
    if settings.timing == "price":
        if len(unusable := label.filter(pl.col("value") <= 0)):
            return (
                f"{path}: the price is zero or negative in {counted(unusable)}. Give adjusted "
                "prices, or list a missing code in label.missing. If the column holds returns, "
                "change label.timing."
            )
        single = _labels(label, label, study).single_period_returns()
        returns = np.zeros(0) if single is None else single[0]
        remedy = "Check that the prices are adjusted for splits."
    elif has_single_returns(study):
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
        f"{counted(label.filter(outside))}. {remedy} If such returns are real, widen "
        "label.min_return or label.max_return."
    )


def labelled_holdout(timeline: Timeline, study: Study) -> str | None:
    """Something is sealed. Otherwise every label would be development data."""
    if timeline.accounting.filter(reason="holdout_labelled")["rows"].item():
        return None
    holdout, horizon = study.holdout, study.label.horizon
    if holdout.last is not None:
        remedy = f"Raise holdout.last, which is {holdout.last}"
    else:
        remedy = f"Move holdout.start earlier{', or holdout.end later' * (holdout.end is not None)}"
    if study.panel.sample_firms is not None:
        remedy += ", or raise panel.sample_firms"
    return (
        f"The holdout from {timeline.seal} has no labelled row, so it would seal nothing. "
        f"{study.panel.path} ends on {timeline.calendar['timestamp'][-1]}, and a holdout row needs "
        f"a label whose {horizon} period{'s lie' if horizon > 1 else ' lies'} wholly inside the "
        f"holdout. {remedy}."
    )


def inside_seal(rows: pl.DataFrame, seal: date) -> str | None:
    """Each of these development rows is dated, and has its label known, before the seal."""
    sealed = (pl.col("known_time") >= seal) | (pl.col("timestamp") >= seal)
    crossing = rows.select("timestamp", "symbol", "known_time").filter(sealed.fill_null(True))
    if crossing.is_empty():
        return None
    return (
        f"The development panel has {counted(crossing, 'sealed row')} whose label is not known "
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
        if "execution_time" in calendar.columns:
            known = calendar.filter(timestamp=fold.train_end)["known_time"].item()
            if known > calendar.filter(timestamp=fold.val_start)["decision_time"].item():
                return (
                    f"Fold {fold.fold} trains on a label that is known on {known}, after its first "
                    "validation decision. Rebuild folds."
                )
    return None
