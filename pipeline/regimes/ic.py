"""Whether a feature's IC differs between the calmest and the most volatile state."""

from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation import false_discovery
from panelgrove.numerics.inference import cosine_variance, two_sided
from panelgrove.panel.frames import Frame, like, time_series, to_polars
from panelgrove.regimes.features import checked_settings
from panelgrove.study.regimes import RegimeSettings

_MOST_TERMS = 12
_PERIODS_PER_TERM = 5
"""Faster cosines than these would miss the persistence of a short series."""
_MIN_HORIZONS = 4
"""On a shorter series the episodes share too many returns, and the test errs 7% or more."""


def ic_by_regime(
    ic_timeseries: Frame,
    states: Frame,
    settings: RegimeSettings | None = None,
    *,
    horizon: int = 1,
    ledger: "Frame | None" = None,
    **changes: Any,
) -> Frame:
    """Each feature's IC in each state, with a test of volatile against calm.

    Args:
        ic_timeseries: feature, timestamp and ic, as from `rank_ic`.
        states: timestamp, and the state known at that period's decision time. Only its periods
            count.
        settings: A study's `regimes` section. Without one, the defaults apply.
        horizon: The label's. Overlapping labels make neighbouring ICs alike, so beyond 1 the test
            compares the means of episodes: unbroken runs of one state.
        ledger: A ledger from `triage`. With it, only scored features that were not stopped count.
        changes: Any key of that section, which overrides it.

    Example:
        >>> from panelgrove.evaluation import rank_ic
        >>> ic = rank_ic(sample.panel, features="quality", label="next_return", date="timestamp")
        >>> daily = sample.states.select("timestamp", state=pl.col("volatile").cast(int))
        >>> states = as_of(daily, ic.select("timestamp", decision_time="timestamp"))
        >>> ic_by_regime(ic, states).select(pl.col("ic_volatile") > pl.col("ic_calm")).item()
        True
    """
    chosen = checked_settings(changes, settings)
    if horizon < 1:
        raise InputError(f"The horizon counts periods, so it is at least 1, not {horizon}.")
    series = time_series(ic_timeseries, "`ic_timeseries`", ["ic"], per=["feature"])
    if ledger is not None:
        kept = to_polars(ledger).drop_nulls("ic_mean").filter(pl.col("decision") != "STOP")
        series = series.filter(pl.col("feature").cast(pl.String).is_in(kept["feature"].to_list()))
    scored = (
        series.select("timestamp", pl.col("feature").cast(pl.String), pl.col("ic").cast(pl.Float64))
        .join(_episodes(states, chosen.n_states), on="timestamp", how="left", maintain_order="left")
        .fill_nan(None)
    )
    rows = [
        {"feature": name, **_compare(periods, horizon, chosen)}
        for (name,), periods in sorted(scored.partition_by("feature", as_dict=True).items())
    ]
    table = pl.DataFrame(rows, _schema(chosen.n_states))
    adjusted = false_discovery(table["p_value"].to_numpy(), method=chosen.fdr_method)
    table = table.with_columns(fdr_p=pl.Series(adjusted, dtype=pl.Float64).fill_nan(None))
    differs = (pl.col("fdr_p") <= chosen.fdr_alpha).fill_null(False)
    return like(table.with_columns(fdr_sig=differs), ic_timeseries)


def _episodes(states: Frame, n_states: int) -> pl.DataFrame:
    periods = time_series(states, "`states`", ["state"])
    state = periods["state"].cast(pl.Float64, strict=False).fill_nan(None)
    allowed = state.is_in(np.arange(float(n_states)).tolist())
    if periods.schema["state"] == pl.String or not allowed.all():
        raise InputError(
            f"States must be whole numbers from 0 (the calmest) to {n_states - 1}. "
            "Renumber them, or set n_states."
        )
    return periods.select("timestamp", state=state, episode=state.rle_id())


def _state_names(n_states: int) -> list[str]:
    return ["calm", *(f"state_{state}" for state in range(1, n_states - 1)), "volatile"]


def _schema(n_states: int) -> dict[str, Any]:
    measures = {"ic": pl.Float64, "periods": pl.Int64, "episodes": pl.Int64}
    names = _state_names(n_states)
    return {
        "feature": pl.String,
        **{f"{measure}_{name}": kind for measure, kind in measures.items() for name in names},
        **dict.fromkeys(["difference", "welch_t", "t", "p_value", "fdr_p"], pl.Float64),
        "fdr_sig": pl.Boolean,
        "tested_on": pl.String,
        "note": pl.String,
    }


def _compare(periods: pl.DataFrame, horizon: int, settings: RegimeSettings) -> dict[str, Any]:
    values = np.array([periods[column].to_numpy() for column in ("ic", "state", "episode")])
    ic, state, episode = values[:, ~np.isnan(values).any(axis=0)]
    row: dict[str, Any] = {"tested_on": "periods" if horizon == 1 else "episodes"}
    samples = {}
    for number, name in enumerate(_state_names(settings.n_states)):
        inside = ic[state == number]
        _, run, lengths = np.unique(
            episode[state == number], return_inverse=True, return_counts=True
        )
        row[f"ic_{name}"] = inside.mean() if len(inside) else None
        row[f"periods_{name}"], row[f"episodes_{name}"] = len(inside), len(lengths)
        samples[name] = inside if horizon == 1 else np.bincount(run, inside) / lengths
    if row["periods_calm"] and row["periods_volatile"]:
        row["difference"] = row["ic_volatile"] - row["ic_calm"]
    floors = {"periods": settings.min_state_periods, "episodes": settings.min_state_episodes}
    for unit, floor in floors.items():
        for name in ("volatile", "calm"):
            if (count := row[f"{unit}_{name}"]) < floor:
                return row | {"note": f"No test: {count} of the {floor} {name} {unit} needed."}
    if len(ic) < _MIN_HORIZONS * horizon:
        return row | {"note": f"No test: the series is shorter than {_MIN_HORIZONS} horizons."}
    if max(samples["volatile"].std(), samples["calm"].std()) < 1e-12:
        return row | {"note": "No test: the IC is constant in both states."}
    welch = _welch(samples["volatile"], samples["calm"])
    t, p_value = welch if horizon > 1 else _cosine(ic, state == settings.n_states - 1, state == 0)
    return row | {"welch_t": welch[0], "t": t, "p_value": p_value}


def _cosine(ic: np.ndarray, volatile: np.ndarray, calm: np.ndarray) -> tuple[float, float]:
    """The cosine test on the difference's influence function, never below the plain error."""
    influence, difference, plain = np.zeros(len(ic)), 0.0, 0.0
    for sign, inside in ((1, volatile), (-1, calm)):
        own = ic[inside]
        influence[inside] = sign * (own - own.mean()) / inside.mean()
        difference += sign * own.mean()
        plain += own.var(ddof=1) / len(own)
    terms = min(_MOST_TERMS, max(len(ic) // _PERIODS_PER_TERM, 1))
    t = difference / max(float(cosine_variance(influence, terms)), plain) ** 0.5
    return float(t), two_sided(t, terms)


def _welch(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Welch's t and its p-value. scipy's warns of lost precision when one sample is constant."""
    a, b = (sample.var(ddof=1) / len(sample) for sample in (first, second))
    t = float((first.mean() - second.mean()) / np.sqrt(a + b))
    return t, two_sided(t, (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1)))
