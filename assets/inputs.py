"""The user's files, read and checked. Sealed rows are among them, so none is ever shown.

Research code is imported inside each stage's function, here and in the other stage modules, so that
a run with nothing to compute does not pay for loading it.
"""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.capacity import BLOCK_CELLS, require_capacity, require_room_for_keys
from panelgrove.cache.entry import Part
from panelgrove.cache.progress import PROGRESS
from panelgrove.cache.stage import stage
from panelgrove.inputs.files import label_files, market_files, panel_files
from panelgrove.study import Study

UNIQUE_KEYS = Check("unique_keys", "Every row has a date and a firm, and no pair is repeated.")
FINITE = Check("finite_values", "No value is infinite.")
PLAUSIBLE = Check("plausible_returns", "Returns are decimals that a security could have earned.")
COSTS = Check("plausible_costs", "No trading cost is negative.")

_log = logging.getLogger("panelgrove.inputs")


def show_notes(build: Build, notes: list[str]) -> None:
    """What a reader left out or converted goes to the terminal and to the asset's metadata."""
    for note in notes:
        _log.warning("Note: %s", note)
    if notes:
        build.show({"notes": "\n".join(notes)})


def warn_of_few_firms(keys: pl.DataFrame, study: Study) -> None:
    from panelgrove.panel import checks

    if problem := checks.enough_firms(keys, study):
        _log.warning("Warning: %s", problem)


@stage(
    group="inputs",
    settings=("panel", "label", "portfolio.cost_column"),
    files=panel_files,
    checks=(UNIQUE_KEYS, FINITE, COSTS),
    sealed=True,
)
def panel(settings: Study, build: Build) -> None:
    """The firms' features, keyed by period and firm, in blocks of whole dates."""
    from panelgrove.inputs import open_panel
    from panelgrove.panel import checks

    require_room_for_keys(build.files)
    source, path = open_panel(settings), settings.panel.path
    build.refuse_early(partial(require_capacity, source.keys, len(source.features)))
    build.check(UNIQUE_KEYS, checks.unique_keys(source.keys, path))
    parts: list[Future[dict[str, Part]]] = []
    PROGRESS.expect(0, "blocks")
    with ThreadPoolExecutor(1) as writer:
        for number, block in enumerate(source.blocks(BLOCK_CELLS, build.scratch)):
            build.check(FINITE, checks.finite_values(block, path))
            build.check(COSTS, checks.plausible_costs(block, settings))
            if parts:
                # One block is written while the next is read; waiting here bounds the memory.
                parts[-1].result()
            parts.append(writer.submit(build.draft.write_block, number, {"panel": block}))
            PROGRESS.advance()
    build.draft.add_blocks([part.result() for part in parts])
    show_notes(build, source.notes())
    build.refuse_early(partial(warn_of_few_firms, source.keys))
    build.show({"features": len(source.features), "firms": source.keys["symbol"].n_unique()})


@stage(
    group="inputs",
    settings=("panel", "label", "portfolio.cost_column"),
    files=label_files,
    checks=(UNIQUE_KEYS, FINITE, PLAUSIBLE),
    sealed=True,
)
def label(settings: Study, build: Build) -> None:
    """The returns or prices that labels are built from."""
    from panelgrove.inputs import read_label
    from panelgrove.panel import checks

    require_room_for_keys(build.files)
    notes: list[str] = []
    rows, path = read_label(settings, notes), settings.label.path or settings.panel.path
    build.check(UNIQUE_KEYS, checks.unique_keys(rows, path))
    build.check(FINITE, checks.finite_values(rows, path))
    build.check(PLAUSIBLE, checks.plausible_returns(rows, settings))
    show_notes(build, notes)
    # As a block it counts as unordered, so shuffling the file recomputes nothing below.
    build.draft.add_blocks([build.draft.write_block(0, {"label": rows})])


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
