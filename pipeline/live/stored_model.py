"""A stored model that needs nothing but raw features and the raw market series."""

import json
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame, column, float_column, key_codes, like, to_polars
from panelgrove.live.explaining import explained_scores
from panelgrove.live.regime import WHOLE_SERIES, FittedRegime
from panelgrove.models import FittedModel, load_fitted_model
from panelgrove.models.fitted_model import MIN_FIRMS, require_firms
from panelgrove.panel.building import constructed_ranks
from panelgrove.panel.ranking import Column, date_starts
from panelgrove.regimes import indicator_columns
from panelgrove.study import Study
from panelgrove.study.triage import ConstructedSettings
from panelgrove.trees.preprocessing.cross_sections import CrossSections, model_inputs

FORMAT = 1


def definition_of(fitted: FittedModel, regime: FittedRegime | None, study: Study) -> str | None:
    """The model's own definition, and under `recipe` how its inputs are built."""
    definition = fitted.to_json()
    return definition and json.dumps(json.loads(definition) | {"recipe": _recipe(study, regime)})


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
    require_firms(starts, recipe["min_firms"])

    built = _constructed(rows, starts, ConstructedSettings(**recipe["constructed"]), fitted.inputs)
    if recipe["regime"] is not None:
        regime = FittedRegime.from_dict(recipe["regime"])
        built |= _market_inputs(regime, market, rows[date], fitted.inputs)

    def values(name: str) -> np.ndarray:
        return np.asarray(built[name]) if name in built else float_column(rows, name)

    inputs, as_given = model_inputs(CrossSections(values, starts), fitted.fills), np.argsort(order)
    tables = explained_scores(fitted, cache(lambda name: inputs(name)[as_given]), keys)
    return like(tables[1] if contributions else tables[0], frame)


def _recipe(study: Study | None, regime: FittedRegime | None) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "min_firms": max(MIN_FIRMS, study.triage.min_obs if study else 0),
        "constructed": study.constructed.model_dump(mode="json") if study else {},
        "regime": regime and regime.to_dict(),
    }


def _recipe_of_fold(study: Study | None, regime_model: str | None) -> dict[str, Any]:
    if regime_model is None:
        return _recipe(study, None)
    if study is None:
        raise InputError("A regime model's inputs are set by its study. Give `study` as well.")
    return _recipe(study, FittedRegime(regime_model, study.regimes, tuple(study.trees.indicators)))


def _constructed(
    rows: pl.DataFrame, starts: np.ndarray, every: ConstructedSettings, inputs: list[str]
) -> dict[str, Column]:
    """The constructed features that the model reads, and their members."""
    interactions = {name: pair for name, pair in every.interactions.items() if name in inputs}
    paired = {member for pair in interactions.values() for member in pair}
    composites = {n: signs for n, signs in every.composites.items() if n in {*inputs, *paired}}
    members = sorted(paired.union(*composites.values()) - composites.keys())
    columns: dict[str, Column] = {name: float_column(rows, name) for name in members}
    constructed_ranks(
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
