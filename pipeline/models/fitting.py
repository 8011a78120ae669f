"""Fitting models on a training window and predicting what follows it.

Validation, the holdout, candidates and live scores all come this way, on different windows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from panelgrove.errors import InputError
from panelgrove.evaluation import fold_triage, period_statistics
from panelgrove.models.base import PanelModel
from panelgrove.models.own import as_model
from panelgrove.models.schemas import FOLD_TABLES, FOREST_TABLES, MODEL_TABLES, conform
from panelgrove.models.stored import definition_of
from panelgrove.models.training import training_ledger
from panelgrove.notes import NOTE_MESSAGES
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.fold import Fold
from panelgrove.panel.folds import WalkForward
from panelgrove.panel.frames import Frame
from panelgrove.panel.panel import Panel
from panelgrove.study.triage import TriageSettings
from panelgrove.tables.table import OWN

_WARM_UP_YEARS = 3


@dataclass(frozen=True)
class FoldFit:
    """One fold's fitted models, and the window that follows their training."""

    fold: Fold
    models: Mapping[str, PanelModel]
    validation: Panel
    """With its labels, for describing how the models did."""
    unlabelled: Panel
    """The same rows as they were known at their decisions, for predicting."""

    def predictions(self, name: str) -> pl.DataFrame:
        keys = self.validation.rows.select("timestamp", "decision_time", "symbol", "label")
        return keys.rechunk().with_columns(prediction=self.models[name].predict(self.unlabelled))

    def tables(self) -> dict[str, pl.DataFrame]:
        """The `FOLD_TABLES`, and under `OWN` names any others that the models give.

        A table without a column `model` describes the first model that gives it.
        """
        found: dict[str, list[pl.DataFrame]] = {}
        for name, model in self.models.items():
            own = model.tables(self.validation) | {"predictions": self.predictions(name)}
            if (definition := definition_of(model)) is not None:
                own["fitted_models"] = pl.DataFrame({"definition": [definition]})
            about = pl.lit(self.fold.fold, pl.Int64).alias("fold"), pl.lit(name).alias("model")
            for table, rows in own.items():
                rows = rows.select(*about, pl.exclude("fold", "model"))
                found.setdefault(table, []).append(rows)
        tables = {}
        for table in FOLD_TABLES:
            parts = found.pop(table, [])[: None if "model" in MODEL_TABLES[table] else 1]
            if parts or table not in FOREST_TABLES:
                tables[table] = pl.concat([conform(table, part) for part in (None, *parts)])
        return tables | {OWN + n: pl.concat(p, how="diagonal_relaxed") for n, p in found.items()}


def fit_fold(models: Mapping[str, PanelModel], panel: Panel, fold: Fold) -> FoldFit:
    """Fit each model, in place and in order, on the fold's training window.

    Args:
        models: The unfitted models, by name.
        panel: At least the fold's rows, with the `ledger` of its training window.
        fold: The windows.
    """
    if panel.ledger is not None and (panel.ledger["decision"] == "STOP").all():
        reasons = " ".join(NOTE_MESSAGES[note] for note in sorted(set(panel.ledger["note"])))
        raise InputError(
            f"Every feature was stopped in fold {fold.fold}, so there is nothing to fit. "
            f"{reasons} Run with `--select triage_ledger` to see the ledger alone."
        )
    training = panel.known_with(fold.train_start, fold.train_end)
    for model in models.values():
        model.fit(training)
    validation = panel.known_with(fold.val_start, fold.val_end).with_fills(training.fills)
    return FoldFit(fold, models, validation, validation.without_labels())


def warm_up(
    models: Mapping[str, PanelModel], panel: Panel, first: Fold, settings: TriageSettings
) -> pl.DataFrame:
    """Every model's predictions for the dates just before the `first` fold's validation.

    They cover up to half of its training window, and up to three years. The models are fitted on
    the dates before them, of which triage needs `min_periods`.
    """
    calendar, spec = panel.calendar.filter(pl.col("timestamp") < first.val_start), panel.spec
    spare = len(calendar) - settings.min_periods - spec.horizon
    if spare < 1:
        raise InputError("The first training window is too short to be cut in two.")
    later = calendar.tail(min(spare, len(calendar) // 2, _WARM_UP_YEARS * spec.periods_per_year))
    training = calendar.filter(pl.col("period") + spec.horizon < later["period"].min())
    fold = Fold.of(first.fold, calendar, training, later)
    ledger = training_ledger(panel.between(last=fold.train_end), settings)
    fit = fit_fold(models, panel.replace(ledger=ledger), fold)
    return pl.concat(fit.predictions(name).with_columns(model=pl.lit(name)) for name in models)


def walk_forward(
    model: Any,
    panel: Panel,
    folds: WalkForward,
    *,
    market: "Frame | None" = None,
    settings: TriageSettings | Mapping[str, Any] | None = None,
) -> pl.DataFrame:
    """Each validation row's prediction, from a copy of `model` fitted on the window before it.

    As in a study, each fold triages the features on its own training window, and the model does
    not see those that are stopped.

    Args:
        model: A built-in model, a class of your own with `fit(panel)` and `predict(panel)`, or a
            scikit-learn style regressor.
        panel: The rows.
        folds: The training and validation windows.
        market: A daily index series, with timestamp, close and any volatility_index. Each fold
            then fits a regime model, and the model also reads its `p_volatile`.
        settings: The keys of a study's `triage` section.

    Returns:
        A Polars frame of fold, timestamp, symbol and prediction.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=60, months=60).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> pg.walk_forward(pg.RidgeModel(), panel, pg.WalkForward(2, 30, 12)).columns
        ['fold', 'timestamp', 'symbol', 'prediction']
    """
    if not isinstance(panel, Panel):
        raise InputError("walk_forward takes a Panel. Make one with Panel(frame, date=, label=).")
    template, windows, limits = as_model(model), folds.folds(panel), TriageSettings.of(settings)
    statistics = period_statistics(panel, limits)

    def predict(fold: Fold) -> pl.DataFrame:
        ledger = fold_triage(statistics, fold, panel.spec, limits, folds.validation)
        states = panel.market if market is None else _regime_states(market, panel, fold)
        seen = panel.replace(ledger=ledger, market=states)
        rows = fit_fold({"model": clone(template)}, seen, fold).predictions("model")
        number = pl.Series("fold", np.full(rows.height, fold.fold))
        return rows.select(number, "timestamp", "symbol", "prediction")

    return pl.concat(thread_map(predict, windows))


def _regime_states(market: Frame, panel: Panel, fold: Fold) -> pl.DataFrame:
    from panelgrove.regimes.stored import FittedRegime

    return FittedRegime.fit(market, fold).states(market, fold.decision_times(panel.calendar))
