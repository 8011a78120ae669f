"""The baseline model, refitted in each fold with and without a candidate."""

from collections.abc import Callable, Sequence

import polars as pl

from panelgrove.evaluation.ic import ic_test
from panelgrove.models.base import PanelModel
from panelgrove.models.fitting import fit_fold
from panelgrove.panel.fold import Fold
from panelgrove.panel.panel import Panel
from panelgrove.panel.spec import PanelSpec

_SCHEMA = {
    **dict.fromkeys(("feature", "model"), pl.String),
    **dict.fromkeys(("ic_with", "ic_without", "difference", "t", "p_value"), pl.Float64),
    "n_periods": pl.Int64,
}


def paired_predictions(
    models: Callable[[], dict[str, PanelModel]], panel: Panel, fold: Fold, candidates: Sequence[str]
) -> pl.DataFrame:
    """The validation rows, with the columns `with N` and `without N` for the Nth candidate.

    The two fits differ in nothing else. A candidate joins the regressors whatever the fold's ledger
    thinks of it, unless that ledger stopped it.

    Args:
        models: Gives the unfitted model that is judged, after any that it blends.
        panel: The fold's rows, with the ledger of its training window.
        fold: The windows.
        candidates: The features to leave out in turn.
    """
    assert panel.ledger is not None
    ledger, feature = panel.ledger, pl.col("feature")
    rows = panel.between(fold.val_start, fold.val_end).rows.select("timestamp", "symbol", "label")

    def predict(ledger: pl.DataFrame) -> pl.Series:
        if (ledger["decision"] == "STOP").all():
            return pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
        fit = fit_fold(models(), panel.replace(ledger=ledger), fold)
        return fit.predictions([*fit.models][-1])["prediction"]

    for number, name in enumerate(candidates):
        rows = rows.with_columns(
            predict(ledger.with_columns(required=feature == name)).alias(f"with {number}"),
            predict(ledger.filter(feature != name)).alias(f"without {number}"),
        )
    return rows


def candidate_models(
    rows: pl.DataFrame, candidates: Sequence[str], model: str, spec: PanelSpec, min_obs: int
) -> pl.DataFrame:
    """The paired test of each candidate, from every fold's `paired_predictions` by `model`."""
    keys, found = ("label", "timestamp", spec.entity, spec.horizon, min_obs), []
    for number, feature in enumerate(candidates):
        pair = f"with {number}", f"without {number}"
        means = [ic_test(rows, column, *keys).mean for column in pair]
        gap = ic_test(rows, pair[0], *keys, against=pair[1])
        found.append((feature, model, *means, gap.mean, gap.t, gap.p_value, gap.n))
    return pl.DataFrame(found, _SCHEMA, orient="row").fill_nan(None)
