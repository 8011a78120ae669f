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
from panelgrove.study import Study
from panelgrove.study.live import without_live
from panelgrove.study.models import model_names

FORMAT = 2
STAGES = ("model_scores", "portfolio_scores", "fund_scores")
KEYS = ["model", "timestamp"]
SCHEMA = {"model": pl.String, "timestamp": pl.String} | dict.fromkeys(
    ("ic", "net", "traded"), pl.Float64
)

Columns = dict[str, Any]


def validation_record(runner: Runner) -> Columns | None:
    """The current record, or else the last that was published with these settings.

    It has the columns of `SCHEMA`. From format 2 it also has the rows of `portfolio_scores` and,
    with a fund, of `fund_scores` and `fund_record`.
    """
    if (current := _current(runner)) is not None:
        return current
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(_file(runner).read_bytes())
        if kept.pop("format") in (1, FORMAT) and SCHEMA.keys() <= kept.keys():
            return dict(kept)
    return None


def validate_once(runner: Runner) -> None:
    """Run validation, unless there is a record of it with these settings."""
    if "portfolio_scores" not in (validation_record(runner) or {}):
        runner.build_all(*(name for name in STAGES if name in runner.graph))
        runner.forget()


def stopped_models(record: Columns | None, study: Study) -> list[str]:
    """The models that validation stopped as suspected leaks. It gives every other a portfolio."""
    if record is None or "portfolio_scores" not in record:
        return []
    traded = {row["model"] for row in record["portfolio_scores"]}
    return [name for name in model_names(study.models) if name not in traded]


def keep_validation(runner: Runner) -> None:
    if (current := _current(runner)) is not None:
        path, text = _file(runner), json.dumps({"format": FORMAT, **current}).encode()
        if not path.exists() or path.read_bytes() != text:
            write_durably(path, text)


def as_frame(record: Columns | None) -> pl.DataFrame:
    rows = pl.DataFrame(record and {name: record[name] for name in SCHEMA}, SCHEMA)
    return rows.with_columns(pl.col("timestamp").str.to_date("%Y-%m-%d"))


def fund_record(rows: list[Columns], model: str) -> pl.DataFrame:
    """One model's part of the record's `fund_record`, as a fund reads it."""
    schema = {"known_time": pl.String, "ic": pl.Float64, "noise": pl.Float64}
    own = pl.DataFrame([row for row in rows if row["model"] == model], schema)
    return own.with_columns(pl.col("known_time").str.to_date("%Y-%m-%d"))


def _current(runner: Runner) -> Columns | None:
    if not all(runner.current(name) for name in STAGES if name in runner.graph):
        return None

    def plain(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.cast({pl.Date: pl.String}).fill_nan(None)

    models, portfolios = map(runner.require, STAGES[:2])
    returns = portfolios.read("portfolio_returns", [*KEYS, "net", "traded"])
    rows = models.read("model_ic", [*KEYS, "ic"]).join(returns, on=KEYS, how="left").sort(KEYS)
    holders = {"portfolio_scores": portfolios}
    if "fund_scores" in runner.graph:
        holders |= dict.fromkeys(("fund_scores", "fund_record"), runner.require("fund_scores"))
    tables = {name: plain(entry.read(name)).to_dicts() for name, entry in holders.items()}
    return plain(rows).to_dict(as_series=False) | tables


def _file(runner: Runner) -> Path:
    location, digest = runner.location, results_digest(without_live(runner.study))
    return (
        history_folder(location.folder, location.study_file.stem) / "validation" / f"{digest}.json"
    )
