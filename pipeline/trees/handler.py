"""Preparing a raw panel for a tree."""

from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_levels, date_starts, rank_dates
from panelgrove.trees.inputs import (
    check_choice,
    check_number,
    date_codes,
    floats,
    key_codes,
    numeric_columns,
    series,
    vector,
)
from panelgrove.trees.preparing import date_level_fill, spread_levels, unit_ranks
from panelgrove.trees.volatility import volatility_weights


class _Keys:
    """A panel's rows in order of date and firm. `order` is a slice if they came that way."""

    def __init__(self, frame: Frame, time_col: str, entity_col: str) -> None:
        self.period, dates = date_codes(series(frame, time_col), f"'{time_col}'")
        self.firm, firms = key_codes(series(frame, entity_col), f"'{entity_col}'")
        if len(frame) == 0:
            raise InputError("X has no rows. Pass a panel.")
        key = self.period * len(firms) + self.firm
        self.order: Any = slice(None) if (np.diff(key) > 0).all() else np.argsort(key)
        key = key[self.order]
        if len(repeated := key[1:][np.diff(key) == 0]):
            date, firm = divmod(repeated[0], len(firms))
            raise InputError(f"{firms[firm]} has two rows on {dates[date]}. Keep one.")
        self.starts = date_starts(self.period[self.order])
        by_firm = np.argsort(self.firm[self.order], kind="stable")
        same = np.diff(self.firm[self.order][by_firm]) == 0
        self.previous = np.arange(len(frame))
        """The place of the same firm's row before, or of the row itself if it is the first."""
        self.previous[by_firm[1:][same]] = by_firm[:-1][same]

    def fill_forward(self, values: np.ndarray) -> np.ndarray:
        """Follow `previous` to a row with a value, doubling the stride each round."""
        missing = np.flatnonzero(np.isnan(values))
        source = np.arange(len(values))
        source[missing] = self.previous[missing]
        while not np.array_equal(further := source[source[missing]], source[missing]):
            source[missing] = further
        return values[source]


