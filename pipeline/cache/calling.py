"""Calls a stage's function: fills its arguments, and stores what it returns."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.graph import Argument
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import Stage, require_name
from panelgrove.errors import InputError, refusing_exit
from panelgrove.numerics.parallel import as_worker
from panelgrove.panel.frames import to_polars

Attempt = tuple[Entry, dict[str, str | None], Exception | None]


def call_each(
    stage: Stage, arguments: Sequence[tuple[Argument, Stage]], builds: list[Build], pool: Pool
) -> list[Attempt]:
    """Folds go to the pool, unless the stage hands it work itself."""
    pool.connect()
    spreads = "pool" in stage.parameters
    work = partial(call, stage, arguments, pool if spreads else None)
    with as_worker(pool.threads):
        if not stage.per_fold:
            return [work(builds[0])]
        at_once = min(map(stage.at_once, builds)) if stage.at_once else None
        spread = pool.map_here if spreads else pool.map
        return spread(work, builds, at_once=at_once, unit="folds")


def call(
    stage: Stage, arguments: Sequence[tuple[Argument, Stage]], pool: Pool | None, build: Build
) -> Attempt:
    """A worker fills a copy of the build, so what it recorded is sent back, with any failure."""
    try:
        provided = {"settings": build.settings, "fold": build.fold, "build": build, "pool": pool}
        given: dict[str, Any] = {k: v for k, v in provided.items() if k in stage.parameters}
        for argument, maker in arguments:
            entry = build.inputs[maker.name]
            given[argument.name] = load(entry, maker, argument.name, argument.annotation)
        with refusing_exit():
            _keep(stage(**given), stage, build)
    except Exception as error:
        return build.draft, build.outcomes, error
    return build.draft, build.outcomes, None


def load(entry: Entry, maker: Stage, name: str, annotation: object) -> Any:
    """What an argument called `name` receives, in the form that its annotation asks for.

    A stage's name stands for the table of that name, or else for the first that it exports.
    """
    kind = annotation if isinstance(annotation, str) else repr(annotation)
    words = set(re.findall(r"\w+", kind))
    if "Entry" in words:
        return entry

    def frame(table: str) -> Any:
        rows = entry.read(table)
        if words & {"pandas", "pd"}:
            return rows.to_pandas()
        return rows.lazy() if "LazyFrame" in words else rows

    exported = maker.exported(entry.tables)
    if name == maker.name and words & {"dict", "Dict", "Mapping"}:
        return {table: frame(table) for table in exported}
    if name in entry.tables:
        return frame(name)
    if name != maker.name or not exported:
        raise InputError(f"{maker.name} is current, but gave no table '{name}' for this study.")
    return frame(exported[0])


def _keep(result: object, stage: Stage, build: Build) -> None:
    if result is None:
        return
    tables = result if isinstance(result, Mapping) else {stage.name: result}
    unexported = stage.exports and not stage.exported([*tables, *build.draft.tables])
    if unexported and not isinstance(result, Mapping):
        raise InputError(
            f"A lone frame takes its stage's name, {stage.name}, which is not among that stage's "
            f"exports. Give the two one name, or return {{'{stage.tables[0].name}': frame}}."
        )
    for name, table in tables.items():
        require_name(name)
        table = table.collect() if isinstance(table, pl.LazyFrame) else table
        rows = to_polars(table, f"The table '{name}' of the stage {stage.name}")
        if build.fold is not None and "fold" not in rows.columns:
            rows = rows.select(pl.repeat(build.fold.fold, pl.len()).alias("fold"), pl.all())
        build.draft.write(**{name: rows})
