"""CRSP marks a bid-ask midpoint with a minus sign, in a price and so in a market value."""

import polars as pl

SIZES = ("me", "market_cap", "marketcap", "mktcap", "market_equity", "mcap", "mthcap", "dlycap")
SIGNABLE = (*SIZES, "mve", "prc", "altprc", "price", "bidlo", "askhi", "mthprc", "dlyprc")


def looks_signed(values: pl.Series) -> bool:
    """Whether the signs are flags. Logs and scores are small, and a missing code is one number."""
    negative = values.filter(values < 0)
    if negative.n_unique() < 3 or len(negative) > 0.9 * values.count():
        return False
    size = pl.lit(values).abs()
    return bool(pl.select((size.median() > 2) & (size.max() > 25)).item())
