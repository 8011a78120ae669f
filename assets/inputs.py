"""The user's files, read and checked. Sealed rows are among them, so none is ever shown.

Research code is imported inside each stage's function, here and in the other stage modules, so that
a run with nothing to compute does not pay for loading it.
"""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.entry import Part
from panelgrove.cache.progress import PROGRESS
from panelgrove.cache.stage import stage
from panelgrove.inputs.capacity import BLOCK_CELLS, require_capacity, require_room_for_keys
from panelgrove.inputs.files import label_files, market_files, panel_files
from panelgrove.inputs.names import ROLE_SETTINGS
from panelgrove.study import Study

UNIQUE_KEYS = Check("unique_keys", "Every row has a date and a firm, and no pair is repeated.")
FINITE = Check("finite_values", "No value is infinite.")
PLAUSIBLE = Check("plausible_returns", "Returns are decimals that a security could have earned.")
COSTS = Check("plausible_costs", "Costs, volumes and volatilities are in their units, from 0.")
PANEL_CHECKS = (UNIQUE_KEYS, FINITE, COSTS)
LABEL_CHECKS = (UNIQUE_KEYS, FINITE, PLAUSIBLE)
WRITERS = 2

_log = logging.getLogger("panelgrove.inputs")


def show_notes(build: Build, notes: list[str]) -> None:
    """What a reader left out or converted goes to the terminal and to the asset's metadata."""
    for note in notes:
        _log.warning("Note: %s", note)
    if notes:
        build.show({"notes": "\n".join(notes)})


@contextmanager
def without_notes() -> Iterator[None]:
    """Keep the readers quiet, while they read copies of files whose notes were already shown."""
    level = _log.level
    _log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        _log.setLevel(level)


def _warn_of_few_firms(keys: pl.DataFrame, study: Study) -> None:
    from panelgrove.panel import checks

    if problem := checks.enough_firms(keys, study):
        _log.warning("Warning: %s", problem)


def store_panel(
    keys: pl.DataFrame, features: int, blocks: Iterable[pl.DataFrame], study: Study, build: Build
) -> None:
    """Make `PANEL_CHECKS` of a panel, and write its blocks."""
    from panelgrove.panel import checks

    path = study.panel.path
    build.refuse_early(partial(require_capacity, keys, features))
    build.check(UNIQUE_KEYS, checks.unique_keys(keys, path))
    parts: list[Future[dict[str, Part]]] = []
    has_costs = False
    PROGRESS.expect(0, "blocks")
    with ThreadPoolExecutor(WRITERS) as writer:
        for number, block in enumerate(blocks):
            build.check(FINITE, checks.finite_values(block, path))
            build.check(COSTS, checks.plausible_costs(block, study))
            has_costs = has_costs or checks.has_costs(block, study)
            if len(parts) >= WRITERS:
                # Blocks are written while the next is read; waiting here bounds the memory.
                parts[-WRITERS].result()
            parts.append(writer.submit(build.draft.write_block, number, {"panel": block}))
            PROGRESS.count_one()
    build.check(COSTS, None, judged=has_costs)
    build.draft.add_blocks([part.result() for part in parts])
    build.refuse_early(partial(_warn_of_few_firms, keys))
    build.show({"features": features, "firms": keys["symbol"].n_unique()})


def store_label(rows: pl.DataFrame, path: Path, study: Study, build: Build) -> None:
    """Make `LABEL_CHECKS` of the returns or prices that came from `path`, and write them."""
    from panelgrove.panel import checks

    build.check(UNIQUE_KEYS, checks.unique_keys(rows, path))
    build.check(FINITE, checks.finite_values(rows, path))
    bounded = checks.has_single_returns(study)
    build.check(PLAUSIBLE, checks.plausible_returns(rows, study), judged=bounded)
    # As a block it counts as unordered, so shuffling the file recomputes nothing below.
    build.draft.add_blocks([build.draft.write_block(0, {"label": rows})])


@stage(
    group="inputs",
    settings=(*ROLE_SETTINGS, "label"),
    files=panel_files,
    checks=PANEL_CHECKS,
    sealed=True,
)
def panel(settings: Study, build: Build) -> None:
    """The firms' features, keyed by period and firm, in blocks of whole dates."""
    from panelgrove.inputs import open_panel

    require_room_for_keys(build.files)
    source = open_panel(settings)
    blocks = source.blocks(BLOCK_CELLS, build.scratch)
    store_panel(source.keys, len(source.features), blocks, settings, build)
    show_notes(build, source.notes())


@stage(
    group="inputs",
    settings=(*ROLE_SETTINGS, "label"),
    files=label_files,
    checks=LABEL_CHECKS,
    sealed=True,
)
def label(settings: Study, build: Build) -> None:
    """The returns or prices that labels are built from."""
    from panelgrove.inputs import read_label

    require_room_for_keys(build.files)
    notes: list[str] = []
    rows, path = read_label(settings, notes), settings.label.path or settings.panel.path
    store_label(rows, path, settings, build)
    show_notes(build, notes)


@stage(group="inputs", settings="market", files=market_files, checks=(FINITE,), sealed=True)
def market(settings: Study, build: Build) -> None:
    """The daily market index, and its volatility index if there is one."""
    from panelgrove.inputs import read_market
    from panelgrove.panel import checks

    notes: list[str] = []
    days = read_market(settings, notes)
    build.check(FINITE, checks.finite_values(days, build.files[0]))
    show_notes(build, notes)
    build.draft.write(market=days)
