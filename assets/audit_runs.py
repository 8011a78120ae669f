"""The audit's further runs of a study: on scrambled files, on spliced rows, and on marked joins."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from panelgrove.assets.inputs import without_notes
from panelgrove.audit.comparison import Cut
from panelgrove.audit.own_calendar import OwnCalendar, wrong_time
from panelgrove.audit.scrambled_series import redraw
from panelgrove.audit.scrambling import write_join, write_scrambled
from panelgrove.cache.entry import Entry, Part, Table
from panelgrove.cache.runner import Runner
from panelgrove.cache.settings import settings_values
from panelgrove.cache.sources import Sources
from panelgrove.cache.stage import Stage
from panelgrove.cache.store import slot
from panelgrove.inputs.joined import read_joined
from panelgrove.panel.keys import KEYS
from panelgrove.study import Study
from panelgrove.study.join import JoinSettings

log = logging.getLogger(__name__)

_SPLICED = ("labeled_panel", "ic_timeseries", "market")


@contextmanager
def _run(real: Runner, study: Study, folder: Path) -> Iterator[Runner]:
    other = real.aside(study, real.graph)
    other.sources = Sources()
    with without_notes():
        yield other
    for each in (folder, other.location.folder):
        shutil.rmtree(each)


@contextmanager
def scrambled(real: Runner, cut: date, seed: int = 0) -> Iterator[Runner]:
    """A runner on copies of the files, in which all that follows the cut is different."""
    log.info("Running it again, with everything not known by %s replaced.", cut)
    folder = real.store.scratch()
    with _run(real, write_scrambled(real.study, cut, folder, seed, True), folder) as other:
        yield other


def from_fold(other: Runner, real: Runner, stages: list[str], fold: int) -> None:
    """Let a runner end at this fold, with the real results of the earlier ones."""
    other.folds = range(fold + 1)
    for name in filter(lambda name: real.graph[name].per_fold, stages):
        other.entries |= {slot(name, f): real.require(name, [f]) for f in range(fold)}


def adopt(other: Runner, real: Runner, name: str) -> None:
    """Take a built-in stage's real result if its settings and all its inputs are the same."""
    stage, pair = real.graph[name], (real, other)
    given = [
        [
            settings_values(r.study, stage.settings),
            *(r.require(n).digest for n in r.graph.needs[name]),
        ]
        for r in pair
    ]
    if stage.built_in and not stage.sealed and given[0] == given[1]:
        other.entries |= {slot(name, f): real.require(name, [f]) for f in real.folds_of(name)}


def score_unchecked(runner: Runner, names: list[str]) -> None:
    """Build live stages whatever their checks say of the newest delivery, which may be noise."""
    runner.graph = runner.graph.replacing(*(_unchecked(runner.graph[name]) for name in names))
    runner.build_all(*names)


def _unchecked(stage: Stage) -> Stage:
    @wraps(stage.function)
    def unchecked(**given: Any) -> Any:
        outcomes = given["build"].outcomes
        given["build"].check = lambda check, *_, **__: outcomes.setdefault(check.name)
        return stage.function(**given)

    return replace(stage, function=unchecked, before=None)


def can_splice(donor: Runner, stages: list[str]) -> bool:
    """Whether the stages reach the files only through results that `spliced` replaces."""
    graph = donor.graph
    needed = [name for name in graph.upstream(*stages) if not graph[name].sealed]
    readers = {name for name in needed if any(graph[n].sealed for n in graph.needs[name])}
    made = all(name in donor.entries for name in _SPLICED if name in graph.upstream(*stages))
    return made and readers <= {"labeled_panel", "market_features"}


@contextmanager
def spliced(real: Runner, donor: Runner, cut: Cut) -> Iterator[Runner]:
    """A runner whose stored rows are real up to the cut, and after it those of the `donor`, which
    was cut earlier. No file is read or ranked again."""
    log.info("Fitting fold %s again, with everything not known by %s replaced.", cut.fold, cut.day)
    folder = real.store.scratch()
    with _run(real, real.study, folder) as other:
        kept = [name for name in real.graph if real.graph[name].sealed or name == "folds"]
        other.entries = {name: real.entries[name] for name in kept if name in real.entries}
        for name in filter(donor.entries.__contains__, _SPLICED):
            known, later, draft = real.require(name), donor.require(name), Entry(folder=folder)
            for table in known.tables:
                draft.tables[table] = _splice(known, later, draft, name, table, cut)
            other.entries[name] = draft
        yield other


