"""From a label file's values to each row's label, in the four timings."""

import numpy as np
import polars as pl

from panelgrove.panel.calendar import LONGEST_HALT
from panelgrove.panel.histories import Histories, firm_codes, spelled_like
from panelgrove.panel.periods import Periods
from panelgrove.study.label import LabelSettings

_ROUNDING = 1e-14


class Labels:
    """A panel's keys and its label file on one numbering of firms and periods.

    `firm` and `period` describe the panel's rows. `label_firm`, `label_period` and `value`
    describe the label file's rows.
    """

    def __init__(
        self, keys: pl.DataFrame, label: pl.DataFrame, periods: Periods, settings: LabelSettings
    ) -> None:
        self._settings = settings
        self._label = label
        self.period = periods.number(keys["timestamp"])
        if all(keys[key].equals(label[key]) for key in ("timestamp", "symbol")):
            self.firms, (self.firm,) = firm_codes(keys["symbol"])
            self.label_firm, self.label_period = self.firm, self.period
        else:
            symbols = spelled_like(label["symbol"], keys["symbol"])
            self.firms, (self.firm, self.label_firm) = firm_codes(keys["symbol"], symbols)
            self.label_period = periods.number(label["timestamp"])
        self.value = label["value"].to_numpy()
        self.histories = Histories(len(self.firms), self.label_firm, self.label_period, self.value)

    def build(self, firm: np.ndarray, period: np.ndarray) -> np.ndarray:
        """The label of each of these panel rows, or NaN."""
        if not self._settings.from_later_rows:
            return self.histories.at(firm, period)
        through = period + self._settings.horizon
        if self._settings.horizon > 1:
            through = self._stop_early(firm, period, through)
        if self._settings.timing == "same_period":
            total = self.histories.compound(firm, period, through)
            return total if self._settings.horizon == 1 else _with_ties(total, period)
        change = self.histories.at(firm, through) / self.histories.at(firm, period) - 1
        return _with_ties(np.where(through > period, change, np.nan), period)

    def _stop_early(self, firm: np.ndarray, period: np.ndarray, through: np.ndarray) -> np.ndarray:
        """Shorten a horizon to where the firm's values stop, if other firms' values reach its end.

        Nothing after the horizon is read: to ask whether a firm trades again is to look ahead.
        """
        if self._settings.timing == "price":
            last = self.histories.last_value(firm, through)
        else:
            last = self.histories.unbroken_until(firm, period)
        reached = np.isin(through, self.label_period[~np.isnan(self.value)])
        return np.where(reached, np.minimum(through, last), through)

    def has_source(self, firm: np.ndarray, period: np.ndarray) -> np.ndarray:
        """Whether the label file has the row at which each of these labels begins."""
        return self.histories.has_row(firm, period + (self._settings.timing == "same_period"))

    def single_period_returns(self) -> tuple[np.ndarray, np.ndarray] | None:
        """For each label row, a single-period return and the period in which it was earned."""
        if self._settings.timing == "price":
            before = self.histories.at(self.label_firm, self.label_period - 1)
            return _with_ties(self.value / before - 1, self.label_period), self.label_period
        if self._settings.horizon > 1 and not self._settings.from_later_rows:
            return None
        return self.value, self.label_period + (self._settings.timing == "forward")

    def gaps(self, periods: Periods) -> pl.DataFrame | None:
        """Each period in which a firm is `suspended`: it has no value, but has one within a year.

        The columns are symbol, period, value (the next period's return, or in the last period the
        whole gap's) and resumed (the gap's end). The rest of a horizon follows each gap.
        """
        if not self._settings.from_later_rows:
            return None
        at, priced = self.histories.at, self._settings.timing == "price"
        # A return after rows that are simply absent need not span them.
        gaps = np.array(self.histories.gaps(with_rows=not priced))
        days = periods.last_day(gaps[2]) - periods.last_day(gaps[1])
        gaps = gaps[:, days <= np.timedelta64(LONGEST_HALT, "D")]
        cells = gaps[2] - gaps[1] + self._settings.horizon - 2
        firm, last, resumed = np.repeat(gaps, cells, axis=1)
        period = last + 1 + np.arange(len(firm)) - np.repeat(np.cumsum(cells) - cells, cells)
        suspended, value = period < resumed, at(firm, period + 1)
        if priced:
            value = value / at(firm, np.where(suspended, last, period)) - 1
        rows = pl.DataFrame(
            {
                "symbol": self.firms.gather(firm),
                "period": period,
                "value": value,
                "resumed": resumed,
            },
            nan_to_null=True,
        )
        rows = rows.with_columns(suspended=suspended).filter(suspended | ~np.isnan(value))
        rows = rows.sort("suspended", "resumed", descending=[True, False])
        return rows.unique(["symbol", "period"], keep="first") if len(rows) else None

    def panel_only(self) -> np.ndarray:
        """Which panel rows the label file lacks.

        A `same_period` file need not have the return of a firm's first period, which no row uses.
        """
        lacking = ~self.histories.has_row(self.firm, self.period)
        if self._settings.timing == "same_period" and lacking.any():
            follows_a_row = self._panel().has_row(self.firm, self.period - 1)
            lacking &= follows_a_row | ~self.has_source(self.firm, self.period)
        return lacking

    def label_only(self) -> pl.DataFrame:
        """The label rows that neither match a panel row nor lie within the horizon of one."""
        panel = self._panel()
        unused = ~panel.has_row(self.label_firm, self.label_period)
        if self._settings.layout == "wide":
            unused &= ~np.isnan(self.value)
        for lag in range(1, self._settings.horizon + 1) if self._settings.from_later_rows else ():
            rows = np.flatnonzero(unused)
            unused[rows] = ~panel.has_row(self.label_firm[rows], self.label_period[rows] - lag)
        return self._label.filter(unused)

    def _panel(self) -> Histories:
        return Histories(len(self.firms), self.firm, self.period, np.zeros(len(self.firm)))


def _with_ties(returns: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Make a period's returns equal where only rounding parts them, so that they share a rank."""
    rows = pl.DataFrame({"period": period, "value": returns})
    order = rows.select(pl.arg_sort_by("period", "value")).to_series().to_numpy()
    rising, dated = returns[order], period[order]
    tied = np.diff(rising, prepend=np.nan) <= _ROUNDING * (1 + np.abs(rising))
    tied[1:] &= dated[1:] == dated[:-1]
    first = np.maximum.accumulate(np.where(tied, 0, np.arange(len(order))))
    result = np.empty_like(returns)
    result[order] = rising[first]
    return result
