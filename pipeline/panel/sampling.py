"""The firms of a quick run."""

import polars as pl
import xxhash


def sample_firms(symbols: pl.Series, count: int) -> pl.Series:
    """Choose `count` of the firms by a hash of the identifier, which knows nothing of survival."""
    firms = symbols.unique()
    hashes = [xxhash.xxh3_64_intdigest(str(firm).encode()) for firm in firms]
    return firms.gather(pl.Series(hashes, dtype=pl.UInt64).arg_sort().head(count))
