"""The study as it is now, in the terms of the holdout record."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import polars as pl

from panelgrove.cache.digest import value_digest
from panelgrove.cache.runner import Runner
from panelgrove.panel.calendar import DEVELOPMENT
from panelgrove.records.events import Event


def present_event(runner: Runner, kind: str = "run", reason: str | None = None) -> Event:
    study, ranked, labels = runner.study, runner.require("labeled_panel"), runner.require("label")
    label, calendar = study.label, ranked.read("calendar")
    development = calendar.filter(part=DEVELOPMENT)
    file = label.path or study.panel.path
    with suppress(ValueError):
        # No relative path leads to another drive.
        file = Path(os.path.relpath(file, runner.location.study_file.parent))
    return Event.model_validate(
        {
            "kind": kind,
            "reason": reason,
            "seal": ranked.read("seal").item(),
            "last": study.holdout.last,
            "frequency": study.panel.frequency,
            "data_end": calendar["known_time"].max(),
            "label_file": file.as_posix(),
            "label_mark": _mark(labels.folder / labels.tables["label"].parts[0].file),
            "label_column": label.column,
            "label_read_to": development[
                "known_time" if label.from_later_rows else "timestamp"
            ].max(),
            "label_lead": label.horizon if label.timing == "forward" else 0,
            **runner.identity(),
        }
    )


@lru_cache(maxsize=4)
def _mark(stored: Path) -> str:
    """Rounded, so that the same data saved as text give the same mark."""
    rows = pl.scan_parquet(stored, glob=False).drop_nulls("value")
    first = rows.filter(pl.col("timestamp") == pl.col("timestamp").min())
    return value_digest(first.select(pl.col("value").round(4).sort()).collect()["value"].to_list())
