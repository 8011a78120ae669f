"""Preparing a block of whole dates: its target, its constructed features and its ranks."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.evaluation.ranks import count_values
from panelgrove.numerics.arithmetic import mean_over_first_axis
from panelgrove.panel.columns import FEATURE_PREFIX, feature_column, feature_names
from panelgrove.panel.ranking import Column, RankedPanel, date_levels, date_starts, rank_dates
from panelgrove.study import Study
from panelgrove.study.label import LabelSettings
from panelgrove.study.triage import ConstructedSettings


def rank_block(
    block: pl.DataFrame,
    study: Study,
    known: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
) -> RankedPanel:
    """Add the target and the constructed features to sorted whole dates, and rank them all.

    Args:
        block: Rows as a study stores them, sorted by period and firm.
        study: The study whose `label` and `constructed` sections apply.
        known: The ranks and levels of features that were ranked on these same rows before.
    """
    starts = date_starts(block["period"].to_numpy())
    columns: dict[str, Column] = {
        name: block[feature_column(name)] for name in feature_names(block.columns)
    }
    _check_constructed(study.constructed, columns)
    constructed_ranks(columns, starts, study.constructed)
    features = tuple(sorted(columns))
    new = [name for name in features if name not in (known or ())]
    values = [columns[name] for name in new]
    ranks, levels = rank_dates(values, starts), date_levels(values, starts)
    if known:
        every = {**known, **dict(zip(new, zip(ranks, levels, strict=True), strict=True))}
        ranks, levels = (np.stack([every[name][kind] for name in features]) for kind in (0, 1))
    rows = block.select(name for name in block.columns if not name.startswith(FEATURE_PREFIX))
    rows = rows.with_columns(pl.col("label").fill_nan(None))
    rows = rows.with_columns(target=_target(study.label))
    return RankedPanel(rows, features, ranks, levels)


def _check_constructed(constructed: ConstructedSettings, features: Iterable[str]) -> None:
    """Refuse a constructed feature that takes a feature's name or has an unknown member."""
    known = sorted(features)
    for name, members in (*constructed.composites.items(), *constructed.interactions.items()):
        allowed = known if name in constructed.composites else [*known, *constructed.composites]
        if name in known:
            raise InputError(f"The constructed feature '{name}' has a feature's name. Rename it.")
        for member in members:
            if member not in allowed:
                hint = suggestion(member, allowed, "Name one of the features.")
                raise InputError(
                    f"The constructed feature '{name}' uses '{member}', "
                    f"which is not a feature of the panel. {hint}"
                )


def _target(label: LabelSettings) -> pl.Expr:
    value = pl.col("label")
    if label.variant == "winsorized":
        tails = (label.winsorize, 1 - label.winsorize)
        return value.clip(*(value.quantile(q, "linear").over("period") for q in tails))
    if label.variant == "two_class":
        return (value > value.median().over("period")).cast(pl.Float64)
    return value


def constructed_ranks(
    columns: dict[str, Column], starts: np.ndarray, built: ConstructedSettings
) -> None:
    """Add the constructed features to `columns`, rounded so that true ties stay ties."""

    def centred(names: Iterable[str]) -> np.ndarray:
        ranks = rank_dates([columns[name] for name in names], starts)
        counts = np.repeat(count_values(ranks, starts).T, np.diff(starts), axis=1)
        return (ranks - (counts + 1) / 2) / counts

    for name, signs in built.composites.items():
        members = sorted(signs)
        signed = centred(members) * np.array([[signs[member]] for member in members])
        columns[name] = mean_over_first_axis(signed).round(12)
    for name, pair in built.interactions.items():
        columns[name] = centred(pair).prod(axis=0).round(12)
