"""The user's files, read and checked. Sealed rows are among them, so none is ever previewed.

Research code is imported inside each stage's function, here and in the other stage modules, so that
a run with nothing to compute does not pay for loading it.
"""

from concurrent.futures import Future, ThreadPoolExecutor

from panelgrove.cache.capacity import BLOCK_CELLS, require_capacity, require_room_for_keys
from panelgrove.cache.entry import Part
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import Build, Check, Stage, once
from panelgrove.inputs.files import input_files

UNIQUE_KEYS = Check("unique_keys", "Every row has a date and a firm, and no pair is repeated.")
FINITE = Check("finite_values", "No value is infinite.")
PLAUSIBLE = Check("plausible_returns", "Returns are decimals that a security could have earned.")


def _panel(build: Build, pool: Pool) -> None:
    from panelgrove.inputs import open_panel
    from panelgrove.panel import checks

    study, draft = build.study, build.draft
    require_room_for_keys(input_files(study)["panel"])
    source = open_panel(study)
    require_capacity(source.keys, len(source.features), study)
    build.check(UNIQUE_KEYS, checks.unique_keys(source.keys, study.panel.path))
    parts: list[Future[dict[str, Part]]] = []
    with ThreadPoolExecutor(1) as writer:
        for number, block in enumerate(source.blocks(BLOCK_CELLS, build.scratch)):
            build.check(FINITE, checks.finite_values(block, study.panel.path))
            if parts:
                # One block is written while the next is read; waiting here bounds the memory.
                parts[-1].result()
            parts.append(writer.submit(draft.write_block, number, {"panel": block}))
    draft.add_blocks([part.result() for part in parts])
    draft.figures = {"features": len(source.features), "firms": source.keys["symbol"].n_unique()}


def _label(build: Build, pool: Pool) -> None:
    from panelgrove.inputs import read_label
    from panelgrove.panel import checks

    study = build.study
    require_room_for_keys(input_files(study)["label"])
    label, path = read_label(study), study.label.path or study.panel.path
    build.check(UNIQUE_KEYS, checks.unique_keys(label, path))
    build.check(FINITE, checks.finite_values(label, path))
    build.check(PLAUSIBLE, checks.plausible_returns(label, study))
    build.draft.write(label=label)


def _market(build: Build, pool: Pool) -> None:
    from panelgrove.inputs import read_market
    from panelgrove.panel import checks

    assert build.study.market is not None
    market = read_market(build.study)
    build.check(FINITE, checks.finite_values(market, build.study.market.path))
    build.draft.write(market=market)


PANEL = Stage(
    "panel",
    "inputs",
    "The firms' features, keyed by period and firm, in blocks of whole dates.",
    once(_panel),
    settings=("panel", "label"),
    files=lambda study: input_files(study)["panel"],
    checks=(UNIQUE_KEYS, FINITE),
)
LABEL = Stage(
    "label",
    "inputs",
    "The returns or prices that labels are built from.",
    once(_label),
    settings=("panel", "label"),
    files=lambda study: input_files(study)["label"],
    checks=(UNIQUE_KEYS, FINITE, PLAUSIBLE),
)
MARKET = Stage(
    "market",
    "inputs",
    "The daily market index, and its volatility index if there is one.",
    once(_market),
    settings=("market",),
    files=lambda study: input_files(study)["market"],
    checks=(FINITE,),
)
