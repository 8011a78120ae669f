"""Which firms are left when each date's smallest are left out."""

import numpy as np
import polars as pl

from panelgrove.panel.ranking import rank_dates


def large_firms(sizes: pl.Series, starts: np.ndarray, small_share: float) -> np.ndarray:
    """Whether each row has a size, and one above its date's smallest `small_share`."""
    ranks = rank_dates([sizes], starts)[0]
    counts = np.add.reduceat(ranks > 0, starts[:-1], dtype=np.int64)
    return (ranks - 1) / np.repeat(counts, np.diff(starts)) >= small_share
