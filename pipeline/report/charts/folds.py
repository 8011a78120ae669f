"""Charts of the folds: when they lie, and what each one selected."""

import polars as pl

from panelgrove.notes import CONFIRMED, STATUS
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.charts.ledger import (
    NOT_SCORED,
    RANKS_MARK,
    feature_axis,
    ic_bars,
    leading,
    ranks_key,
    status_colour,
)
from panelgrove.report.svg.axes import Categories, Dates, Numbers, position
from panelgrove.report.svg.plot import HALF, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, some_of

_HOLDOUT_PIXELS = 70
"""About what the holdout takes of the timeline, which is enough for its name."""


def fold_timeline(tables: TableSource, width: int = HALF) -> Chart:
    """The folds' windows and the seal on a timeline."""
    folds = tables["folds"].sort("fold")
    source = next((name for name in ("holdout_status", "seal") if name in tables), None)
    seal = tables[source]["seal"][0] if source else None
    first, last = folds["train_start"][0], folds["val_end"][-1]
    start, stop = position(first), position(seal or last)
    beyond = (stop - start) * _HOLDOUT_PIXELS / (width - _HOLDOUT_PIXELS) if seal else 0
    x = Dates(start, stop + beyond, "", seal or last)
    plot = Plot(x, Categories.down(f"fold {fold}" for fold in folds["fold"]), width)
    for slot, fold in enumerate(folds.iter_rows(named=True)):
        for window, label, colour in (
            ("train", "training", svg.SKY),
            ("val", "validation", svg.ORANGE),
        ):
            span = fold[f"{window}_start"], fold[f"{window}_end"]
            plot.box(span, (slot - 0.35, slot + 0.35), colour, f"{span[0]} to {span[1]}", label)
    alt = (
        f"A timeline of {count(folds.height, 'fold')}. Training starts on {first}, and validation "
        f"runs from {folds['val_start'][0]} to {last}."
    )
    caption = "Each fold trains, skips a gap and is then scored."
    if seal:
        plot.box((seal, x.stop), None, svg.GREY, opacity=0.3)
        plot.rule(x=seal, colour=svg.INK, width=2, label=f"seal, {seal}")
        plot.note((stop + x.stop) / 2, (folds.height - 1) / 2, "holdout", "middle", fill=svg.INK)
        alt += f" The holdout starts on {seal}."
        caption += " Only the start of the holdout is to scale."
    return Chart("The folds", caption, alt, plot.draw())


def fold_selection(tables: TableSource, top: int = 20, width: int = HALF) -> Chart:
    """The features that each fold's training window selected."""
    title, triage = "What each fold's training window selected", tables["fold_triage"]
    if (only := tables.only_fold("fold_triage")) is not None:
        return _one_folds_selection(triage, only, top, width)
    chosen = triage.filter(decision="PROCEED")
    if chosen.is_empty():
        return blank(title, "No feature proceeds in any fold.", width)
    every = (
        chosen.group_by("feature")
        .agg(folds=pl.len(), confirmed=(pl.col("note") == CONFIRMED).sum())
        .sort("confirmed", "folds", "feature", descending=[True, True, False])
    )
    names, folds = every["feature"][:top].to_list(), triage["fold"].unique().sort().to_list()
    plot = Plot(Categories.across(folds, "Fold"), Categories.down(names), width)
    cells = chosen.filter(pl.col("feature").is_in(names)).sort("note", "fold", "feature")
    for cell in cells.iter_rows(named=True):
        fold, name, note = cell["fold"], cell["feature"], cell["note"]
        x, y = folds.index(fold), names.index(name)
        tip = f"Fold {fold}, {name}: IC {number(cell['ic_mean'])}"
        plot.box((x - 0.46, x + 0.46), (y - 0.42, y + 0.42), status_colour(note), tip, STATUS[note])
        if cell.get("ranks_only"):
            plot.note(x, y, RANKS_MARK, "middle", fill=svg.WHITE if note == CONFIRMED else svg.INK)
    caption = (
        f"{some_of(len(names), every.height, 'feature')} selected in some fold. A fold's "
        "models know only its own verdicts, never the ledger's. Noise often passes as unconfirmed."
    ) + ranks_key(cells)
    counts = (f"{name} in {n}" for name, n in every["feature", "folds"].rows())
    alt = f"A grid of features by {count(len(folds), 'fold')}. Selected: {listed(counts)}."
    return Chart(title, caption, alt, plot.draw())


def _one_folds_selection(triage: pl.DataFrame, fold: int, top: int, width: int) -> Chart:
    """The selected features first, then the others by the size of their IC."""
    selected = pl.col("decision") == "PROCEED"
    chosen = triage.filter(selected)["feature"]
    title = f"Fold {fold}'s training window selected {len(chosen)} of "
    title += count(triage.height, "feature")
    scored = leading(triage, triage.height).sort(~selected, maintain_order=True)
    if scored.is_empty():
        return blank(title, NOT_SCORED, width)
    rows = scored.head(top)
    x = Numbers.over(rows["ic_mean"], title="Mean IC in the training window")
    plot = Plot(x, feature_axis(rows), width)
    ic_bars(plot, rows)
    plot.rule(x=0)
    caption = (
        f"{some_of(rows.height, scored.height, 'scored feature')}, the selected ones first. "
        "Noise often passes as unconfirmed."
    ) + ranks_key(rows)
    alt = f"Bars of the mean IC in fold {fold}'s training window. Selected: {listed(chosen)}."
    return Chart(title, caption, alt, plot.draw())
