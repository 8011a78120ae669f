"""Charts of the models: their IC, what the frontier model bets on, and each fold's tree."""

import math
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.svg.axes import Categories, Dates, Numbers, positions
from panelgrove.report.svg.plot import FULL, HALF, Drawing, Plot, panels
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, p_value, some_of, spaced
from panelgrove.tree_layout import tree_layout

_MODEL_LINES = {
    "tree": (svg.BLUE, ""),
    "frontier": (svg.ORANGE, ""),
    "forest": (svg.GREEN, "2 2"),
    "boost": (svg.VERMILION, "9 3 2 3"),
    "ridge": (svg.INK, "4 4"),
}
"""Ridge is drawn last and dashed, so that a tree with no splits shows through it."""
_OWN_LINES = [(c, dash) for dash in ("", "6 3", "1 3") for c in ("#cc79a7", svg.SKY, svg.MUTED)]
_NO_TREE = "This study fits no single tree."
_BOX_WIDTH, _BOX_HEIGHT, _ELBOW, _BOX_GAP = 230, 74, 20, 8
"""Four columns of boxes, a tree of depth 3, fit in 1,000 pixels without shrinking."""
_NAME_ROOM = 140
"""What a box leaves for a variable's name, in bold and beside its threshold."""
_LEAST_MISSING = 0.005
_MOSAIC_COLUMNS = 200


def model_lines(models: pl.Series) -> dict[str, tuple[str, str]]:
    """The colour and the dashes of each of these models, in the order to draw them."""
    names = models.unique(maintain_order=True).to_list()
    own = dict(zip((n for n in names if n not in _MODEL_LINES), cycle(_OWN_LINES), strict=False))
    return own | {name: line for name, line in _MODEL_LINES.items() if name in names}


def running_sums(series: pl.DataFrame, column: str, axis: str, width: int) -> tuple[Drawing, str]:
    """A line of each model's sum of `column` so far, and where the lines end, in words."""
    series = series.sort("timestamp", maintain_order=True)
    series = series.with_columns(total=pl.col(column).cum_sum().over("model"))
    y = Numbers.over(series["total"], title=axis)
    plot, ends = Plot(Dates.over(series["timestamp"]), y, width, 258), []
    plot.rule(y=0)
    for model, (colour, dash) in model_lines(series["model"]).items():
        rows = series.filter(model=model)
        plot.line(rows["timestamp"], rows["total"], colour, 2, dash, model)
        ends.append(f"{model} {rows['total'][-1]:+.2f}")
    return plot.draw(), listed(ends)


def cumulative_ic(tables: TableSource, width: int = HALF) -> Chart:
    """The running sum of each model's validation IC."""
    title, series = "The models' cumulative IC", tables["model_ic"].drop_nulls("ic")
    if series.is_empty():
        return blank(title, "No model could be scored on a validation period.", width)
    drawing, ends = running_sums(series, "ic", "Sum of the ICs so far", width)
    caption = (
        "Validation periods only, each predicted by a model fitted before it. A steady slope is "
        "steady skill; this is not a return."
    )
    periods = count(series["timestamp"].n_unique(), "period")
    return Chart(title, caption, f"After {periods} the sums are {ends}.", drawing)


