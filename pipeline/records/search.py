"""The tables of a search: its trials' returns and features, each tested in the light of all."""

import json
import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from panelgrove.numerics.inference import false_discovery, holm
from panelgrove.numerics.search import DRAWS, block_size, confidence_set, step_down
from panelgrove.records.trials import Series, Trial

MOST_PERIODS = 600
"""Longer series are summed over longer periods, which costs no power and saves much time."""
_PERIODS = {
    "daily": ("1d", 1),
    "weekly": ("1w", 7),
    "monthly": ("1mo", 30),
    "quarterly": ("1q", 91),
    "annual": ("1y", 365),
}
_TRIALS = {
    "trial": pl.Int64,
    **dict.fromkeys(("settings", "model", "source", "basis"), pl.String),
    **dict.fromkeys(("ic_mean", "annual_return", "sharpe", "sharpe_net"), pl.Float64),
    **dict.fromkeys(("p_value", "p_search", "p_best"), pl.Float64),
    "current": pl.Boolean,
}
_FEATURES = {
    **dict.fromkeys(("test", "feature"), pl.String),
    "trial": pl.Int64,
    **dict.fromkeys(("p_value", "p_search", "level"), pl.Float64),
    "current": pl.Boolean,
}

Tried = Sequence[tuple[Trial, Series]]


def search_tables(trials: Sequence[Trial], current: Trial | None) -> dict[str, pl.DataFrame]:
    """The tables `trials` and `trial_features`.

    Args:
        trials: Those on the same data, the oldest first.
        current: The one that the study file describes now, if it has been run.
    """
    name = current and current.name
    keys = dict.fromkeys(key for trial in trials for key in trial.settings)
    varied = [key for key in keys if len({t.settings.get(key, "null") for t in trials}) > 1]
    rows, tried = [], []
    for number, trial in enumerate(trials, 1):
        settings = {key: json.loads(trial.settings[key]) for key in varied if key in trial.settings}
        about = {"trial": number, "settings": json.dumps(settings, ensure_ascii=False)}
        for series in trial.models or [Series(model="")]:
            figures = series.model_dump(include=set(_TRIALS)) if trial.models else {}
            rows.append(about | figures | {"current": trial.name == name})
            tried.append((trial, series))
    p_search, p_best = search_tests(tried)
    table = pl.DataFrame(rows, _TRIALS).with_columns(p_search=p_search, p_best=p_best)
    return {"trials": table.fill_nan(None), "trial_features": _features(trials, current)}


def search_tests(tried: Tried) -> tuple[np.ndarray, np.ndarray]:
    """Each series' `p_search` and `p_best`, or NaN."""
    own, within = (
        np.array([getattr(series, key) for _, series in tried], dtype=float)
        for key in ("p_value", "p_holm")
    )
    tested = np.flatnonzero(~np.isnan(own)).tolist()
    p_search, p_best = within.copy(), np.full(len(tried), np.nan)
    if len({tried[at][0].name for at in tested}) > 1:
        returns, overlap = by_calendar([tried[at] for at in tested])
        adjusted = holm(own[tested])
        if block := block_size(len(returns), overlap):
            # Outside its own dates a trial holds nothing.
            drawn = step_down(np.nan_to_num(returns), block)
            # The draws cannot show a p-value below their resolution, and Holm's bound can.
            adjusted = np.where(drawn > 2 / DRAWS, drawn, np.minimum(drawn, adjusted))
        p_search[tested] = np.maximum(adjusted, within[tested])
        common = returns[~np.isnan(returns).any(axis=1)]
        if block := block_size(len(common), overlap):
            p_best[tested] = confidence_set(common, block)
    p_search[[at for at in tested if (tried[at][1].annual_return or 0) <= 0]] = 1
    return p_search, p_best


def by_calendar(tried: Tried) -> tuple[np.ndarray, int]:
    """The returns summed by calendar period, a column each, and the periods that one may span.

    The period is the longest that any trial has. A return counts where the middle of its span
    lies, so neither a delay nor a horizon shifts one trial against another.
    """
    lengths = [_PERIODS[trial.run.frequency or "monthly"][1] for trial, _ in tried]
    frames = []
    for column, ((trial, series), days) in enumerate(zip(tried, lengths, strict=True)):
        back = pl.duration(days=days * ((trial.span - 1) // 2) + days // 2)
        rows = pl.DataFrame({"day": series.earned, "value": series.returns})
        frames.append(rows.with_columns(pl.col("day") - back, column=column))
    rows = pl.concat(frames)
    for every, days in _PERIODS.values():
        periods = rows["day"].dt.truncate(every).rank("dense").to_numpy() - 1
        if days >= max(lengths) and periods.max() < MOST_PERIODS:
            break
    place = periods, rows["column"].to_numpy()
    sums = np.full((periods.max() + 1, len(tried)), np.nan)
    sums[place] = 0
    np.add.at(sums, place, rows["value"].to_numpy())
    longest = max(trial.span * own for (trial, _), own in zip(tried, lengths, strict=True))
    return sums, math.ceil(longest / days)


def _features(trials: Sequence[Trial], current: Trial | None) -> pl.DataFrame:
    """The table `trial_features`. A feature counts again whenever its p-value changes."""
    settings = (current or trials[-1]).settings
    method, level = (json.loads(settings[f"triage.fdr_{key}"]) for key in ("method", "alpha"))
    rows = []
    for test, field in (("ic", "features"), ("candidate", "candidates")):
        first: dict[tuple[str, float], int] = {}
        for number, trial in enumerate(trials, 1):
            for key in _tests(getattr(trial, field)):
                first.setdefault(key, number)
        now = _tests(getattr(current, field, {}))
        adjusted = false_discovery([p for _, p in first], method)
        for (key, number), p_search in zip(first.items(), adjusted, strict=True):
            rows.append((test, key[0], number, key[1], p_search, level, key in now))
    return pl.DataFrame(rows, _FEATURES, orient="row")


def _tests(p_values: dict[str, float | None]) -> dict[tuple[str, float], None]:
    return {(name, float(f"{p:.6g}")): None for name, p in p_values.items() if p is not None}
