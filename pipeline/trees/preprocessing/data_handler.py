"""Preparing a raw panel for a tree."""

from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import (
    Frame,
    column,
    date_codes,
    float_column,
    key_codes,
    numeric_column_names,
    refuse_infinite,
    row_values,
)
from panelgrove.panel.ranking import (
    date_level_fill,
    date_levels,
    date_starts,
    rank_dates,
    repeat_by_date,
    unit_ranks,
)
from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.estimator import Prepared
from panelgrove.trees.parameters import check_choice, check_number
from panelgrove.trees.preprocessing.volatility import volatility_weights


class _Keys:
    """A panel's rows in order of date and firm. `order` is a slice if they came that way."""

    def __init__(self, frame: Frame, time_col: str, entity_col: str) -> None:
        self.period, dates = date_codes(column(frame, time_col, "X"), f"'{time_col}'")
        self.firm, firms = key_codes(column(frame, entity_col, "X"), f"'{entity_col}'")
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
    """A transformer that fills a panel's gaps, ranks it by date, and weights it by volatility.

    Rows keep their order. Every numeric column but the two keys is a feature, and one that is
    constant within every fitted date passes through unranked. It can stand before a tree or an
    ensemble in a Pipeline, and hands its weights on.

    Parameters
    ----------
    cs_rank_standardize
        Whether to rank within each date to (rank - 1/2) / n, with 0.5 for what is still missing. If
        not, values keep their scale and a gap left over gets the date's mean.
    vol_window
        How many of a firm's latest known returns its volatility is measured on.
    min_obs
        With fewer known returns than this, a firm gets the date's median weight.
    fillna_method
        "ffill" for the firm's last value, "zero", "mean" for the date's mean, or None.
    return_lag
        How many periods after its row's date a value of `ret_series_for_vol` is known. The default,
        1, is safe for a label of one period. A label of horizon h needs h, and a past return 0.
    vol_floor
        No volatility counts as less than this share of the date's median.

    Examples
    --------
    >>> raw = pl.DataFrame({"date": 1, "asset_id": ["A", "B"], "size": [900.0, 4.0]})
    >>> ranked, label, weights = DataHandler().fit_transform(raw, [0.01, -0.02])
    >>> ranked["size"].to_list()
    [0.75, 0.25]
    """

    def __init__(
        self,
        cs_rank_standardize: bool = True,
        vol_window: int = DEFAULTS.vol_window,
        min_obs: int = DEFAULTS.vol_min_obs,
        fillna_method: str | None = "ffill",
        return_lag: int = 1,
        vol_floor: float = DEFAULTS.vol_floor,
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

    def transform(self, X: Frame, y: Any = None, ret_series_for_vol: Any = None) -> Prepared:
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
    ) -> Prepared:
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
        label = row_values(y, X, "y", "X")
        names = [
            name for name in numeric_column_names(X, "X") if name not in (time_col, entity_col)
        ]
        raw = _read_features(X, names)
        for name, values in raw.items():
            same = np.array_equal(values[:100], label[:100], equal_nan=True)
            if same and np.array_equal(values, label, equal_nan=True):
                raise InputError(f"Column '{name}' of X is the label itself. Drop it from X.")
        self.date_level_fills_ = {}
        for name, given in raw.items():
            values = given[keys.order]
            fill = date_level_fill(date_levels([values], keys.starts)[0], values, keys.starts)
            # A column with no value yet may turn out to differ between firms, so it is ranked.
            if fill is not None and not np.isnan(values).all():
                self.date_level_fills_[name] = fill
        self.time_col_, self.entity_col_, self.feature_names_ = time_col, entity_col, names
        return keys

    def _transform(self, X: Frame, y: Any, returns: Any, keys: _Keys) -> Prepared:
        label, raw = row_values(y, X, "y", "X"), _read_features(X, self.feature_names_)
        prepared = np.empty((len(raw), len(X)))

        def prepare(place: int) -> None:
            name = self.feature_names_[place]
            values = raw[name][keys.order]
            refuse_infinite(values, f"Column '{name}'")
            prepared[place, keys.order] = self._prepare(name, values, keys)

        thread_map(prepare, range(len(raw)))
        weights = None
        if returns is not None:
            rows = pl.DataFrame({"symbol": keys.firm, "period": keys.period})
            known = rows.with_columns(
                pl.col("period") + self.return_lag,
                value=pl.Series(row_values(returns, X, "ret_series_for_vol", "X")),
            )
            least = min(self.min_obs, self.vol_window)
            weights = volatility_weights(rows, known, self.vol_window, least, self.vol_floor)

        key_names, label_name = (self.time_col_, self.entity_col_), getattr(y, "name", None)
        if isinstance(X, pl.DataFrame):
            features = map(pl.Series, self.feature_names_, prepared)
            frame = pl.DataFrame([*(column(X, key, "X") for key in key_names), *features])
            weighting = None if weights is None else pl.Series("weight", weights)
            return Prepared(frame, pl.Series(label_name, label, nan_to_null=True), weighting)
        table = pd.DataFrame(prepared.T, X.index, self.feature_names_, copy=False)
        for place, key in enumerate(key_names):
            table.insert(place, key, column(X, key, "X").array)
        weighting = None if weights is None else pd.Series(weights, X.index, name="weight")
        return Prepared(table, pd.Series(label, X.index, name=label_name), weighting)

    def _prepare(self, name: str, values: np.ndarray, keys: _Keys) -> np.ndarray:
        if name in self.date_level_fills_:
            return self._fill_date_level(name, values, keys.starts)
        if (missing := np.isnan(values)).any():
            if self.fillna_method == "ffill":
                values = keys.fill_forward(values)
            elif self.fillna_method == "zero":
                values = np.where(missing, 0, values)
            if self.fillna_method == "mean" or not self.cs_rank_standardize:
                values = _fill_with_date_mean(values, keys.starts)
        if not self.cs_rank_standardize:
            return values
        return unit_ranks(rank_dates([values], keys.starts)[0], keys.starts)

    def _fill_date_level(self, name: str, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        by_date = date_levels([values], starts)[0]
        if self.fillna_method == "ffill":
            by_date = pl.Series(by_date, nan_to_null=True).forward_fill().to_numpy()
        fill = 0.0 if self.fillna_method == "zero" else self.date_level_fills_[name]
        return np.where(np.isnan(values), repeat_by_date(by_date, fill, starts), values)


def _read_features(frame: Frame, names: list[str]) -> dict[str, np.ndarray]:
    return {name: float_column(frame, name, "X") for name in names}


def _fill_with_date_mean(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A date that has no value at all gets 0."""
    known = ~np.isnan(values)
    totals = np.add.reduceat(np.where(known, values, 0), starts[:-1])
    means = totals / np.maximum(np.add.reduceat(known, starts[:-1], dtype=int), 1)
    return np.where(known, values, np.repeat(means, np.diff(starts)))
