"""Several bars for one ticker and day: which of them stands, or what would tell them apart."""

import polars as pl

from panelgrove.errors import Unsettled
from panelgrove.inputs.filler import dropped
from panelgrove.panel.keys import KEYS, counted

# More repeats than this are no corrections, but another series or the bars of a day's hours.
_CORRECTED_SHARE = 0.02


class RepeatedBars(Unsettled):
    """Bars for one ticker and day differ, and no rule says which is right."""


def without_repeats(
    bars: pl.DataFrame, owner: object, notes: list[str], rule: str | None
) -> pl.DataFrame:
    """One bar a ticker and day, of sorted bars whose repeats are in the file's order.

    Without a `rule`, the most traded one stands if the closes agree. It also does on the last day,
    which a vendor may give as it stood during trading, since a day's volume only grows.
    """
    keys = pl.col(KEYS)
    again = bars.select(pl.all_horizontal(keys.eq_missing(keys.shift()))).to_series()
    if not again.any():
        return bars
    rows = bars.with_row_index().filter(again | again.shift(-1, fill_value=False))
    copy = ~pl.struct(bars.columns).is_first_distinct()
    copies, distinct = rows.filter(copy), rows.filter(~copy)
    if rule is None:
        volume = pl.col("volume" if "volume" in bars.columns else "timestamp")
        during_trading = (pl.col("timestamp") == bars["timestamp"].max()) & (
            volume.drop_nulls().n_unique() == pl.len()
        )
        settled = ((pl.col("close").n_unique() == 1) | during_trading).over(KEYS)
        if len(unclear := distinct.filter(~settled & ~pl.struct(KEYS).is_first_distinct())):
            raise RepeatedBars(
                f"{owner} has different bars for one ticker and day in {counted(unclear)}. Keep "
                "one row for each, or set prices.repeats to first or last; the bars must be daily.",
                **({"repeats": "last"} if len(unclear) < _CORRECTED_SHARE * len(bars) else {}),
            )
        ranked = distinct.sort(volume, *(name for name in bars.columns if name != "volume"))
    else:
        ranked = rows.sort("index", descending=rule == "first")
    beaten = ranked.filter(~pl.struct(KEYS).is_last_distinct())["index"]
    versions = distinct.filter(~pl.struct(KEYS).is_first_distinct())
    notes += dropped(copies, "that repeat another")
    notes += dropped(versions, f"that give a day again, and kept the {rule or 'most traded'}")
    gone = beaten if rule else pl.concat([beaten, copies["index"]])
    return bars.filter(pl.repeat(True, len(bars), eager=True).scatter(gone.sort(), False))


def main_series(rows: pl.DataFrame) -> list[str] | None:
    """The values of `series` to keep so that no ticker has two closes a day, if there are such.

    They are the commonest one, and those that its tickers move to without being in both at once.
    """
    rows = rows.select(*KEYS, "series", "close").drop_nulls("close").unique()
    series, counts = pl.col("series"), rows["series"].drop_nulls().value_counts(name="rows")
    kept: list[str] = []
    for name in counts.sort("rows", "series", descending=[True, False])["series"]:
        held, new = rows.filter(series.is_in(kept)), rows.filter(series == name)
        related = not kept or len(new.join(held, on="symbol", how="semi"))
        if related and new.join(held, on=KEYS, how="semi").is_empty():
            kept.append(name)
    left, repeats = (
        len(part) - part.n_unique(KEYS) for part in (rows.filter(series.is_in(kept)), rows)
    )
    # The hours of a day tell rows apart too, but then every ticker has all of them.
    common = counts.filter(series.is_in(kept))["rows"].sum() > len(rows) / 2
    return kept if common and 10 * left < repeats else None
