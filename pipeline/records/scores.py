"""Every period that was ever scored: a Parquet file each, written once and never again."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Self

import polars as pl
from filelock import FileLock

from panelgrove.cache.durable import write_durably
from panelgrove.cache.entry import parquet_bytes
from panelgrove.cache.location import Location
from panelgrove.errors import InputError
from panelgrove.records.history import history_folder, read_kept
from panelgrove.study import Study
from panelgrove.study.live import live_settings

FORMAT = 1
STAMPS = ("format", "stored_at", "before_label", "fit_on", "settings_digest", "data_digest")
"""The columns that a stored period has beside those of `scores`."""


def now() -> datetime:
    return datetime.now(UTC)


class ScoreHistory:
    """A study's stored scores, in a folder with a file for each period."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def at(cls, location: Location) -> Self:
        return cls(history_folder(location.folder, location.study_file.stem) / "scores")

    def files(self) -> dict[date, Path]:
        """Each stored period's file, oldest first."""
        found = {}
        for path in sorted(self.folder.glob("????-??-??.parquet")):
            with suppress(ValueError):
                found[date.fromisoformat(path.stem)] = path
        return found

    def add(self, scores: pl.DataFrame, *, labelled: bool, **about: str) -> None:
        """Store one period, unless it is there.

        Args:
            scores: The table `scores`.
            labelled: Whether the data held a label of this period already.
            about: `fit_on`, `settings_digest` and `data_digest`.
        """
        period = scores["timestamp"][0]
        self.folder.mkdir(parents=True, exist_ok=True)
        # The run's own lock is in the store, which may be deleted under it.
        with FileLock(self.folder / ".lock"):
            if period in (stored := self.files()):
                return
            # Data that were cut back held this period's label when the later one was scored.
            unseen = not labelled and all(earlier < period for earlier in stored)
            stamps = {"format": FORMAT, "stored_at": now(), "before_label": unseen, **about}
            rows = scores.with_columns(pl.lit(stamps[name]).alias(name) for name in STAMPS)
            write_durably(self.folder / f"{period}.parquet", parquet_bytes(rows))

    def overdue(self, newest: date, study: Study) -> str | None:
        """Say so if a later period should have arrived. The words stay the same as days pass."""
        live = live_settings(study)
        if live.max_age_days and (now().date() - newest).days > live.max_age_days:
            return (
                f"The panel ends on {newest}, more than {live.max_age_days} days ago. Deliver the "
                "missing periods, or raise live.max_age_days."
            )
        if (path := self.files().get(newest)) is None:
            return None
        scored, wait = read_period(path)["stored_at"][0], live.wait_days(study.panel.frequency)
        if now() - scored <= timedelta(days=wait):
            return None
        return (
            f"The panel still ends on {newest}, which was scored on {scored:%Y-%m-%d}, more than "
            f"{wait} days ago. Deliver the next period, or raise live.max_wait_days."
        )


def read_period(path: Path) -> pl.DataFrame:
    rows = read_kept(path)
    if rows.is_empty() or "format" not in rows.columns:
        raise InputError(f"{path} is not a stored period of scores. Move it out of that folder.")
    if rows["format"][0] != FORMAT:
        raise InputError(f"{path} was written by a later panelgrove. Upgrade to read it.")
    return rows
