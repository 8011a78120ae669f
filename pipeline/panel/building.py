"""From sorted rows of raw values to a panel: the target, constructed features and ranks."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.numerics.arithmetic import mean_over_first_axis
from panelgrove.panel.keys import FEATURE_PREFIX, feature_column, feature_names
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import Column, count_values, date_levels, date_starts, rank_dates
from panelgrove.panel.spec import PanelSpec
from panelgrove.study.triage import ConstructedSettings


def rank_block(
    block: pl.DataFrame, spec: PanelSpec, constructed: ConstructedSettings | None = None
) -> Panel:
    """Add the target and the constructed features to whole dates, and rank the features.

    Args:
        block: Rows as a study stores them, sorted by period and firm.
        spec: What the rows mean.
        constructed: A study's section of that name.
    """
    starts = date_starts(block["period"].to_numpy())
    columns: dict[str, Column] = {
        name: block[feature_column(name)] for name in feature_names(block.columns)
    }
    if constructed is not None:
        _check_constructed(constructed, columns)
        add_constructed(columns, starts, constructed)
    features = tuple(sorted(columns))
    values = [columns[name] for name in features]
    rows = block.select(name for name in block.columns if not name.startswith(FEATURE_PREFIX))
    rows = rows.with_columns(pl.col("label").fill_nan(None)).with_columns(target=target_of(spec))
    ranks, levels = rank_dates(values, starts), date_levels(values, starts)
    built = () if constructed is None else tuple(constructed.names)
    return Panel.assemble(
        rows=rows, features=features, ranks=ranks, levels=levels, spec=spec, constructed=built
    )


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


def target_of(spec: PanelSpec) -> pl.Expr:
    """The label's variant, which ICs and models use."""
    value = pl.col("label")
    if spec.variant == "winsorized":
        tails = (spec.winsorize, 1 - spec.winsorize)
        return value.clip(*(value.quantile(q, "linear").over("period") for q in tails))
    if spec.variant == "two_class":
        return (value > value.median().over("period")).cast(pl.Float64)
    return value


def add_constructed(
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
