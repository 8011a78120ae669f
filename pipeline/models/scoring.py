"""Each model's IC over all the folds, and its test against the baseline's."""

from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation.ic import ic_test, rank_ic
from panelgrove.models.schemas import conform
from panelgrove.numerics.holm import holm
from panelgrove.numerics.inference import MeanTest
from panelgrove.study import Study


def score_models(predictions: pl.DataFrame, study: Study) -> dict[str, pl.DataFrame]:
    """`model_ic` by date, and `model_scores` with tests of it and of its gap to the baseline's.

    Args:
        predictions: That table, for all the folds.
        study: The study whose `baseline`, `label.horizon` and `triage.min_obs` apply.
    """
    parts = predictions.partition_by("model", maintain_order=True)
    by_model, min_obs = {rows["model"][0]: rows for rows in parts}, study.triage.min_obs
    series = [
        rank_ic(
            rows, features="prediction", label="label", date="timestamp", min_obs=min_obs
        ).with_columns(model=pl.lit(model))
        for model, rows in by_model.items()
    ]
    records = [_score(model, by_model, study) for model in by_model]
    scores = conform("model_scores", pl.DataFrame(records) if records else None)
    rivals, gaps = (scores["model"] != study.baseline).to_numpy(), np.full(scores.height, np.nan)
    gaps[rivals] = holm(scores["vs_baseline_p"].to_numpy()[rivals])
    scores = scores.with_columns(p_holm=holm(scores["p_value"].to_numpy()), vs_baseline_p_holm=gaps)
    return {
        "model_scores": scores.fill_nan(None),
        "model_ic": conform("model_ic", pl.concat(series) if series else None),
    }


def _score(model: str, by_model: dict[str, pl.DataFrame], study: Study) -> dict[str, Any]:
    rows, baseline = by_model[model], study.baseline
    own = _test(rows, None, study)
    score = {"model": model, "ic_mean": own.mean, "t": own.t, "hac_t": own.hac_t}
    score |= {"p_value": own.p_value, "reason": own.reason, "n_periods": own.n}
    score |= {"coverage": rows["prediction"].count() / rows.height, "baseline": baseline}
    rivals = {baseline, "ridge"}.intersection(by_model) - {model}
    gaps = {rival: _test(rows, by_model[rival], study) for rival in rivals}
    for role, rival in (("baseline", baseline), ("ridge", "ridge")):
        if (gap := gaps.get(rival)) is not None:
            score |= {f"ic_vs_{role}": gap.mean, f"vs_{role}_t": gap.t, f"vs_{role}_p": gap.p_value}
    return score | {"vs_baseline_reason": gaps[baseline].reason if baseline in gaps else None}


def _test(rows: pl.DataFrame, rival: pl.DataFrame | None, study: Study) -> MeanTest:
    """The test of a model's IC, or of its gap to a rival's on the rows that both predict."""
    if rival is not None:
        theirs = rival.select("timestamp", "symbol", rival="prediction")
        rows = rows.join(theirs, on=["timestamp", "symbol"], maintain_order="left")
    return ic_test(
        rows,
        "prediction",
        "label",
        "timestamp",
        None if study.panel.entity is None else "symbol",
        study.label.horizon,
        study.triage.min_obs,
        against=None if rival is None else "rival",
    )
