"""What is held before the orders: a file of positions, or the last book that was published."""

from fractions import Fraction

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.panel.histories import spelled_like
from panelgrove.study.live import HoldingsSettings

_SETTING = "live.holdings"
_MOST_SHARES = 1e15
_SMALLEST_SPLIT = 1.09
"""A smaller step between the adjusted and the traded price is taken for a dividend."""


def read_holdings(settings: HoldingsSettings, symbols: pl.Series, notes: list[str]) -> pl.DataFrame:
    """symbol, spelt as among `symbols`, and the whole shares `held`. A firm's rows are added up."""
    file = DataFile(path := settings.path, settings, _SETTING, ["symbol", "shares"])
    firm, amount = (file.column(name, _SETTING) for name in ("symbol", "shares"))
    if not any(len(names) for names, _ in file.batches([firm, amount])):
        return pl.DataFrame(schema={"symbol": pl.String, "held": pl.Int64})
    names, shares = file.read([firm, amount])
    names = spelled_like(file.firms(firm, names), symbols).cast(pl.String)
    by_case = {name.casefold(): name for name in symbols} | {name: name for name in symbols}
    names = pl.Series([by_case.get(n) or by_case.get((n or "").casefold(), n) for n in names])
    rows = pl.DataFrame({"symbol": names, "held": file.numbers(amount, shares, file.style())})
    notes += file.notes()
    counted = (pl.col("held").abs() < _MOST_SHARES).fill_null(False)
    for symbol in rows.filter(~counted)["symbol"]:
        raise InputError(
            f"{path} has no number of shares for {symbol}. Give it, or remove the row."
        )
    rows = (
        rows.group_by("symbol").agg(pl.col("held").sum().cast(pl.Int64)).filter(pl.col("held") != 0)
    )
    if len(rows) and not rows["symbol"].is_in(symbols.implode()).any():
        raise InputError(
            f"No symbol in {path}, such as {rows['symbol'].min()!r}, has a price. Write them as "
            f"the prices do, like {symbols[0]!r}."
        )
    return rows


def carried(
    last: pl.DataFrame, growth: pl.DataFrame | None, quotes: pl.DataFrame | None, capital: float
) -> pl.DataFrame:
    """symbol and held_weight of the last `orders` once filled or, with `quotes`, the shares `held`.

    Args:
        last: The last period's orders.
        growth: symbol, and what a unit of money in it has become. None if that is sealed.
        quotes: symbol and its latest price.
        capital: The fund's.
    """
    rows = drifted(last.drop("held_weight").rename({"target_weight": "weight"}), growth)
    if quotes is None:
        return rows.select("symbol", held_weight="weight").filter(pl.col("held_weight") != 0)
    rows = rows.join(quotes.select("symbol", now="price"), on="symbol", how="left")
    shares = pl.col("weight") * capital / pl.col("now")
    if growth is not None:
        step = pl.col("price") * pl.col("growth") / pl.col("now")
        shares = pl.coalesce(pl.col("target") * step.map_elements(_split, pl.Float64), shares)
    priced = pl.col("price").is_not_null() | pl.col("target").is_null()
    held = rows.select(
        "symbol", held=pl.coalesce(pl.when(priced).then(shares.round().cast(pl.Int64)), "target")
    )
    return held.filter(pl.col("held") != 0)


def drifted(book: pl.DataFrame, growth: pl.DataFrame | None) -> pl.DataFrame:
    """Each `weight` times its firm's `growth`, which is 1 where it is unknown."""
    if growth is None:
        return book
    rows = book.join(growth, on="symbol", how="left", maintain_order="left")
    return rows.with_columns(pl.col("weight") * pl.col("growth").fill_null(1))


def _split(step: float) -> float:
    """The new shares for each old one, without the dividends that the same step holds."""
    size = max(step, 1 / step)
    ratio = (
        1.0
        if size < _SMALLEST_SPLIT
        else float(Fraction(size).limit_denominator(max(1, int(12 / size))))
    )
    return ratio if step > 1 else 1 / ratio


def uncertain_start(held: pl.DataFrame, start: str, *, scored_before: bool) -> str | None:
    """Say so if what the orders `start` from may not be what is really `held`."""
    unpriced = ", ".join(held.filter(pl.col("held_weight").is_null())["symbol"])
    sealed = start == "undrifted" and "held" in held.columns and len(held)
    sentences = {
        f"Held without a price, so in no order and no exposure: {unpriced}.": unpriced,
        "The returns since the last orders are sealed, so `held` is their weights at today's "
        "prices, and not their shares. Give live.holdings before you send these orders.": sealed,
        "The last period was stored without orders, so these start from an empty book. If you "
        "hold positions, give live.holdings.": start == "nothing" and scored_before,
    }
    return " ".join(words for words, applies in sentences.items() if applies) or None
