"""The labelled development rows and the folds. Nothing downstream can reach a sealed row."""

from dataclasses import asdict
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.assets.ranks import ranked_tables
from panelgrove.cache.entry import Entry, Part
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import Build, Check, Stage, once
from panelgrove.errors import GuardError
from panelgrove.study import Study

if TYPE_CHECKING:
    from panelgrove.panel import Timeline

KEYS = ["timestamp", "symbol"]
RETURNS_PER_PART = 100_000

ONE_TO_ONE = Check("one_to_one_join", "Each panel row meets exactly one label row.")
SEAL = Check("holdout_seal", "Everything here was known before the holdout starts.", GuardError)
GAP = Check(
    "train_validation_gap", "Training labels are known before validation begins.", GuardError
)


def checked_timeline(build: Build) -> "Timeline":
    from panelgrove.panel import build_timeline, checks

    keys = build.entry("panel").read("panel", [*KEYS, "stated"])
    label = build.read("label")
    build.check(ONE_TO_ONE, checks.matched_keys(keys, label, build.study))
    return build_timeline(keys, label, build.study)


def development_rows(timeline: "Timeline") -> pl.DataFrame:
    return timeline.rows.filter(pl.col("part") == "development")


def write_ranked_blocks(build: Build, pool: Pool, rows: pl.DataFrame) -> None:
    """Join `rows` to their features and rank them, a block of dates at a time."""
    panel, rows = build.entry("panel"), rows.drop("part")
    blocks: list[tuple[int, Part, pl.DataFrame]] = []
    for part in panel.tables["panel"].parts:
        start = rows["timestamp"].search_sorted(part.first, "left")
        stop = rows["timestamp"].search_sorted(part.last, "right")
        if stop > start:
            blocks.append((len(blocks), part, rows[start:stop]))
    build.draft.add_blocks(pool.map(partial(_rank, build.study, panel, build.draft), blocks))


def _rank(
    study: Study, panel: Entry, draft: Entry, block: tuple[int, Part, pl.DataFrame]
) -> dict[str, Part]:
    from panelgrove.evaluation import rank_block

    number, part, rows = block
    features = panel.read_part(part).drop("stated")
    if features.select(KEYS).equals(rows.select(KEYS)):
        joined = rows.hstack(features.drop(KEYS))
    else:
        joined = rows.join(features, on=KEYS, validate="1:1", maintain_order="left")
    return draft.write_block(number, ranked_tables(rank_block(joined, study)))


def write_returns(draft: Entry, timeline: "Timeline", before: date) -> None:
    """Single-period returns, dated by when they are known, in parts that can be read by date."""
    if timeline.returns is not None:
        known = timeline.returns.rename({"known_time": "timestamp"})
        known = known.filter(pl.col("timestamp") < before)
        parts = enumerate(list(known.iter_slices(RETURNS_PER_PART)) or [known])
        draft.add_blocks([draft.write_block(number, {"returns": part}) for number, part in parts])


def _labeled_panel(build: Build, pool: Pool) -> None:
    from panelgrove.panel import checks, make_folds

    timeline, draft = checked_timeline(build), build.draft
    # A history too short for the folds is refused now, before the ranking.
    make_folds(timeline.calendar, build.study)
    write_ranked_blocks(build, pool, development_rows(timeline))
    written = draft.read("labeled_panel", [*KEYS, "decision_time", "known_time"])
    build.check(SEAL, checks.inside_seal(written, timeline.seal))
    draft.write(
        row_accounting=timeline.accounting,
        calendar=timeline.calendar,
        seal=pl.DataFrame({"seal": [timeline.seal]}),
    )
    write_returns(draft, timeline, before=timeline.seal)
    draft.figures = {
        "development rows": written.height,
        "label-only rows dropped": timeline.label_only_rows,
        "holdout starts": str(timeline.seal),
    }


def _folds(build: Build, pool: Pool) -> None:
    from panelgrove.panel import checks, make_folds

    calendar = build.read("labeled_panel", "calendar")
    folds = make_folds(calendar, build.study)
    build.check(GAP, checks.fold_gap(folds, calendar, build.study))
    build.draft.write(
        folds=pl.DataFrame([asdict(fold) for fold in folds]),
        seal=build.read("labeled_panel", "seal"),
        calendar=calendar,
    )
    build.draft.figures = {"validation": f"{folds[0].val_start} to {folds[-1].val_end}"}


LABELED_PANEL = Stage(
    "labeled_panel",
    "development",
    "Development rows only: each with its label, its decision and known times, and its features' "
    "ranks within the date.",
    once(_labeled_panel),
    needs=("panel", "label"),
    settings=("panel", "label", "holdout", "constructed", "market.path"),
    checks=(ONE_TO_ONE, SEAL),
    exports=("row_accounting",),
)
FOLDS = Stage(
    "folds",
    "development",
    "The walk-forward folds, which step back from the last development period.",
    once(_folds),
    needs=("labeled_panel",),
    settings=("folds", "label.horizon"),
    checks=(GAP,),
    exports=("folds",),
    chart="fold_timeline",
)
