"""Whether the newest period was delivered whole, and is new. A monitor gives a problem or None."""

from datetime import date

import numpy as np
import polars as pl

_EARLY_DAYS = 2
"""How much earlier in its period than any recent one the newest may end, as before a holiday."""
_LAGGING_SHARE, _LAGGING_FIRMS = 0.1, 5
_MOVING, _REPEATED = 0.2, 0.4
"""A column moves if it never repeated more than the first share of the firms' last values."""


def incomplete(stated: pl.DataFrame) -> str | None:
    """Say so if the newest period ends early, for all its firms or for many.

    Args:
        stated: timestamp, and the day that each row of the recent periods is `stated` for.
    """
    day = pl.col("stated")
    # A few firms may have a bar on a day when the market was closed.
    last = day.to_physical().quantile(1 - _LAGGING_SHARE, "higher").cast(pl.Int32).cast(pl.Date)
    dates = stated.group_by("timestamp").agg(last=last, lagging=(day < last).mean(), firms=pl.len())
    dates = dates.sort("timestamp").with_columns(
        early=(pl.col("timestamp") - pl.col("last")).dt.total_days()
    )
    newest, usual = dates.row(-1, named=True), dates[:-1].max().row(0, named=True)
    if len(dates) > 1 and newest["early"] > usual["early"] + _EARLY_DAYS:
        return (
            f"The rows of the period to {newest['timestamp']} are dated {newest['last']}, earlier "
            "in their period than any recent ones. Deliver the period's end. If the market was "
            "closed from then on, date them by the period's last day."
        )
    excess = newest["lagging"] - (usual["lagging"] or 0)
    if excess > _LAGGING_SHARE and excess * newest["firms"] >= _LAGGING_FIRMS:
        return _lagging(newest["lagging"], newest["last"])
    return None


def half_updated(last_bars: pl.Series, last_trading_day: date) -> str | None:
    """Say so if many firms' bars go on after the last day that most firms have."""
    alive = last_bars.filter(last_bars >= last_trading_day)
    ahead = int((alive > last_trading_day).sum())
    if ahead < max(_LAGGING_FIRMS, _LAGGING_SHARE * len(alive)):
        return None
    return _lagging(1 - ahead / len(alive), alive.max())


def _lagging(share: float, last: object) -> str:
    return (
        f"{share:.0%} of the firms stop before {last}, where the others end. Deliver their last "
        "days."
    )


def repeated_shares(rows: pl.DataFrame) -> np.ndarray:
    """For each column that moves, the share of the newest values that equal the firm's last.

    Args:
        rows: timestamp, symbol and numeric columns, of the recent periods in order.
    """
    values = pl.exclude("timestamp", "symbol")
    if rows.width < 3 or rows["timestamp"].n_unique() < 3:
        return np.zeros(0)
    rows = rows.with_columns(values.cast(pl.Float64).fill_nan(None))
    same = rows.with_columns(values == values.shift().over("symbol"))
    shares = same.group_by("timestamp").agg(values.mean()).sort("timestamp").drop("timestamp")
    earlier, newest = shares[:-1].max().to_numpy()[0], shares[-1].to_numpy()[0]
    return np.asarray(newest[(earlier < _MOVING) & ~np.isnan(newest)])


def repeated(share: float | None) -> str | None:
    """Say so if too many values repeat. `share` is the mean of `repeated_shares`."""
    if share is None or share <= _REPEATED:
        return None
    return (
        f"{share:.0%} of the newest period's values that usually change are those of the "
        "period before. Deliver the new ones."
    )


def from_the_future(decision: date, today: date) -> str | None:
    """Say so if the decision has not come yet. A day is allowed for a later time zone."""
    if (decision - today).days <= 1:
        return None
    return (
        f"The newest rows are dated {decision}, which has not come yet. Remove them, and deliver "
        "the period when it is over."
    )


def old_data(newest: date, today: date, days: int) -> str | None:
    """Say so if the newest period is old, in words that stay the same as days pass."""
    if (today - newest).days <= days:
        return None
    return (
        f"The newest period ended on {newest}, more than {days} days ago. These are the scores "
        "and orders of that time, and not for today's market."
    )