def frontier_bets(tables: TableSource, top: int = 15, width: int = FULL) -> Chart:
    """The frontier model's leading terms and their weights."""
    title, bets = "What the frontier model bets on", tables["frontier_bets"]
    if bets.is_empty():
        return blank(title, "This study has no frontier model with a bet.", width)
    folds = bets["fold"].n_unique()
    # A fold that lacks a term gives it no weight.
    terms = bets.group_by("term", maintain_order=True).agg(
        pl.col("weight", "share").sum() / folds, by_fold="weight"
    )
    shown = terms.sort("share", "term", descending=[True, False]).head(top)
    weights = shown["by_fold"].explode()
    x = Numbers.over(weights, title="Weight on the rank, or on the product of ranks")
    plot = Plot(x, Categories.down(shown["term"]), width)
    plot.rule(x=0)
    for slot, (term, weight, share, by_fold) in enumerate(shown.iter_rows()):
        colour, label = (svg.BLUE, "buys high") if weight > 0 else (svg.ORANGE, "buys low")
        tip = f"{term}: weight {weight:+.4f}, {share:.0%} of the predictions' variance"
        plot.bar(slot, weight, colour, tip=tip, label=label)
        plot.dots(by_fold, [slot] * len(by_fold), svg.INK, 2, label="one fold")
    # A term's share is its covariance with the predictions, which can be negative.
    total = round(shown["share"].to_numpy().sum(), 2)
    given = f"of which they give {total:.0%}" if total <= 1 else "which the other terms only lessen"
    caption = (
        f"{some_of(shown.height, terms.height, 'term')}, by their share of the predictions' "
        f"variance, {given}. A bar is the mean of "
        f"{count(folds, 'fold')}. Ranks are standardised, so a product is high where both are "
        "high, or both are low."
    )
    leading = listed(f"{term} {weight:+.4f}" for term, weight in shown["term", "weight"].rows())
    return Chart(title, caption, f"The leading weights are {leading}.", plot.draw())


def tree(tables: TableSource, fold: int | None = None) -> Chart:
    """The root is at the left, so that names keep their room however many leaves there are."""
    fold, rows = tables.of_fold("tree_nodes", fold)
    if rows.is_empty():
        return blank("The tree", _NO_TREE)
    nodes = {node["node_id"]: node for node in rows.sort("node_id").iter_rows(named=True)}
    corners = {
        node: (1 + depth * (_BOX_WIDTH + _ELBOW), 1 + place * (_BOX_HEIGHT + _BOX_GAP))
        for node, (place, depth) in tree_layout(rows["node_id"], rows["parent_id"]).items()
    }
    markup, leaves = "", []
    names = svg.shorten_apart(rows["split_feature"].drop_nulls(), _NAME_ROOM)
    for node_id, node in nodes.items():
        x, y = corners[node_id]
        markup += svg.shifted(_box(node, nodes.get(node["parent_id"]), names), x, y)
        if node["parent_id"] is not None:
            from_y, to_y = (at + _BOX_HEIGHT / 2 for at in (corners[node["parent_id"]][1], y))
            elbow = f"M{x - _ELBOW} {from_y:.0f}h{_ELBOW / 2}V{to_y:.0f}H{x}"
            markup += svg.element("path", d=elbow, fill="none", stroke=svg.MUTED)
        if node["is_leaf"]:
            leaves.append(f"{node['rule']}: {number(node['val_ic'])}")
    right, bottom = (max(axis) for axis in zip(*corners.values(), strict=True))
    drawing = Drawing(markup, right + _BOX_WIDTH + 1, bottom + _BOX_HEIGHT + 1)
    if len(nodes) == 1:
        caption = "No split was kept, so this fold's tree is the pooled ridge."
        alt = f"A tree with no split, and a validation IC of {number(rows['val_ic'][0])}."
    else:
        caption = (
            "Each box scores its own model on its own rows; shaded boxes are the leaves, which "
            "predict." + _thresholds(rows)
        )
        alt = f"A tree with {len(leaves)} leaves. Their validation ICs: {'; '.join(leaves)}."
    return Chart(f"Fold {fold}'s tree", caption, alt, drawing)


