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
from panelgrove.cache.ranked import ranked_tables
from panelgrove.cache.stage import stage
from panelgrove.errors import GuardError
from panelgrove.panel.keys import KEYS, feature_column, feature_names
from panelgrove.panel.spec import PanelSpec
from panelgrove.study import Study
from panelgrove.tables.data import FOLDS, LABELED_PANEL
from panelgrove.tables.regimes import MARKET_FEATURES

if TYPE_CHECKING:
    from panelgrove.panel import Timeline

RETURNS_PER_PART = 100_000

ONE_TO_ONE = Check("one_to_one_join", "Each panel row meets exactly one label row.")
LABELLED_HOLDOUT = Check("labelled_holdout", "The holdout has a row with a label.")
SIZES = Check("plausible_sizes", "Sizes are amounts of money, and not their logs or ranks.")
TIMING = Check("label_timing", "The data agree with the label's timing and horizon.")
SEAL = Check("holdout_seal", "Everything here was known before the holdout starts.", GuardError)
GAP = Check(
    "train_validation_gap", "Training labels are known before validation begins.", GuardError
)


@stage(
    group="development",
    needs=("panel", "label"),
    settings=("panel", "label", "holdout", "constructed", "market.path", "universe"),
    checks=(ONE_TO_ONE, LABELLED_HOLDOUT, SEAL, SIZES, TIMING),
    exports=LABELED_PANEL,
)
def labeled_panel(build: Build, pool: Pool) -> None:
    """Development rows only: each with its label, its decision and known times, and its features'
    ranks within the date."""
    from panelgrove.panel import checks, make_folds, membership
    from panelgrove.panel.timing import TimingSample
    from panelgrove.panel.timing_check import can_tell_timing, label_timing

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
    sized = checks.usual_sizes(written, study) is not None
    build.check(SIZES, checks.plausible_sizes(written, study), judged=sized)
    if sample:
        sample.read(kept)
        build.check(TIMING, label_timing(sample, study), judged=can_tell_timing(sample, study))
    else:
        build.check(TIMING, None, judged=False)
    draft.write(
        firms_per_period=membership.firms_per_period(rows),
        firm_exits=membership.firm_exits(rows, study.panel),
        row_accounting=timeline.accounting,
        calendar=timeline.calendar,
        seal=pl.DataFrame({"seal": [timeline.seal]}),
    )
    if study.panel.join:
        draft.write(join_accounting=build.inputs["joined_features"].read("accounting"))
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
    exports=FOLDS,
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
    exports=MARKET_FEATURES,
)
def market_features(folds: Entry, settings: Study, build: Build) -> pl.DataFrame:
    """The market's daily returns, volatility, momentum and indicators, up to the seal."""
    from panelgrove import regimes

    seal, days = folds.read("seal").item(), build.inputs["market"].read("market")
    known = days.filter(pl.col("timestamp") < seal)
    features = regimes.market_features(known, settings.regimes, settings.trees.indicators)
    check_seal(build, features, seal, "market days")
    return features


def check_seal(build: Build, rows: pl.DataFrame, seal: date, what: str) -> None:
    sealed = rows.filter(pl.col("timestamp") >= seal).height
    problem = f"{sealed} {what} are on or after the seal of {seal}. {GuardError.REMEDY}"
    build.check(SEAL, problem if sealed else None)


def checked_timeline(build: Build) -> "Timeline":
    """The rows of the study's universe. The build has the needs of the graph's `labeled_panel`."""
    from panelgrove.inputs.universe import on_keys
    from panelgrove.panel import build_timeline, checks

    keys = build.inputs["panel"].read("panel", [*KEYS, "stated"])
    stored = build.inputs["label"]
    label, daily = stored.read("label"), {n: stored.read(n) for n in stored.tables if n != "label"}
    two_files = build.settings.label.path is not None
    build.check(ONE_TO_ONE, checks.matched_keys(keys, label, build.settings), judged=two_files)
    left_out = None
    if build.settings.universe.narrows:
        left_out = on_keys(keys, build.inputs["universe"].read("universe"))["left_out"]
    return build_timeline(keys, label, build.settings, left_out, daily)


def development_rows(timeline: "Timeline") -> pl.DataFrame:
    return timeline.rows.filter(pl.col("part") == "development")


def write_ranked_blocks(
    build: Build, pool: Pool, rows: pl.DataFrame, keep: pl.DataFrame | None = None
) -> list[pl.DataFrame]:
    """Join `rows` to their features, joined ones too, and rank them, a block of dates at a time.

    Returns each block's features and sizes for the keys in `keep`, to spare a second reading.
    """
    panel, rows = build.inputs["panel"], rows.drop("part")
    joins = build.inputs["joined_features"] if build.settings.panel.join else None
    blocks: list[tuple[Part, pl.DataFrame]] = []
    for part in panel.tables["panel"].parts:
        start = rows["timestamp"].search_sorted(part.first, "left")
        stop = rows["timestamp"].search_sorted(part.last, "right")
        if stop > start:
            blocks.append((part, rows[start:stop]))
    rank = partial(_rank, build.settings, panel, joins, build.draft, keep)
    done = pool.map(rank, enumerate(blocks), unit="blocks")
    build.draft.add_blocks([parts for parts, _ in done])
    return [kept for _, kept in done if kept is not None]


def _rank(
    settings: Study,
    panel: Entry,
    joins: Entry | None,
    draft: Entry,
    keep: pl.DataFrame | None,
    block: tuple[int, tuple[Part, pl.DataFrame]],
) -> tuple[dict[str, Part], pl.DataFrame | None]:
    from panelgrove.inputs.universe import on_keys
    from panelgrove.panel.building import rank_block
    from panelgrove.panel.timing import sampled

    number, (part, rows) = block
    joined = on_keys(rows, panel.read_part(part).drop("stated"))
    if joins is not None:
        further = joins.read_dates("joined", rows["timestamp"][0], rows["timestamp"][-1])
        names = map(feature_column, feature_names(further.columns))
        joined = on_keys(joined, further[[*KEYS, *names]])
    ranked = rank_block(joined, PanelSpec.of(settings), settings.constructed)
    parts = draft.write_block(number, ranked_tables(ranked))
    return parts, None if keep is None else sampled(joined, keep)


def write_returns(draft: Entry, timeline: "Timeline", before: date, since: date = date.min) -> None:
    """Single-period returns and executions that were known in those days, dated by when."""
    for name, rows in {"returns": timeline.returns, "executions": timeline.executions}.items():
        if rows is None:
            continue
        known = rows.rename({"known_time": "timestamp"})
        known = known.filter(pl.col("timestamp").is_between(since, before, closed="left"))
        # A gap that ends behind the seal must not show, even as an empty table.
        if len(known) or name == "returns":
            parts = enumerate(list(known.iter_slices(RETURNS_PER_PART)) or [known])
            draft.add_blocks([draft.write_block(number, {name: part}) for number, part in parts])
