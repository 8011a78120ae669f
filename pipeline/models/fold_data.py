"""One fold's data, and the training and validation samples that are cut from it."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.notes import (
    NOTE_MESSAGES,
)
from panelgrove.panel.fold import Fold
from panelgrove.panel.ranking import RankedPanel
from panelgrove.study import Study
from panelgrove.trees.design import Design
from panelgrove.trees.inputs import Columns
from panelgrove.trees.preparing import date_level_fill, spread_levels, unit_ranks
from panelgrove.trees.sample import Sample
from panelgrove.trees.volatility import volatility_weights


@dataclass(frozen=True)
class FoldData:
    """`panel` holds every row from the fold's first training date to its last validation date.

    `triage` is the fold's own ledger. `states` has a timestamp and the date-level split variables,
    as they were known at each decision time. `returns` (symbol, period, value) is keyed by the
    period at whose end a return became known, and is needed only for volatility weights.
    """

    panel: RankedPanel
    fold: Fold
    triage: pl.DataFrame
    states: pl.DataFrame | None = None
    returns: pl.DataFrame | None = None


class FoldInputs:
    """The models' inputs. Which they are, and how each is prepared, is settled in training."""

    def __init__(self, data: FoldData, study: Study) -> None:
        self.data, self.study = data, study
        panel, fold = data.panel, data.fold
        self.timestamps = panel.rows["timestamp"].gather(panel.starts[:-1])
        self.training = self._dates(fold.train_start, fold.train_end)
        self.validation = self._dates(fold.val_start, fold.val_end)

        usable = sorted(data.triage.filter(pl.col("decision") != "STOP")["feature"])
        proceeding = sorted(data.triage.filter(pl.col("decision") == "PROCEED")["feature"])
        if not usable:
            reasons = " ".join(NOTE_MESSAGES[note] for note in sorted(set(data.triage["note"])))
            raise InputError(
                f"Every feature was stopped in fold {fold.fold}, so there is nothing to fit. "
                f"{reasons} Run with `--select triage_ledger` to see the ledger alone."
            )
        self.regressors = (study.trees.regressors == "proceed" and proceeding) or usable
        self._place = {feature: place for place, feature in enumerate(panel.features)}
        self._levels = {
            name: panel.levels[self._place[name]] for name in usable if self._is_date_level(name)
        }
        states = self._states()
        if shared := sorted(set(states) & set(usable)):
            raise InputError(f"The feature '{shared[0]}' has a market variable's name. Rename it.")
        self._levels |= states
        self.split_variables = [*usable, *states]
        self.fills = {name: date_level_fill(v[self.training]) for name, v in self._levels.items()}

    def rows(self, dates: slice) -> slice:
        starts = self.data.panel.starts
        return slice(int(starts[dates.start]), int(starts[dates.stop]))

    def columns(self, dates: slice) -> Columns:
        """The inputs of every row of `dates`, each built when it is asked for."""
        panel, rows = self.data.panel, self.rows(dates)
        starts = panel.starts[dates.start : dates.stop + 1] - rows.start

        def column(name: str) -> np.ndarray:
            if name in self._levels:
                return spread_levels(self._levels[name][dates], self.fills[name], starts)
            return unit_ranks(panel.ranks[self._place[name], rows], starts)

        return column

    def sample(self, dates: slice) -> Sample:
        """The labelled rows of `dates`. A return is taken less the mean of its date."""
        rows = self.data.panel.rows[self.rows(dates)]
        kept = np.flatnonzero(rows["target"].is_not_null().to_numpy())
        label = rows["target"].cast(pl.Float64).to_numpy()[kept]
        sizes = np.diff(self.data.panel.starts[dates.start : dates.stop + 1])
        period = np.repeat(np.arange(len(sizes)), sizes)[kept]
        if self.study.label.variant != "two_class":
            label -= np.bincount(period, label)[period] / np.bincount(period)[period]
        every = self.columns(dates)
        column: Columns = every if len(kept) == len(rows) else lambda name: every(name).take(kept)
        weights = self._weights[self.rows(dates)][kept]
        return Sample(column, label, weights, period, kept, self.timestamps[dates])

    def design(self, dates: slice) -> Design:
        sample = self.sample(dates)
        if len(sample.label) == 0:
            raise InputError(
                f"Fold {self.data.fold.fold} has no labelled row to fit on. Lengthen folds.train."
            )
        return Design(sample, self.regressors, self.split_variables)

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

    def _is_date_level(self, feature: str) -> bool:
        """Whether no training date has two different values of it."""
        panel, place = self.data.panel, self._place[feature]
        unsettled = np.flatnonzero(np.isnan(panel.levels[place, self.training]))
        dates = (slice(at, at + 1) for at in unsettled + self.training.start)
        return all(np.isnan(panel.ranks[place, self.rows(one)]).all() for one in dates)

    def _states(self) -> dict[str, np.ndarray]:
        if self.data.states is None:
            return {}
        dates = self.timestamps.to_frame()
        states = dates.join(self.data.states, on="timestamp", how="left", maintain_order="left")
        return {s.name: s.cast(pl.Float64).to_numpy() for s in states.drop("timestamp")}