def _splice(known: Entry, later: Entry, draft: Entry, stage: str, table: str, cut: Cut) -> Table:
    def parts(entry: Entry) -> list[Part]:
        found = entry.tables[table].parts if table in entry.tables else []
        return [part.model_copy(update={"file": str(entry.folder / part.file)}) for part in found]

    if table == "calendar" or "timestamp" not in known.tables[table].columns:
        return Table.of(parts(known))
    last = cut.labelled_to if stage == "ic_timeseries" else cut.day
    last = cut.decided_to if table in ("labeled_panel", "levels") else last
    whole, dated = min(last, cut.labelled_to), pl.col("timestamp")
    before = [part for part in parts(known) if part.last and part.last <= whole]
    after = [part for part in parts(later) if part.first and part.first > last]
    start = max((part.last + timedelta(days=1) for part in before if part.last), default=date.min)
    rows = known.read_dates(table, start, last)
    if table == "labeled_panel":
        unknown, rng = rows["known_time"] > cut.day, np.random.default_rng(cut.fold)
        noise = redraw(rows["label"], unknown, rng.normal(0, 0.05, len(rows)), rng)
        outcomes = rows.select("^(label|target).*$")
        rows = rows.with_columns(
            noise.cast(old.dtype).zip_with(unknown, old).alias(old.name) for old in outcomes
        )
    across = [part for part in parts(later) if part.overlaps(last, last)]
    rows = pl.concat([rows, *(later.read_part(part).filter(dated > last) for part in across)])
    written = [draft.write_block(0, {table: rows})[table]]
    return Table.of([*before, *written[: len(rows) or not (before or after)], *after])


def wrong_dates(real: Runner) -> str | None:
    """Hold the study's calendar and its joins to the audit's own rules, on every date."""
    panel, label = real.require("panel"), real.require("label")
    stated = panel.read("panel", ["timestamp", "stated"]).group_by("timestamp").max()
    days = pl.concat([stated["timestamp"], label.read("label", ["timestamp"])["timestamp"]])
    own = OwnCalendar(real.study, days.unique().sort())
    trading = label.read("trading_days").to_series() if "trading_days" in label.tables else None
    times = own.times(stated, trading)
    calendar = real.require("labeled_panel").read("calendar").filter(part="development")
    return wrong_time(calendar, times) or _early_figure(real, own, times)


def _early_figure(real: Runner, own: OwnCalendar, times: pl.DataFrame) -> str | None:
    """Join copies whose figures are the days on which they became public, and see who got them.

    A cut would show a figure that is used a month early only if it fell in that month.
    """
    study, copies, marks = real.study, [], dict[str, JoinSettings]()
    if not study.panel.join:
        return None
    folder = real.store.scratch()
    for number, join in enumerate(study.panel.join):
        file = read_joined(join, study)
        public = own.public_from(file.rows["timestamp"], join.lag).to_physical().cast(pl.Float64)
        rows = file.rows.with_columns(public.alias(column) for column in file.names)
        copies.append(write_join(rows, file.names, join, folder / f"{number}.parquet"))
        marks |= dict.fromkeys(list(file.names)[:1], join)
    marked = study.model_copy(update={"panel": study.panel.model_copy(update={"join": copies})})
    with _run(real, marked, folder) as other:
        other.entries = {name: real.require(name) for name in real.graph.upstream("panel", "label")}
        other.build_all("joined_features")
        rows = other.require("joined_features").read("joined", [*KEYS, *marks])
    rows = rows.join(times, on="timestamp", maintain_order="left")
    for column, join in marks.items():
        day = pl.col(column).cast(pl.Int32).cast(pl.Date)
        early = rows.filter(day > pl.col("decision_time"))
        for used, due in early.select("decision_time", day).head(1).rows():
            return (
                f"{len(early):,} rows use a figure of {join.path.name} before its lag has passed, "
                f"such as one on {used} that is public on {due}"
            )
    return None