def _thresholds(nodes: pl.DataFrame) -> str:
    """What the thresholds of these nodes are in, with a space before it."""
    # The tables of release 0.1.0 do not say which thresholds are ranks.
    if "split_is_rank" not in nodes:
        return (
            " A threshold is a rank within the date, from 0 to 1, with missing values at 0.5. For "
            "a series that is the same for every firm it is in the series' own units."
        )
    ranked, others = (
        nodes.filter(split_is_rank=kind)["split_feature"].unique(maintain_order=True)
        for kind in (True, False)
    )
    words = f" For {listed(others)}, the threshold is the variable's own value." * (len(others) > 0)
    if "p_volatile" in others:
        words += " p_volatile is the probability of a volatile market."
    if len(ranked):
        words += (
            f" {'Any other' if len(others) else 'A'} threshold is a rank within the date, from 0 "
            "to 1. A missing value sits at the middle rank, 0.5, and follows that branch."
        )
    if (nodes["missing_share"] >= _LEAST_MISSING).any():
        words += " Missing is the share of a box's training rows that its rule placed in this way."
    return words


def _box(node: dict[str, Any], parent: dict[str, Any] | None, names: dict[str, str]) -> str:
    condition, room = "All rows", _BOX_WIDTH - 16
    if parent is not None:
        # Nodes are numbered in pre-order, so the child below the threshold follows its parent.
        side = "<" if node["node_id"] == parent["node_id"] + 1 else "≥"
        condition = f"{names[parent['split_feature']]} {side} {parent['split_threshold']:.3g}"
    role = f"leaf {node['node_id']}" if node["is_leaf"] else f"split, {p_value(node['p_value'])}"
    details = (
        f"{node['rule']}\nR² {number(node['train_r2'], '+.2%')} in training, "
        f"{number(node['val_r2'], '+.2%')} on {count(node['val_samples'], 'validation row')}\n"
        f"Validation IC of the leaves below: {number(node['val_subtree_ic'])}"
    )
    fill, stroke = ("#e3f1fa", svg.BLUE) if node["is_leaf"] else (svg.WHITE, svg.GREY)
    # A node with too few firms on every date has no IC.
    score, key, form = ("R²", "r2", "+.2%") if node["train_ic"] is None else ("IC", "ic", "+.3f")
    train, validation = (number(node[f"{window}_{key}"], form) for window in ("train", "val"))
    trained = f"Training {score} {train}, {count(node['n_samples'], 'row')}"
    sample = count(node["val_samples"], "row")
    if score == "IC" and node.get("val_periods") is not None:
        sample = count(node["val_periods"], "period")
    validated = f"Validation {score} {validation}, {sample}"
    if node[f"val_{key}"] is None:
        validated = "Not scored in validation"
    if (missing := node.get("missing_share") or 0) >= _LEAST_MISSING:
        role += f"; {number(missing, '.0%')} missing"
        details += f"\n{number(missing, '.1%')} of its training rows lack a value of its rule"
    return (
        svg.tooltip(details)
        + svg.element("rect", width=_BOX_WIDTH, height=_BOX_HEIGHT, rx=5, fill=fill, stroke=stroke)
        + svg.text(8, 13, condition, fill=svg.INK, font_weight="bold")
        + svg.text(8, 29, role, room)
        + svg.text(8, 45, trained)
        + svg.text(8, 61, validated, fill=svg.INK)
    )


