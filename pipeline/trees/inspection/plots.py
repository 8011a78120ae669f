"""The matplotlib pictures of trees, ensembles and mosaics."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from panelgrove.tree_layout import tree_layout
from panelgrove.trees.nodes.node import PanelTreeNode

_INCHES_PER_LETTER, _INCHES_PER_LINE = 0.078, 0.17


def draw_mosaic(
    mosaic: pd.DataFrame,
    title: str | None,
    metric: str,
    cmap: str | None,
    center: float | None,
    figsize: tuple[float, float] | None,
    save_path: str | Path | None,
) -> tuple[Any, Any]:
    from matplotlib import colormaps

    grid = mosaic.to_numpy(dtype=float, na_value=np.nan)
    known = grid[np.isfinite(grid)]
    limits: dict[str, Any] = {}
    if center is not None and len(known):
        # R² has no floor, so the cells with skill set the scale, and the extremes are cut off.
        above = known[known > center]
        reach = np.quantile(np.abs((above if len(above) else known) - center), 0.95) or 1.0
        limits = {"vmin": center - reach, "vmax": center + reach}
    figure, axes = _figure(figsize)
    colours = colormaps.get_cmap(cmap or "RdBu_r").with_extremes(bad="#808080")
    image = axes.imshow(grid, cmap=colours, aspect="auto", interpolation="nearest", **limits)
    figure.colorbar(image, label=metric, extend="both" if limits else "neither", pad=0.015)
    ticks = np.unique(np.linspace(0, grid.shape[1] - 1, 10).round().astype(int))
    axes.set_xticks(ticks, mosaic.columns.astype(str)[ticks], rotation=30, ha="right")
    axes.set_yticks(range(len(grid)), [f"Leaf {leaf}" for leaf in mosaic.index])
    axes.hlines(np.arange(1, len(grid)) - 0.5, -0.5, grid.shape[1] - 0.5, color="white")
    return _finish(figure, axes, title, save_path)


def draw_tree(
    boxes: dict[PanelTreeNode, tuple[str, str]],
    title: str,
    text_color: str,
    edge_color: str,
    figsize: tuple[float, float] | None,
    save_path: str | Path | None,
) -> tuple[Any, Any]:
    """Draw each node as a box with the given text and fill."""
    places = tree_layout((node.node_id for node in boxes), (node.parent_id for node in boxes))
    columns, depths = (max(axis) + 1 for axis in zip(*places.values(), strict=True))
    texts = [text.splitlines() for text, _ in boxes.values()]
    width = max(len(line) for lines in texts for line in lines) * _INCHES_PER_LETTER + 0.3
    height = max(map(len, texts)) * _INCHES_PER_LINE + 0.7
    figsize = figsize or (max(columns * width, 4), depths * height + 0.4)
    figure, axes = _figure(figsize)
    style: dict[str, Any] = {"ha": "center", "va": "center", "color": text_color}
    style["parse_math"] = False
    for node, (text, fill) in boxes.items():
        x, y = places[node.node_id]
        box = {"boxstyle": "round,pad=0.45", "facecolor": fill, "edgecolor": edge_color}
        axes.text(x, y, text, bbox=box, fontsize=9, **style)
        for child, answer in zip(node.children, ("yes", "no"), strict=False):
            to = places[child.node_id][0]
            axes.plot([x, x, to, to], [y, y + 0.5, y + 0.5, y + 1], color=edge_color, linewidth=1)
            plain = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text((x + to) / 2, y + 0.5, answer, bbox=plain, fontsize=8, **style)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(depths - 0.5, -0.5))
    axes.set_axis_off()
    return _finish(figure, axes, title, save_path)


def draw_split_counts(counts: Mapping[str, int], title: str) -> tuple[Any, Any]:
    figure, axes = _figure((6, 1.2 + 0.3 * len(counts)))
    axes.barh(range(len(counts)), list(counts.values()))
    axes.set_yticks(range(len(counts)), list(counts), parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("Splits")
    axes.locator_params(axis="x", integer=True)
    return _finish(figure, axes, title, None)


def _figure(figsize: tuple[float, float] | None) -> tuple[Any, Any]:
    # matplotlib is slow to import, and a study draws nothing with it.
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=figsize, layout="constrained")


def _finish(
    figure: Any, axes: Any, title: str | None, save_path: str | Path | None
) -> tuple[Any, Any]:
    axes.set_title(title or "", parse_math=False)
    if save_path is not None:
        Path(save_path).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(save_path, dpi=150)
    return figure, axes
