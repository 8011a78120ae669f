"""Each model's IC over all folds, tested against the baseline's, and the splits that recur."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from panelgrove.evaluation.firm_history import net_of_history
from panelgrove.evaluation.ic import ic_test, rank_ic
from panelgrove.models.schemas import conform
from panelgrove.numerics.inference import MeanTest, holm
from panelgrove.panel.spec import PanelSpec
from panelgrove.study.triage import TriageSettings

_CONFIDENCE = 0.999


def score_models(
    predictions: pl.DataFrame,
    spec: PanelSpec,
    baseline: str,
    settings: TriageSettings,
    blends: Mapping[str, Collection[str]] | None = None,
    history: pl.DataFrame | None = None,
) -> dict[str, pl.DataFrame]:
    """`model_ic` by date, and `model_scores` with tests of it and of its gap to the baseline's.

    A model whose IC is impossible is `stopped`. It gets a reason in place of its figures, so that
    nothing can choose it or be measured against it.

    Args:
        predictions: That table, for all the folds.
        spec: That of the panel that was predicted.
        baseline: The model that the others are tested against.
        settings: The study's `triage` section.
        blends: The members of each blend, which is stopped with any of them.
        history: `firm_history` of the folds. A positive IC must hold net of it too.
    """
    by_model, series, stopped = {}, [], dict[str, str]()
    for rows in predictions.partition_by("model", maintain_order=True):
        model, min_obs = rows["model"][0], settings.min_obs
        ics = rank_ic(rows, features="prediction", label="label", date="timestamp", min_obs=min_obs)
        folds = ics.join(rows.select("timestamp", "fold").unique(), on="timestamp")
        members = stopped.keys() & set((blends or {}).get(model, ()))
        if why := f"it blends {min(members)}" if members else _leak_reason(folds, spec, settings):
            stopped[model] = f"stopped as a suspected leak, since {why}"
        else:
            by_model[model] = rows
            series.append(ics.with_columns(model=pl.lit(model)))
    test = partial(_test, spec, settings.min_obs)
    records = [
        _score(model, by_model, baseline, test, history) | {"stopped": False} for model in by_model
    ]
    records += [
        {"model": model, "baseline": baseline, "reason": reason, "stopped": True}
        for model, reason in stopped.items()
    ]
    scores = conform("model_scores", pl.DataFrame(records) if records else None)
    rivals, gaps = (scores["model"] != baseline).to_numpy(), np.full(scores.height, np.nan)
    gaps[rivals] = holm(scores["vs_baseline_p"].to_numpy()[rivals])
    scores = scores.with_columns(p_holm=holm(_deciding_p(scores)), vs_baseline_p_holm=gaps)
    return {
        "model_scores": scores.fill_nan(None),
        "model_ic": conform("model_ic", pl.concat(series) if series else None),
    }


def _leak_reason(ics: pl.DataFrame, spec: PanelSpec, settings: TriageSettings) -> str | None:
    """Why ICs are no forecast: their mean is beyond `leak_ic`, as a stopped feature's is, or one
    fold's surely is. A few dates may pass that limit by chance."""
    ics = ics.filter(pl.col("ic").is_finite()).sort("timestamp")
    for rows in [ics, *ics.partition_by("fold")] if len(ics) > 1 else []:
        ic, draws = rows["ic"].to_numpy(), len(rows) / spec.horizon
        error = ic.std(ddof=1) / draws**0.5 if draws > 1 else None
        margin = np.inf if error is None else stdtrit(draws - 1, _CONFIDENCE) * error
        if rows is ics and draws >= settings.min_periods:
            margin = 0
        if abs(ic.mean()) - margin > settings.leak_ic:
            where = "" if rows is ics else f" in fold {rows['fold'][0]}"
            return f"its IC of {ic.mean():.2f}{where} is beyond triage.leak_ic"
    return None


def unstopped(rows: pl.DataFrame, model_scores: pl.DataFrame) -> pl.DataFrame:
    """The rows of the models that were not stopped."""
    return rows.join(model_scores.filter("stopped"), on="model", how="anti", maintain_order="left")


def _deciding_p(scores: pl.DataFrame) -> np.ndarray:
    """For a positive IC, the larger of its own p-value and that net of firms' history."""
    ic, own, net_ic, net = scores["ic_mean", "p_value", "ic_net_of_history", "net_of_history_p"]
    net_p = np.where(net_ic.to_numpy() < 0, 1, net.to_numpy())
    return np.where(ic.to_numpy() > 0, np.fmax(own.to_numpy(), net_p), own.to_numpy())


def _score(
    model: str,
    by_model: dict[str, pl.DataFrame],
    baseline: str,
    test: Callable[..., MeanTest],
    history: pl.DataFrame | None,
) -> dict[str, Any]:
    rows = by_model[model]
    own = test(rows)
    score = {"model": model, "ic_mean": own.mean, "t": own.t, "hac_t": own.hac_t}
    score |= {"p_value": own.p_value, "reason": own.reason, "n_periods": own.n}
    score |= {"coverage": rows["prediction"].count() / rows.height, "baseline": baseline}
    if history is not None and own.reason is None:
        net = test(net_of_history(rows, history))
        score |= {"ic_net_of_history": net.mean, "net_of_history_p": net.p_value}
    rivals = {baseline, "ridge"}.intersection(by_model) - {model}
    gaps = {rival: test(rows, by_model[rival]) for rival in rivals}
    for role, rival in (("baseline", baseline), ("ridge", "ridge")):
        if (gap := gaps.get(rival)) is not None:
            score |= {f"ic_vs_{role}": gap.mean, f"vs_{role}_t": gap.t, f"vs_{role}_p": gap.p_value}
    return score | {"vs_baseline_reason": gaps[baseline].reason if baseline in gaps else None}


def _test(
    spec: PanelSpec, min_obs: int, rows: pl.DataFrame, rival: pl.DataFrame | None = None
) -> MeanTest:
    """The test of a model's IC, or of its gap to a rival's on the rows that both predict."""
    if rival is not None:
        theirs = rival.select("timestamp", "symbol", rival="prediction")
        rows = rows.join(theirs, on=["timestamp", "symbol"], maintain_order="left")
    keys = "prediction", "label", "timestamp", spec.entity
    return ic_test(rows, *keys, spec.horizon, min_obs, against=None if rival is None else "rival")


def recurring_splits(tree_nodes: pl.DataFrame) -> pl.DataFrame:
    """One row for each variable that some fold's tree splits on, the most frequent first.

    Args:
        tree_nodes: That table, for all the folds.
    """
    splits = (
        tree_nodes.drop_nulls("split_feature")
        .group_by("split_feature")
        .agg(
            n_folds=pl.col("fold").n_unique(),
            n_splits=pl.len(),
            n_at_root=(pl.col("depth") == 0).sum(),
            min_depth=pl.col("depth").min(),
            median_threshold=pl.col("split_threshold").median(),
            median_p_value=pl.col("p_value").median(),
        )
        .with_columns(share_of_folds=pl.col("n_folds") / tree_nodes["fold"].n_unique())
        .sort("n_folds", "n_at_root", "split_feature", descending=[True, True, False])
    )
    return conform("recurring_splits", splits)
