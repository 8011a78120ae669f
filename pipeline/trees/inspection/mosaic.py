"""The mosaic: how well each leaf's model did on each date."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import polars as pl

from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import Frame
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.data.columns import require_dates
from panelgrove.trees.inspection.node_scores import NodePredictions
from panelgrove.trees.inspection.plots import draw_mosaic
from panelgrove.trees.metrics import CELL_METRICS, MIN_CELL_ROWS, Cells
from panelgrove.trees.parameters import check_choice

if TYPE_CHECKING:
    from panelgrove.trees.fitted_tree import FittedTree

_LEAF = "Leaf_ID"


def mosaic_cells(predicted: NodePredictions, metrics: Sequence[str], min_rows: int) -> pl.DataFrame:
    """node_id, period, n_obs and the metrics, for each leaf and date that has rows."""
    labeled, routes, leaves = predicted.labeled, predicted.routes, predicted.root.leaves()
    period = require_dates(labeled.period, "A mosaic")

    def cells_of(leaf: int) -> pl.DataFrame:
        rows = routes[leaf]
        starts = date_starts(period[rows])
        cells = Cells(labeled.label[rows], predicted.own[leaf], labeled.weights[rows], starts)
        keys = {"node_id": leaf, "period": period[rows[starts[:-1]]], "n_obs": cells.sizes}
        return pl.DataFrame(keys | {metric: cells.score(metric, min_rows) for metric in metrics})

    reached = [leaf.node_id for leaf in leaves if len(routes[leaf.node_id])]
    return pl.concat(thread_map(cells_of, reached)).fill_nan(None)


class MosaicVisualizer:
    """A view of a fitted tree as a grid of leaves by dates, with each leaf's score on each date.

    Parameters
    ----------
    engine
        The fitted `PanelTreeEngine`.

    Examples
    --------
    >>> view = MosaicVisualizer(PanelTreeEngine().fit(X, y))
    >>> figure, axes = view.plot_mosaic(view.build_mosaic(X, y, metric="rank_ic"))
    """

    def __init__(self, engine: "FittedTree") -> None:
        self.engine = engine
        self._metric: str | None = None

    def build_mosaic(
        self,
        X: Frame,
        y: Any,
        time_col: str = "date",
        metric: str = "r2",
        min_obs: int = MIN_CELL_ROWS,
    ) -> Any:
        """Leaves by dates, scored with the models as fitted. A cell under `min_obs` is empty.

        A pandas mosaic is indexed by `Leaf_ID`; a Polars one has that as its first column.
        """
        check_choice("metric", metric, CELL_METRICS)
        labeled = self.engine.rows_to_score(X, y, [metric], time_col)
        root, regressors = self.engine.root, self.engine.feature_names_
        predicted = NodePredictions.of(root, regressors, labeled, leaves_only=True)
        cells = mosaic_cells(predicted, [metric], min_obs)
        leaves = [leaf.node_id for leaf in self.engine.get_leaves()]
        grid = np.full((len(leaves), len(labeled.dates)), np.nan)
        place = np.searchsorted(leaves, cells["node_id"].to_numpy())
        grid[place, cells["period"].to_numpy()] = cells[metric].to_numpy()
        self._metric = metric
        if isinstance(X, pl.DataFrame):
            by_date = dict(zip(labeled.dates.astype(str), grid.T, strict=True))
            return pl.DataFrame({_LEAF: leaves} | by_date).fill_nan(None)
        return pd.DataFrame(grid, pd.Index(leaves, name=_LEAF), labeled.dates)

    def plot_mosaic(
        self,
        mosaic: Frame,
        title: str | None = "Prediction Mosaic",
        cmap: str | None = "RdBu_r",
        figsize: tuple[float, float] | None = (14, 6),
        save_path: str | Path | None = None,
        center: float | None = None,
        metric: str | None = None,
    ) -> tuple[Any, Any]:
        """A heat map, as matplotlib's figure and axes. Empty cells are grey.

        Colours are symmetric about `center`, by default the score of no skill. `metric` is by
        default that of the last mosaic built.
        """
        table = mosaic.to_pandas().set_index(_LEAF) if isinstance(mosaic, pl.DataFrame) else mosaic
        metric = metric or self._metric or ""
        if center is None:
            no_skill = dict.fromkeys(("r2", "rank_ic", "ic", "mean", "median"), 0.0)
            center = (no_skill | {"auc": 0.5}).get(metric)
        return draw_mosaic(table, title, metric, cmap, center, figsize, save_path)
