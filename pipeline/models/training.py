"""What a model is fitted on: a panel's labelled rows, with a label that outliers cannot sway."""

from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import ndtri

from panelgrove.errors import InputError
from panelgrove.evaluation import fold_triage, period_statistics
from panelgrove.panel.fold import Fold
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_starts, rank_dates
from panelgrove.study.models import FitLabel
from panelgrove.study.trees import TreeSettings
from panelgrove.study.triage import TriageSettings
from panelgrove.trees.data.columns import Columns, quantiles
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.preprocessing.volatility import volatility_weights


def transformed_label(panel: Panel, how: FitLabel = "blend") -> np.ndarray:
    """The label that the built-in models are fitted to, for each row, or NaN where it has none.

    One month of +1,400% would outweigh thousands of rows, so returns are transformed within each
    date, as a study's `fit_label` describes. A two-class label is left as it is.

    Example:
        >>> label = transformed_label(panel, "normal_scores")  # doctest: +SKIP
    """
    rows, label = labeled_rows(panel, how), np.full(len(panel), np.nan)
    label[rows.positions] = rows.label
    return label


def training_rows(panel: Panel, how: FitLabel, trees: TreeSettings | None = None) -> LabeledRows:
    """`labeled_rows`, which models share. A window without any is refused."""
    weighing = _weighing(trees)
    rows = panel.shared(("rows", how, weighing), lambda: labeled_rows(panel, how, trees))
    if len(rows.label) == 0:
        raise InputError("A training window has no labelled row to fit on. Lengthen folds.train.")
    return rows


def labeled_rows(panel: Panel, how: FitLabel, trees: TreeSettings | None = None) -> LabeledRows:
    """The rows that have a label, with it transformed, and weighed if `trees` asks for that."""
    rows, spec = panel.rows, panel.spec
    kept = np.flatnonzero(rows["target"].is_not_null().to_numpy())
    label = rows["target"].cast(pl.Float64).to_numpy()[kept]
    period = np.repeat(np.arange(len(panel.dates)), np.diff(panel.starts))[kept]
    if spec.variant != "two_class":
        label = transform_returns(label, period, how, spec.winsorize)
    # A column that referred to the panel that keeps it would live until a garbage collection.
    every = panel.with_fills(panel.fills).column
    column: Columns = every if len(kept) == len(rows) else lambda name: every(name).take(kept)
    weights = np.ones(len(kept))
    if (weighing := _weighing(trees)) is not None:
        weights = volatility_weights(rows, _past_returns(panel), *weighing)[kept]

    def firms() -> np.ndarray:
        return firm_codes(rows["symbol"])[1][0][kept]

    return LabeledRows(column, label, weights, period, kept, panel.dates, firms)


def training_ledger(panel: Panel, settings: TriageSettings) -> pl.DataFrame:
    """The ledger of a panel that is itself a training window, in windows of a year."""
    spec = panel.spec
    whole = Fold(0, *[panel.dates[0], panel.dates[-1]] * 4)
    ledger = fold_triage(
        period_statistics(panel, settings), whole, spec, settings, spec.periods_per_year
    )
    if (ledger["decision"] == "STOP").all():
        raise InputError(
            "Triage stops every feature of this panel, so there is nothing to fit. See why in the "
            "ledger of triage(panel)."
        )
    return ledger


def _weighing(trees: TreeSettings | None) -> tuple[int, int, float] | None:
    if trees is None or not trees.needs_returns:
        return None
    return trees.vol_window, trees.vol_min_obs, trees.vol_floor


def _past_returns(panel: Panel) -> pl.DataFrame:
    """Single-period returns where the panel has them, or else labels from when they are known."""
    if panel.returns is not None:
        return panel.returns
    known = pl.col("period") + panel.spec.horizon
    return panel.rows.select("symbol", known, value="label").drop_nulls()


def transform_returns(
    label: np.ndarray, period: np.ndarray, how: FitLabel, tail: float = 0.01
) -> np.ndarray:
    """Transform returns within each date. The result has a mean of zero on every date.

    Args:
        label: Returns, none of them missing.
        period: Each row's date, sorted.
        how: `normal_scores`, `winsorized` (then standardised), `blend` for the average of those
            two, or `demeaned` for the return less its date's mean.
        tail: The share of each tail that is clipped when winsorizing.
    """
    starts = date_starts(period)
    if how == "demeaned":
        return _demeaned(label, starts)
    if how == "normal_scores":
        return _normal_scores(label, starts)
    if how == "winsorized":
        return _winsorized(label, starts, tail)
    return (_normal_scores(label, starts) + _winsorized(label, starts, tail)) / 2


def _demeaned(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sizes = np.diff(starts)
    return values - np.repeat(np.add.reduceat(values, starts[:-1]) / sizes, sizes)


def _normal_scores(label: np.ndarray, starts: np.ndarray) -> np.ndarray:
    ranks, sizes = rank_dates([label], starts)[0].astype(np.float64), np.diff(starts)
    return _demeaned(ndtri((ranks - 0.5) / np.repeat(sizes, sizes)), starts)  # Ties move the mean.


def _winsorized(label: np.ndarray, starts: np.ndarray, tail: float) -> np.ndarray:
    scores, tails = np.zeros(len(label)), np.array([tail, 1 - tail])
    for first, stop in pairwise(starts.tolist()):
        low, high = quantiles(label[first:stop], tails)
        if high > low:
            clipped = label[first:stop].clip(low, high)
            scores[first:stop] = (clipped - clipped.mean()) / clipped.std()
    return scores
