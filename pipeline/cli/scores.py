"""What `panelgrove score` prints."""

from pathlib import Path

import polars as pl

from panelgrove.cache.manifest import table_file
from panelgrove.cli.terminal import say, show_table

AT_EACH_END = 3
COLUMNS = {
    "model": ("model", ""),
    "rank": ("rank", ","),
    "symbol": ("firm", ""),
    "score": ("score", "+.3f"),
    "weight": ("weight", "+.2%"),
    "reasons": ("reasons", ""),
}


def show_scores(folder: Path) -> None:
    scores, fits = (
        pl.read_parquet(folder / table_file(name), glob=False) for name in ("scores", "live_models")
    )
    ranked = scores.drop_nulls("rank").sort("model", "rank", "symbol")
    place, firms = pl.int_range(pl.len()).over("model"), pl.len().over("model")
    ends = ranked.filter((place < AT_EACH_END) | (place >= firms - AT_EACH_END))
    title = (
        f"The highest and lowest of {scores['symbol'].n_unique():,} firms on "
        f"{scores['timestamp'][0]}, fitted to {fits['train_end'][0]}"
    )
    show_table(title, ends, COLUMNS)
    notes = fits.select("model", "note").drop_nulls().iter_rows()
    say(*(f"{model}: {note}" for model, note in notes), "")
    say(f"Scores:  {folder / 'scores.csv'}", f"Page:    {folder / 'live.html'}")
