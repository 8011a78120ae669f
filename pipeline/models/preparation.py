"""One fold's data, and the inputs, labels and weights that every model takes from it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.models.taming import tame
from panelgrove.notes import NOTE_MESSAGES
from panelgrove.panel.fold import Fold
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.panel import Panel
from panelgrove.study import Study
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.preprocessing.cross_sections import (
    CrossSections,
    date_level_fills,
    model_inputs,
    volatility_weights,
)


@dataclass(frozen=True)
class FoldData:
    """All that a fold's models may see.

    Parameters
    ----------
    panel
        Every row from the fold's first training date to its last validation date.
    fold
        The fold's windows.
    triage
        The ledger of the fold's own training window.
    states
        A timestamp and the market's split variables, as they were known at each decision time.
    returns
        symbol, period and value, by the period at whose end a return became known. Only volatility
        weights need it.
    given
        model, timestamp, symbol and prediction, for the models that are files of predictions.
    """

    panel: Panel
    fold: Fold
    triage: pl.DataFrame
    states: pl.DataFrame | None = None
    returns: pl.DataFrame | None = None
    given: pl.DataFrame | None = None


@dataclass(frozen=True)
class _RankedCrossSections(CrossSections):
    """Dates of a panel that is ranked already, so its ranks stand in for its values."""

    by_date: Callable[[str], np.ndarray]

    def ranks(self, name: str) -> np.ndarray:
        return self.values(name)

    def date_values(self, name: str) -> np.ndarray:
        return self.by_date(name)


class PreparedFold:
    """What any model of a fold is fitted on, and predicts from.

    `training` and `validation` are slices of the fold's dates, which the methods take. The
    `features` (all that are not stopped), the trees' `regressors`, the `split_variables` (features
    and market variables) and their `fills` are settled on the training dates alone.
    A model is fitted on `labeled_rows(training)`, or on `training_matrix` if it works from Gram
    matrices, and predicts from `columns(validation)`.
    """

    def __init__(self, data: FoldData, study: Study) -> None:
        self.data, self.study = data, study
        panel, fold = data.panel, data.fold
        self.timestamps = panel.rows["timestamp"].gather(panel.starts[:-1])
        self.training = self._dates(fold.train_start, fold.train_end)
        self.validation = self._dates(fold.val_start, fold.val_end)

        usable = sorted(data.triage.filter(pl.col("decision") != "STOP")["feature"])
        if not usable:
            reasons = " ".join(NOTE_MESSAGES[note] for note in sorted(set(data.triage["note"])))
            raise InputError(
                f"Every feature was stopped in fold {fold.fold}, so there is nothing to fit. "
                f"{reasons} Run with `--select triage_ledger` to see the ledger alone."
            )
        self.regressors = study.trees.choose_regressors(data.triage)
        self.features = usable
        self._place = {feature: place for place, feature in enumerate(panel.features)}
        self._market = self._market_variables()
        if shared := sorted(set(self._market) & set(usable)):
            raise InputError(f"The feature '{shared[0]}' has a market variable's name. Rename it.")
        self.split_variables = [*usable, *self._market]
        self.fills = date_level_fills(self._cross_sections(self.training), self.split_variables)

    def rows(self, dates: slice) -> slice:
        starts = self.data.panel.starts
        return slice(int(starts[dates.start]), int(starts[dates.stop]))

    def columns(self, dates: slice) -> Columns:
        """The inputs of every row of `dates`, each built when it is asked for."""
        return model_inputs(self._cross_sections(dates), self.fills)

    def labeled_rows(self, dates: slice) -> LabeledRows:
        """The labelled rows of `dates`. A return is tamed within its date, as `fit_label` says."""
        return self._training_rows if dates == self.training else self._labeled_rows(dates)

    @cached_property
    def _training_rows(self) -> LabeledRows:
        return self._labeled_rows(self.training)

    def _labeled_rows(self, dates: slice) -> LabeledRows:
        rows = self.data.panel.rows[self.rows(dates)]
        kept = np.flatnonzero(rows["target"].is_not_null().to_numpy())
        label = rows["target"].cast(pl.Float64).to_numpy()[kept]
        sizes = np.diff(self.data.panel.starts[dates.start : dates.stop + 1])
        period = np.repeat(np.arange(len(sizes)), sizes)[kept]
        if self.study.label.variant != "two_class":
            label = tame(label, period, self.study.fit_label, self.study.label.winsorize)
        every = self.columns(dates)
        column: Columns = every if len(kept) == len(rows) else lambda name: every(name).take(kept)
        weights = self._weights[self.rows(dates)][kept]

        def firms() -> np.ndarray:
            return firm_codes(rows["symbol"])[1][0][kept]

        return LabeledRows(column, label, weights, period, kept, self.timestamps[dates], firms)

    def rows_to_fit(self, dates: slice) -> LabeledRows:
        """As `labeled_rows`, but a window without any is refused."""
        labeled = self.labeled_rows(dates)
        if len(labeled.label) == 0:
            raise InputError(
                f"Fold {self.data.fold.fold} has no labelled row to fit on. Lengthen folds.train."
            )
        return labeled

    def regression_matrix(self, dates: slice) -> RegressionMatrix:
        return RegressionMatrix(self.rows_to_fit(dates), self.regressors, self.split_variables)

    @cached_property
    def training_matrix(self) -> RegressionMatrix:
        """The training window's matrix, which the tree models share."""
        return self.regression_matrix(self.training)

    @property
    def validation_rows(self) -> pl.DataFrame:
        """The keys and the raw label of each row of `columns(validation)`."""
        keys = self.data.panel.rows.select("timestamp", "decision_time", "symbol", "label")
        return keys[self.rows(self.validation)].rechunk()

    @cached_property
    def _weights(self) -> np.ndarray:
        rows, returns, trees = self.data.panel.rows, self.data.returns, self.study.trees
        if not trees.needs_returns:
            return np.ones(len(rows))
        if returns is None:
            raise InputError("vol_weighted_ridge needs past returns. Give FoldData its returns.")
        limits = trees.vol_window, trees.vol_min_obs, trees.vol_floor
        return volatility_weights(rows, returns, *limits)

    def _dates(self, first: date, last: date) -> slice:
        return slice(int((self.timestamps < first).sum()), int((self.timestamps <= last).sum()))

    def _cross_sections(self, dates: slice) -> CrossSections:
        panel, rows = self.data.panel, self.rows(dates)
        starts = panel.starts[dates.start : dates.stop + 1] - rows.start
        # A column that referred to the fold would keep its rows alive until a garbage collection.
        market, place = self._market, self._place

        def values(name: str) -> np.ndarray:
            if name in market:
                return np.repeat(by_date(name), np.diff(starts))
            return panel.ranks[place[name], rows]

        def by_date(name: str) -> np.ndarray:
            if name in market:
                return market[name][dates]
            return panel.levels[place[name], dates]

        return _RankedCrossSections(values, starts, by_date)

    def _market_variables(self) -> dict[str, np.ndarray]:
        if self.data.states is None:
            return {}
        dates = self.timestamps.to_frame()
        known = dates.join(self.data.states, on="timestamp", how="left", maintain_order="left")
        return {s.name: s.cast(pl.Float64).to_numpy() for s in known.drop("timestamp")}