def mosaic(
    tables: TableSource, fold: int | None = None, metric: str = "rank_ic", width: int = FULL
) -> Chart:
    """A score of each leaf on each date."""
    fold, cells = tables.of_fold("tree_mosaic", fold)
    metrics = [name for name, kind in cells.schema.items() if kind.is_float()]
    if metric not in metrics:
        raise InputError(
            f"The mosaic has no metric '{metric}'. Choose one of {', '.join(metrics)}."
        )
    words = {"rank_ic": "IC", "r2": "R²"}.get(metric, spaced(metric))
    title, cells = f"Each leaf's {words} by date", cells.with_columns(value=pl.col(metric))
    if not cells["value"].count():
        return blank(
            title, "No leaf has enough rows on any date." if cells.height else _NO_TREE, width
        )
    leaves, dates = (cells[name].unique().sort() for name in ("node_id", "timestamp"))
    per_cell = math.ceil(len(dates) / _MOSAIC_COLUMNS)
    days = positions(dates)
    edges = np.append(days[::per_cell], days[-1] + (days[-1] - days[0]) / len(days) + 1)
    grid = (
        cells.with_columns(
            row=pl.col("node_id").rank("dense") - 1,
            column=(pl.col("timestamp").rank("dense") - 1) // per_cell,
        )
        .drop_nulls("value")
        .group_by("row", "column", maintain_order=True)
        .agg(pl.col("value").mean())
    )
    nodes = (node for node in tables.rows("tree_nodes") if node["fold"] == fold)
    rules = {n["node_id"]: f": {n['rule'].removeprefix('root & ')}" for n in nodes if n["node_id"]}
    rows = Categories.down(f"leaf {leaf}{rules.get(leaf, '')}" for leaf in leaves)
    plot = Plot(Dates(edges[0], edges[-1]), rows, width)
    values, columns = grid["value"].to_numpy(), grid["column"].to_numpy()
    bounds = _colour_bounds(values, centre=0 if metric in ("rank_ic", "r2", "mean_label") else None)
    plot.shaded_cells(edges[columns], edges[columns + 1], grid["row"].to_numpy(), values, bounds)
    validation = cells.filter(window="validation")
    if validation.height:
        start = validation["timestamp"].sort()[0]
        plot.rule(x=start, colour=svg.INK, width=2, label="validation starts")
    caption = (
        f"Fold {fold}, never refitted: left of the line is in sample. A cell is empty where the "
        "leaf has too few firms, or does not apply on that date."
    ) + f" Each cell averages {per_cell} periods." * (per_cell > 1)
    means = validation.group_by("node_id").agg(pl.col("value").mean()).sort("node_id").rows()
    scores = listed(f"leaf {leaf} {number(mean)}" for leaf, mean in means)
    alt = f"A grid of leaves by {count(len(dates), 'date')}. Mean {words} in validation: {scores}."
    return Chart(title, caption, alt, plot.draw())


def _colour_bounds(values: np.ndarray, centre: float | None) -> np.ndarray:
    """Even steps around the centre, by default the median, that a few outliers cannot stretch."""
    middle = float(np.median(values)) if centre is None else centre
    half_step = float(f"{np.quantile(np.abs(values - middle), 0.9) / 5:.1g}") or 1.0
    return round(middle, 2) + half_step * np.arange(-5, 6, 2)


def pruning(tables: TableSource, fold: int | None = None, width: int = HALF) -> Chart:
    """One fold's pruning path."""
    fold, path = tables.of_fold("tree_pruning", fold)
    title, path = "The pruning curve", path.sort("n_leaves")
    if path.height < 2:
        return blank(title, "The tree has no split to prune." if path.height else _NO_TREE, width)
    x = Numbers(0.5, path["n_leaves"][-1] + 0.5, "Leaves", whole=True)
    tips = [f"From a penalty of {alpha:.3g}" for alpha in path["ccp_alpha"]]
    kept, plots = path.filter("chosen"), []
    curves = {"total_score": "Split scores", "tuning_score": "Tuning score"}
    for column in (column for column in curves if path[column].count()):
        y = Numbers.over(path[column], title=curves[column], zero=False)
        plot = Plot(x, y, width, 130, left=84)
        plot.line(path["n_leaves"], path[column], svg.BLUE)
        plot.dots(path["n_leaves"], path[column], svg.BLUE, 3.5, tips=tips)
        plot.dots(kept["n_leaves"], kept[column], svg.VERMILION, 7, True, label="chosen")
        plots.append(plot)
    caption = (
        f"Fold {fold}. How much the splits improve the fit in training, which can only rise with "
        "the number of leaves."
    )
    if len(plots) > 1:
        caption += " Both curves are a trial tree's, tuned on the end of the training window."
    steps = (f"{score:.3g} with {n}" for n, score in path["n_leaves", "total_score"].rows())
    alt = f"Split scores by number of leaves: {listed(steps)}. Chosen: {listed(kept['n_leaves'])}."
    return Chart(title, caption, alt, panels(plots))
