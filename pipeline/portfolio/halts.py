"""Which firms cannot be traded on a date, and what a position in them earns."""

from typing import NamedTuple

import numpy as np
import polars as pl

_FLAGS = {"can_buy": True, "can_sell": True, "suspended": False}


class Execution(NamedTuple):
    """One date's market. Each array has an element for each firm."""

    can_buy: np.ndarray
    can_sell: np.ndarray
    suspended: np.ndarray
    """Whether the firm is inside a gap in its returns, which is seen only when it ends. No weight
    may depend on that, so the position from before the gap earns in place of the present one."""


class Halts:
    """A panel's `executions`, read date by date for these `symbols`.

    A firm that the table lacks on a date can be traded, and earns what the panel says.
    """

    def __init__(self, executions: pl.DataFrame | None, symbols: pl.Series) -> None:
        self._firms, self._columns = len(symbols), {"period": np.zeros(0, np.int32)}
        self._usual = np.repeat([[usual] for usual in _FLAGS.values()], len(symbols), axis=1)
        if executions is not None:
            firm = pl.col("symbol").cast(pl.Enum(symbols), strict=False).to_physical()
            rows = executions.with_columns(firm).drop_nulls("symbol").sort("period")
            self._columns = {column.name: column.to_numpy() for column in rows}

    def at(self, period: int, span: int, earned: np.ndarray) -> Execution:
        """The market of `period`. It writes the next `span` periods' returns into `earned`."""
        columns, market = self._columns, self._usual.copy()
        first, now, stop = np.searchsorted(columns["period"], [period, period + 1, period + span])
        if now > first:
            listed: np.ndarray = columns["symbol"][first:now]
            for flags, name in zip(market, _FLAGS, strict=True):
                if name in columns:
                    flags[listed] = columns[name][first:now]
            if "suspended" in columns:
                listed = np.flatnonzero(market[2])
            known = first + np.flatnonzero(~np.isnan(columns["value"][first:stop]))
            firm, growth = columns["symbol"][known], np.ones(self._firms)
            np.multiply.at(growth, firm, 1 + columns["value"][known])
            growth[np.bincount(firm, minlength=self._firms) == 0] = np.nan
            earned[listed] = growth[listed] - 1
        return Execution(*market)


def has_halts(executions: pl.DataFrame | None) -> bool:
    """Whether a panel's `executions` would change any portfolio that holds only its rows."""
    return executions is not None and any(
        (executions[name] != usual).any() for name, usual in _FLAGS.items() if name in executions
    )
