"""Every period that was ever scored, with its orders and what it earned: a Parquet file each.

A period's files are written once, by a run that is about to publish them. If it is scored again,
the latest version is kept beside the first, since the next trades start from what was published.
"""

import os
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Literal, Self

import polars as pl
from filelock import FileLock

from panelgrove.cache.durable import write_durably
from panelgrove.cache.entry import parquet_bytes
from panelgrove.cache.location import Location
from panelgrove.cache.runner import Runner
from panelgrove.cache.sources import results_digest
from panelgrove.errors import InputError
from panelgrove.panel.periods import period_end
from panelgrove.records.history import history_folder, read_kept
from panelgrove.study import Study
from panelgrove.study.live import live_settings

FORMAT = 2
STAMPS = ("stored_at", "before_label", "fit_on", "settings_digest", "data_digest", "traded_model")
"""The columns that `score_history` has beside those of `scores`."""
UNPUBLISHED = ("format", "series", "data_file")
_SINCE_2 = ("traded_model", "series", "data_file")

Kind = Literal["", "orders", "judged", "latest", "latest_orders"]


def now() -> datetime:
    return datetime.now(UTC)


def series_of(study: Study) -> str:
    """Periods of another length, or of a sample of the firms, make a history of their own."""
    sample = study.panel.sample_firms
    return study.panel.frequency + (f"-{sample}-firms" if sample else "")


def data_file(location: Location, study: Study) -> str:
    """The study's data as seen from its results, by which a renamed study knows its history."""
    with suppress(ValueError):
        return Path(os.path.relpath(study.panel.path, location.folder)).as_posix()
    return study.panel.path.as_posix()


class ScoreHistory:
    """A study's stored periods: a file of scores for each, and a subfolder for each other kind."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def at(cls, location: Location, study: Study | None = None) -> Self:
        study, home = study or location.load(), _home(location)
        main, own = cls(home / "scores"), cls(home / f"scores-{series_of(study)}")
        return own if own.files() or not main._suits(study) else main

    def _suits(self, study: Study) -> bool:
        whole = study.panel.sample_firms is None
        if not (files := self.files()):
            return whole
        newest = read_period(files[max(files)]).row(0, named=True)
        if newest["series"] is not None:
            return bool(newest["series"] == series_of(study))
        dates = pl.Series(list(files))
        fits = 2 * (period_end(dates, study.panel.frequency) == dates).sum() >= len(dates)
        return bool((whole and fits) or newest["settings_digest"] == results_digest(study))

    def files(self, kind: Kind = "") -> dict[date, Path]:
        """Each stored period's file, oldest first."""
        found = {}
        for path in sorted((self.folder / kind).glob("????-??-??.parquet")):
            with suppress(ValueError):
                found[date.fromisoformat(path.stem)] = path
        return found

    def published(self, before: date = date.max) -> tuple[Path | None, Path | None]:
        """The scores and the orders of the last period before a day, as last published."""
        if (day := max((day for day in self.files() if day < before), default=None)) is None:
            return None, None
        if day in (latest := self.files("latest")):
            return latest[day], self.files("latest_orders").get(day)
        return self.files()[day], self.files("orders").get(day)

    def add(self, period: pl.DataFrame, orders: pl.DataFrame, judged: pl.DataFrame) -> None:
        """Store what is not there yet.

        Args:
            period: The table `scores`, with the `STAMPS` and the `UNPUBLISHED` columns.
            orders: The table `orders`.
            judged: Rows of `live_record`, with their format and digests.
        """
        day = period["timestamp"][0]
        self.folder.mkdir(parents=True, exist_ok=True)
        # The run's own lock is in the store, which may be deleted under it.
        with FileLock(self.folder / ".lock"):
            scores, book = self.published(before=day + timedelta(days=1))
            kinds: tuple[Kind, ...] = ("orders", "")
            if day in self.files():
                same = scores and read_period(scores).drop(STAMPS).equals(period.drop(STAMPS))
                same = same and book and read_kept(book).equals(orders)
                kinds = () if same else ("latest_orders", "latest")
            # The scores come last, since their file is what makes a period count as stored.
            for kind, rows in zip(kinds, (orders, period), strict=False):
                write_durably(self.folder / kind / f"{day}.parquet", parquet_bytes(rows))
            for (earlier,), rows in judged.partition_by("timestamp", as_dict=True).items():
                if not (path := self.folder / "judged" / f"{earlier}.parquet").exists():
                    write_durably(path, parquet_bytes(rows))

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


def _home(location: Location) -> Path:
    return history_folder(location.folder, location.study_file.stem)


def keep_scores(runner: Runner) -> None:
    """Store the period that is about to be published, and the periods that it judged."""
    if "score_history" in runner.graph and (entry := runner.current("score_history")):
        runner.sources.require_unchanged()
        orders = runner.require("orders").read("orders")
        history = ScoreHistory.at(runner.location, runner.study)
        history.add(entry.read("period"), orders, entry.read("judged"))


def follow_rename(runner: Runner) -> None:
    """Take over the scores of the same data that were stored under a study file which is gone."""
    location, home = runner.location, _home(runner.location)
    if any(home.glob("scores*/*.parquet")):
        return
    studies = {path.stem for path in location.study_file.parent.glob("*.[yY]*[mM][lL]")}
    ours = (None, data_file(location, runner.study))
    newest = {
        path.parents[1]: path for path in sorted(home.parent.glob("*/scores*/[0-9]*.parquet"))
    }
    left = [f for f, path in newest.items() if f.name not in studies]
    left = [folder for folder in left if read_period(newest[folder])["data_file"][0] in ours]
    if len(left) > 1:
        raise InputError(
            f"{home.parent} holds scores of these data under {left[0].name} and {left[1].name}, "
            f"whose study files are gone. Rename this study's folder to {home.name}, or move them "
            "away to begin a new history."
        )
    for folder in left:
        for path in [*folder.glob("validation/*.json"), *folder.glob("scores*")]:
            (moved := home / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            path.replace(moved)
        runner.forget()


def read_period(path: Path) -> pl.DataFrame:
    """A period's scores, or its judged record. What its format did not hold is missing."""
    rows = read_kept(path)
    if rows.is_empty() or "format" not in rows.columns:
        raise InputError(f"{path} is not a stored period of scores. Move it out of that folder.")
    if rows["format"][0] not in (1, FORMAT):
        raise InputError(f"{path} was written by a later panelgrove. Upgrade to read it.")
    lacking = _SINCE_2 if rows["format"][0] == 1 else ()
    return rows.with_columns(pl.lit(None, pl.String).alias(name) for name in lacking)
