"""The development rows, the market's days before the seal, and the folds.

These stages alone read the inputs, so nothing below them can reach a sealed row.
"""

from dataclasses import asdict
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.entry import Entry, Part
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import stage
from panelgrove.errors import GuardError
from panelgrove.panel.stored import ranked_tables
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


@stage(
    group="development",
    needs=("panel", "label"),
    settings=("panel", "label", "holdout", "constructed", "market.path"),
    checks=(ONE_TO_ONE, SEAL),
    exports="row_accounting",
)
def labeled_panel(build: Build, pool: Pool) -> None:
    """Development rows only: each with its label, its decision and known times, and its features'
    ranks within the date."""
    from panelgrove.panel import checks, make_folds

    timeline, draft = checked_timeline(build), build.draft
    # A history too short for the folds is refused now, before the ranking.
    build.refuse_early(partial(make_folds, timeline.calendar))
    write_ranked_blocks(build, pool, development_rows(timeline))
    written = draft.read("labeled_panel", [*KEYS, "decision_time", "known_time"])
    build.check(SEAL, checks.inside_seal(written, timeline.seal))
    draft.write(
        row_accounting=timeline.accounting,
        calendar=timeline.calendar,
        seal=pl.DataFrame({"seal": [timeline.seal]}),
    )
    write_returns(draft, timeline, before=timeline.seal)
    build.show(
        {
            "development rows": written.height,
            "label-only rows dropped": timeline.label_only_rows,
            "holdout starts": str(timeline.seal),
        }
    )


@stage(
    group="development",
    settings=("folds", "label.horizon", "panel.path"),
    checks=(GAP,),
    exports="folds",
    chart="fold_timeline",
)
def folds(labeled_panel: Entry, settings: Study, build: Build) -> dict[str, pl.DataFrame]:
    """The walk-forward folds, which step back from the last development period."""
    from panelgrove.panel import checks, make_folds

    calendar = labeled_panel.read("calendar")
    made = make_folds(calendar, settings)
    build.check(GAP, checks.fold_gap(made, calendar, settings))
    build.show({"validation": f"{made[0].val_start} to {made[-1].val_end}"})
    table = pl.DataFrame([asdict(fold) for fold in made])
    return {"folds": table, "seal": labeled_panel.read("seal"), "calendar": calendar}


@stage(
    group="development",
    needs="market",
    settings=("regimes", "trees.indicators"),
    checks=(SEAL,),
    exports="market_features",
    point_in_time="market_features",
)
def market_features(folds: Entry, settings: Study, build: Build) -> pl.DataFrame:
    """The market's daily returns, volatility, momentum and indicators, up to the seal."""
    from panelgrove import regimes

    seal, days = folds.read("seal").item(), build.inputs["market"].read("market")
    features = regimes.market_features(days.filter(pl.col("timestamp") < seal), settings)
    sealed = features.filter(pl.col("timestamp") >= seal).height
    problem = f"{sealed} market days are on or after the seal of {seal}. {GuardError.REMEDY}"
    build.check(SEAL, problem if sealed else None)
    return features


def checked_timeline(build: Build) -> "Timeline":
    from panelgrove.panel import build_timeline, checks

    keys = build.inputs["panel"].read("panel", [*KEYS, "stated"])
    label = build.inputs["label"].read("label")
    build.check(ONE_TO_ONE, checks.matched_keys(keys, label, build.settings))
    return build_timeline(keys, label, build.settings)


def development_rows(timeline: "Timeline") -> pl.DataFrame:
    return timeline.rows.filter(pl.col("part") == "development")


def write_ranked_blocks(build: Build, pool: Pool, rows: pl.DataFrame) -> None:
    """Join `rows` to their features and rank them, a block of dates at a time."""
    panel, rows = build.inputs["panel"], rows.drop("part")
    blocks: list[tuple[int, Part, pl.DataFrame]] = []
    for part in panel.tables["panel"].parts:
        start = rows["timestamp"].search_sorted(part.first, "left")
        stop = rows["timestamp"].search_sorted(part.last, "right")
        if stop > start:
            blocks.append((len(blocks), part, rows[start:stop]))
    rank = partial(_rank, build.settings, panel, build.draft)
    build.draft.add_blocks(pool.map(rank, blocks, unit="blocks"))


def _rank(
    settings: Study, panel: Entry, draft: Entry, block: tuple[int, Part, pl.DataFrame]
) -> dict[str, Part]:
    from panelgrove.evaluation import rank_block

    number, part, rows = block
    features = panel.read_part(part).drop("stated")
    if features.select(KEYS).equals(rows.select(KEYS)):
        joined = rows.hstack(features.drop(KEYS))
    else:
        joined = rows.join(features, on=KEYS, validate="1:1", maintain_order="left")
    return draft.write_block(number, ranked_tables(rank_block(joined, settings)))


def write_returns(draft: Entry, timeline: "Timeline", before: date) -> None:
    """Single-period returns, dated by when they are known, in parts that can be read by date."""
    if timeline.returns is not None:
        known = timeline.returns.rename({"known_time": "timestamp"})
        known = known.filter(pl.col("timestamp") < before)
        parts = enumerate(list(known.iter_slices(RETURNS_PER_PART)) or [known])
        draft.add_blocks([draft.write_block(number, {"returns": part}) for number, part in parts])
