"""A stored model that needs nothing but raw features and the raw market series."""

import json
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.live.explaining import explained_scores
from panelgrove.models import load_fitted_model
from panelgrove.models.base import require_firms
from panelgrove.models.stored import MIN_FIRMS
from panelgrove.panel.building import add_constructed
from panelgrove.panel.frames import Frame, column, float_column, key_codes, like, to_polars
from panelgrove.panel.from_frame import cross_sections
from panelgrove.panel.ranking import Column, date_starts
from panelgrove.regimes import indicator_columns
from panelgrove.regimes.stored import WHOLE_SERIES, FittedRegime
from panelgrove.study import Study
from panelgrove.study.triage import ConstructedSettings

FORMAT = 1


def score_frame(
    definition: str,
    frame: Frame,
    market: "Frame | None" = None,
    *,
    date: str = "timestamp",
    entity: str = "symbol",
    study: Study | None = None,
    regime_model: str | None = None,
    contributions: bool = False,
) -> Any:
    """Score raw rows with a stored model, building its constructed features and its regime.

    Returns `date`, `entity`, score, rank, rule and reasons, in the order and the kind of `frame`.

    Args:
        definition: From the table `live_models`, or from `fitted_models`.
        frame: The raw features of all the firms of one or more dates. A date is taken as the day
            of the decision, so no later market day is read for it.
        market: The daily series from the start of training: timestamp, close, and any
            volatility_index, high, low and volume. Only a model that reads the market needs it.
        date: The frame's column of dates.
        entity: Its column of firms.
        study: For a definition from `fitted_models`, the study that says how its inputs are built.
        regime_model: For such a definition, that of the same fold in `regime_models`.
        contributions: Return feature and contribution instead, a row for each firm and input.
    """
    fitted, rows = load_fitted_model(definition), to_polars(frame)
    recipe = json.loads(definition).get("recipe") or _recipe_of_fold(study, regime_model)
    if recipe["format"] != FORMAT:
        raise InputError("This model was written by a later panelgrove. Upgrade to use it.")
    keys = pl.DataFrame([column(rows, date), column(rows, entity)])
    if keys.is_duplicated().any():
        raise InputError(f"The frame repeats a pair of '{date}' and '{entity}'. Keep one of each.")
    period, _ = key_codes(keys[date], f"'{date}'")
    order = np.argsort(period, kind="stable")
    rows, starts = rows[order], date_starts(period[order])

    built = _constructed(rows, starts, ConstructedSettings(**recipe["constructed"]), fitted.inputs)
    if recipe["regime"] is not None:
        regime = FittedRegime.from_dict(recipe["regime"])
        built |= _market_inputs(regime, market, rows[date], fitted.inputs)

    inputs = rows.with_columns(pl.Series(name, values) for name, values in built.items())
    panel = cross_sections(inputs, date, fitted.inputs)
    require_firms(panel, recipe["min_firms"])
    scores, parts = explained_scores(fitted, panel, keys[order])
    as_given = np.argsort(order)
    if contributions:
        each_input = np.arange(0, parts.height, len(order))[:, None]
        return like(parts[(each_input + as_given).ravel()], frame)
    return like(scores[as_given], frame)


def recipe_of(study: Study | None, regime: FittedRegime | None) -> dict[str, Any]:
    """How a model's inputs are built, which a live model's definition holds as `recipe`."""
    return {
        "format": FORMAT,
        "min_firms": max(MIN_FIRMS, study.triage.min_obs if study else 0),
        "constructed": study.constructed.model_dump(mode="json") if study else {},
        "regime": regime and regime.to_dict(),
    }


def _recipe_of_fold(study: Study | None, regime_model: str | None) -> dict[str, Any]:
    if regime_model is None:
        return recipe_of(study, None)
    if study is None:
        raise InputError("A regime model's inputs are set by its study. Give `study` as well.")
    return recipe_of(
        study, FittedRegime(regime_model, study.regimes, tuple(study.trees.indicators))
    )


def _constructed(
    rows: pl.DataFrame, starts: np.ndarray, every: ConstructedSettings, inputs: list[str]
) -> dict[str, Column]:
    """The constructed features that the model reads, and their members."""
    interactions = {name: pair for name, pair in every.interactions.items() if name in inputs}
    paired = {member for pair in interactions.values() for member in pair}
    composites = {n: signs for n, signs in every.composites.items() if n in {*inputs, *paired}}
    members = sorted(paired.union(*composites.values()) - composites.keys())
    columns: dict[str, Column] = {name: float_column(rows, name) for name in members}
    add_constructed(
        columns, starts, ConstructedSettings(composites=composites, interactions=interactions)
    )
    return columns


def _market_inputs(
    regime: FittedRegime, market: "Frame | None", dates: pl.Series, inputs: list[str]
) -> dict[str, Column]:
    read = [n for n in ("p_volatile", *indicator_columns(regime.indicators)) if n in inputs]
    if not read:
        return {}
    if market is None:
        raise InputError(f"This model reads {read[0]}. {WHOLE_SERIES}")
    days = dates.cast(pl.Date).to_frame("timestamp")
    states = regime.states(market, days.unique().with_columns(decision_time="timestamp"))
    for name in read:
        # The model would take a missing value for the usual one, and score without a word.
        if not states[name].count():
            raise InputError(f"The market series gives no {name} on these dates. {WHOLE_SERIES}")
    known = days.join(states, on="timestamp", how="left", maintain_order="left")
    return {name: float_column(known, name) for name in read}