class DataHandler(BaseEstimator):
    """Fills gaps, ranks each feature within its date, and makes inverse-volatility weights.

    Rows keep their order. Every numeric column but the two keys is a feature, and one that is
    constant within every fitted date passes through unranked.

    `return_lag` is how many periods after its row's date a value of `ret_series_for_vol` is
    known. The default, 1, is safe for the label itself; a label of horizon h needs h.
    """

    def __init__(
        self,
        cs_rank_standardize: bool = True,
        vol_window: int = 60,
        min_obs: int = 20,
        fillna_method: str | None = "ffill",
        return_lag: int = 1,
        vol_floor: float = 0.25,
    ) -> None:
        self.cs_rank_standardize = cs_rank_standardize
        self.vol_window = vol_window
        self.min_obs = min_obs
        self.fillna_method = fillna_method
        self.return_lag = return_lag
        self.vol_floor = vol_floor
        if fillna_method == "bfill":
            self._check()

    @property
    def feature_names(self) -> list[str]:
        check_is_fitted(self, "feature_names_")
        return list(self.feature_names_)

    def fit(self, X: Frame, y: Any, time_col: str = "date", entity_col: str = "asset_id") -> Self:
        self._fit(X, y, time_col, entity_col)
        return self

    def transform(
        self, X: Frame, y: Any = None, ret_series_for_vol: Any = None
    ) -> tuple[Any, Any, Any]:
        """X prepared, y, and the weights (None without returns), as the kind that X is.

        Without y, as for rows that are only to be predicted, every label is missing.
        """
        check_is_fitted(self, "feature_names_")
        keys = _Keys(X, self.time_col_, self.entity_col_)
        y = np.full(len(X), np.nan) if y is None else y
        return self._transform(X, y, ret_series_for_vol, keys)

    def fit_transform(
        self,
        X: Frame,
        y: Any,
        time_col: str = "date",
        entity_col: str = "asset_id",
        ret_series_for_vol: Any = None,
    ) -> tuple[Any, Any, Any]:
        return self._transform(X, y, ret_series_for_vol, self._fit(X, y, time_col, entity_col))

    def _check(self) -> None:
        if self.fillna_method == "bfill":
            raise InputError("fillna_method='bfill' copies the future into the past. Use 'ffill'.")
        if self.fillna_method is not None:
            check_choice("fillna_method", self.fillna_method, ("ffill", "zero", "mean"))
        check_number("vol_window", self.vol_window, 2, whole=True)
        check_number("min_obs", self.min_obs, 2, whole=True)
        check_number("return_lag", self.return_lag, 0, whole=True)
        check_number("vol_floor", self.vol_floor, 0.001, 1)

    def _fit(self, X: Frame, y: Any, time_col: str, entity_col: str) -> _Keys:
        self._check()
        keys = _Keys(X, time_col, entity_col)
        label = vector(y, X, "y")
        names = [name for name in numeric_columns(X) if name not in (time_col, entity_col)]
        self.date_level_fills_ = {}
        for name, values in _read_features(X, names).items():
            same = np.array_equal(values[:100], label[:100], equal_nan=True)
            if same and np.array_equal(values, label, equal_nan=True):
                raise InputError(f"Column '{name}' of X is the label itself. Drop it from X.")
            if (levels := _levels(values[keys.order], keys.starts)) is not None:
                self.date_level_fills_[name] = date_level_fill(levels)
        self.time_col_, self.entity_col_, self.feature_names_ = time_col, entity_col, names
        return keys

    def _transform(self, X: Frame, y: Any, returns: Any, keys: _Keys) -> tuple[Any, Any, Any]:
        label, raw = vector(y, X, "y"), _read_features(X, self.feature_names_)
        prepared = np.empty((len(raw), len(X)))

        def prepare(place: int) -> None:
            name = self.feature_names_[place]
            values = raw[name][keys.order]
            if np.isinf(values).any():
                raise InputError(f"Column '{name}' has infinite values. Make them missing.")
            prepared[place, keys.order] = self._prepare(name, values, keys)

        thread_map(prepare, range(len(raw)))
        weights = None
        if returns is not None:
            rows = pl.DataFrame({"symbol": keys.firm, "period": keys.period})
            known = rows.with_columns(
                pl.col("period") + self.return_lag,
                value=pl.Series(vector(returns, X, "ret_series_for_vol")),
            )
            least = min(self.min_obs, self.vol_window)
            weights = volatility_weights(rows, known, self.vol_window, least, self.vol_floor)

        key_names, label_name = (self.time_col_, self.entity_col_), getattr(y, "name", None)
        if isinstance(X, pl.DataFrame):
            features = map(pl.Series, self.feature_names_, prepared)
            frame = pl.DataFrame([*(series(X, key) for key in key_names), *features])
            weighting = None if weights is None else pl.Series("weight", weights)
            return frame, pl.Series(label_name, label, nan_to_null=True), weighting
        table = pd.DataFrame(prepared.T, X.index, self.feature_names_, copy=False)
        for place, key in enumerate(key_names):
            table.insert(place, key, series(X, key).array)
        weighting = None if weights is None else pd.Series(weights, X.index, name="weight")
        return table, pd.Series(label, X.index, name=label_name), weighting

    def _prepare(self, name: str, values: np.ndarray, keys: _Keys) -> np.ndarray:
        starts = keys.starts
        if name in self.date_level_fills_:
            levels = date_levels([values], starts)[0]
            if self.fillna_method == "ffill":
                levels = pl.Series(levels, nan_to_null=True).forward_fill().to_numpy()
            fill = 0.0 if self.fillna_method == "zero" else self.date_level_fills_[name]
            return np.where(np.isnan(values), spread_levels(levels, fill, starts), values)
        if (missing := np.isnan(values)).any():
            if self.fillna_method == "ffill":
                values = keys.fill_forward(values)
            elif self.fillna_method == "zero":
                values = np.where(missing, 0, values)
            if self.fillna_method == "mean" or not self.cs_rank_standardize:
                values = _fill_with_date_mean(values, starts)
        if not self.cs_rank_standardize:
            return values
        return unit_ranks(rank_dates([values], starts)[0], starts)


def _read_features(frame: Frame, names: list[str]) -> dict[str, np.ndarray]:
    return {name: floats(series(frame, name), f"Column '{name}'") for name in names}


def _levels(values: np.ndarray, starts: np.ndarray) -> np.ndarray | None:
    """Each date's one value, or NaN. None if some date has two, or no date has any."""
    levels = date_levels([values], starts)[0]
    if np.isnan(levels).all():
        return None
    dates = (values[starts[date] : starts[date + 1]] for date in np.flatnonzero(np.isnan(levels)))
    return levels if all(np.isnan(date).all() for date in dates) else None


def _fill_with_date_mean(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A date that has no value at all gets 0."""
    known = ~np.isnan(values)
    totals = np.add.reduceat(np.where(known, values, 0), starts[:-1])
    means = totals / np.maximum(np.add.reduceat(known, starts[:-1], dtype=int), 1)
    return np.where(known, values, np.repeat(means, np.diff(starts)))
