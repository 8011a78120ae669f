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
LABELLED_HOLDOUT = Check("labelled_holdout", "The holdout has a row with a label.")
SIZES = Check("plausible_sizes", "Sizes are market values, and not their logs or ranks.")
TIMING = Check("label_timing", "The data agree with the label's timing and horizon.")
SEAL = Check("holdout_seal", "Everything here was known before the holdout starts.", GuardError)
GAP = Check(
    "train_validation_gap", "Training labels are known before validation begins.", GuardError
)


@stage(
    group="development",
    needs=("panel", "label"),
    settings=("panel", "label", "holdout", "constructed", "market.path"),
    checks=(ONE_TO_ONE, LABELLED_HOLDOUT, SEAL, SIZES, TIMING),
    exports=("row_accounting", "firms_per_period", "firm_exits"),
    hindsight=("firms_per_period", "firm_exits"),
)
def labeled_panel(build: Build, pool: Pool) -> None:
    """Development rows only: each with its label, its decision and known times, and its features'
    ranks within the date."""
    from panelgrove.panel import checks, make_folds, membership
    from panelgrove.panel.timing import TimingSample
    from panelgrove.panel.timing_check import label_timing

    timeline, draft, study = checked_timeline(build), build.draft, build.settings
    build.check(LABELLED_HOLDOUT, checks.labelled_holdout(timeline, study))
    # A history too short for the folds is refused now, before the ranking.
    build.refuse_early(partial(make_folds, timeline.calendar))
    rows = development_rows(timeline)
    # Without identifiers no firm can be followed from one date to the next.
    sample = None if study.panel.entity is None else TimingSample(rows)
    kept = write_ranked_blocks(build, pool, rows, keep=sample.keys if sample else None)
    sizes = [] if study.panel.size is None else ["size"]
    written = draft.read("labeled_panel", [*KEYS, "decision_time", "known_time", *sizes])
    build.check(SEAL, checks.inside_seal(written, timeline.seal))
    build.check(SIZES, checks.plausible_sizes(written, study))
    if sample:
        sample.read(kept)
    build.check(TIMING, label_timing(sample, study) if sample else None)
    draft.write(
        firms_per_period=membership.firms_per_period(rows),
        firm_exits=membership.firm_exits(rows, study.panel),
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


def write_ranked_blocks(
    build: Build, pool: Pool, rows: pl.DataFrame, keep: pl.DataFrame | None = None
) -> list[pl.DataFrame]:
    """Join `rows` to their features and rank them, a block of dates at a time.

    Returns each block's features and sizes for the keys in `keep`, to spare a second reading.
    """
    panel, rows = build.inputs["panel"], rows.drop("part")
    blocks: list[tuple[int, Part, pl.DataFrame]] = []
    for part in panel.tables["panel"].parts:
        start = rows["timestamp"].search_sorted(part.first, "left")
        stop = rows["timestamp"].search_sorted(part.last, "right")
        if stop > start:
            blocks.append((len(blocks), part, rows[start:stop]))
    rank = partial(_rank, build.settings, panel, build.draft, keep)
    done = pool.map(rank, blocks, unit="blocks")
    build.draft.add_blocks([parts for parts, _ in done])
    return [kept for _, kept in done if kept is not None]


def _rank(
    settings: Study,
    panel: Entry,
    draft: Entry,
    keep: pl.DataFrame | None,
    block: tuple[int, Part, pl.DataFrame],
) -> tuple[dict[str, Part], pl.DataFrame | None]:
    from panelgrove.evaluation import rank_block
    from panelgrove.panel.timing import sampled

    number, part, rows = block
    features = panel.read_part(part).drop("stated")
    if features.select(KEYS).equals(rows.select(KEYS)):
        joined = rows.hstack(features.drop(KEYS))
    else:
        joined = rows.join(features, on=KEYS, validate="1:1", maintain_order="left")
    parts = draft.write_block(number, ranked_tables(rank_block(joined, settings)))
    return parts, None if keep is None else sampled(joined, keep)


def write_returns(draft: Entry, timeline: "Timeline", before: date) -> None:
    """Single-period returns, dated by when they are known, in parts that can be read by date."""
    if timeline.returns is not None:
        known = timeline.returns.rename({"known_time": "timestamp"})
        known = known.filter(pl.col("timestamp") < before)
        parts = enumerate(list(known.iter_slices(RETURNS_PER_PART)) or [known])
        draft.add_blocks([draft.write_block(number, {"returns": part}) for number, part in parts])
