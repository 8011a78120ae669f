"""What each model did on validation periods, kept so that live scores need not refit the folds."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.cache.durable import write_durably
from panelgrove.cache.runner import Runner
from panelgrove.cache.sources import results_digest
from panelgrove.records.history import history_folder
from panelgrove.study.live import without_live

FORMAT = 1
KEYS = ["model", "timestamp"]
SCHEMA = {"model": pl.String, "timestamp": pl.String} | dict.fromkeys(
    ("ic", "net", "traded"), pl.Float64
)

Columns = dict[str, list[Any]]


def validation_record(runner: Runner) -> Columns | None:
    """The columns of `SCHEMA`: the current ones, or else the last published with these settings."""
    if (current := _current(runner)) is not None:
        return current
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(_file(runner).read_bytes())
        if kept["format"] == FORMAT:
            return {name: kept[name] for name in SCHEMA}
    return None


def keep_validation(runner: Runner) -> None:
    if (current := _current(runner)) is not None:
        path, text = _file(runner), json.dumps({"format": FORMAT, **current}).encode()
        if not path.exists() or path.read_bytes() != text:
            write_durably(path, text)


def as_frame(record: Columns | None) -> pl.DataFrame:
    return pl.DataFrame(record, SCHEMA).with_columns(pl.col("timestamp").str.to_date("%Y-%m-%d"))


def _current(runner: Runner) -> Columns | None:
    models, portfolios = runner.current("model_scores"), runner.current("portfolio_scores")
    if models is None or portfolios is None:
        return None
    returns = portfolios.read("portfolio_returns", [*KEYS, "net", "traded"])
    rows = models.read("model_ic", [*KEYS, "ic"]).join(returns, on=KEYS, how="left").sort(KEYS)
    return rows.cast({"timestamp": pl.String}).fill_nan(None).to_dict(as_series=False)


def _file(runner: Runner) -> Path:
    location, digest = runner.location, results_digest(without_live(runner.study))
    return (
        history_folder(location.folder, location.study_file.stem) / "validation" / f"{digest}.json"
    )
