"""The baseline model, refitted in each fold with and without a candidate."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from panelgrove.evaluation.ic import ic_test
from panelgrove.models.fitting import fit_model
from panelgrove.models.preparation import FoldData, PreparedFold
from panelgrove.study import Study
from panelgrove.study.models import ClassModel, FileModel

_SCHEMA = {
    **dict.fromkeys(("feature", "model"), pl.String),
    **dict.fromkeys(("ic_with", "ic_without", "difference", "t", "p_value"), pl.Float64),
    "n_periods": pl.Int64,
}


def refitted(study: Study) -> str | ClassModel:
    """The baseline, or the ridge if that is a file of predictions, which cannot be refitted."""
    for model in study.models:
        if not isinstance(model, str) and model.name == study.baseline:
            return "ridge" if isinstance(model, FileModel) else model
    return study.baseline


def paired_predictions(data: FoldData, candidates: Sequence[str], study: Study) -> pl.DataFrame:
    """The validation rows, with the columns `with N` and `without N` for the Nth candidate.

    The two fits differ in nothing else. A candidate joins the regressors whatever the fold's ledger
    thinks of it, unless that ledger stopped it.
    """
    model, fits = refitted(study), dict[tuple[tuple[str, ...], ...], pl.Series]()

    def predict(prepared: PreparedFold) -> pl.Series:
        key = tuple(prepared.features), tuple(prepared.regressors)
        if key not in fits:
            columns, rows = prepared.columns(prepared.validation), len(prepared.validation_rows)
            fits[key] = pl.Series(fit_model(model, prepared)[0].predict_columns(columns, rows))
        return fits[key]

    rows = PreparedFold(data, study).validation_rows
    for number, feature in enumerate(candidates):
        whole, others = PreparedFold(data, study), data.triage.filter(pl.col("feature") != feature)
        without = pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
        if (others["decision"] != "STOP").any():
            reduced = PreparedFold(replace(data, triage=others), study)
            whole.regressors = sorted({*reduced.regressors, feature}.intersection(whole.features))
            without = predict(reduced)
            del reduced
        rows = rows.with_columns(
            predict(whole).alias(f"with {number}"), without.alias(f"without {number}")
        )
    return rows


def candidate_models(rows: pl.DataFrame, candidates: Sequence[str], study: Study) -> pl.DataFrame:
    """The paired test of each candidate, from every fold's `paired_predictions`."""
    model, entity = refitted(study), None if study.panel.entity is None else "symbol"
    keys = "label", "timestamp", entity, study.label.horizon, study.triage.min_obs
    found = []
    for number, feature in enumerate(candidates):
        pair = f"with {number}", f"without {number}"
        means = [ic_test(rows, column, *keys).mean for column in pair]
        gap = ic_test(rows, pair[0], *keys, against=pair[1])
        name = model if isinstance(model, str) else model.name
        found.append((feature, name, *means, gap.mean, gap.t, gap.p_value, gap.n))
    return pl.DataFrame(found, _SCHEMA, orient="row").fill_nan(None)
