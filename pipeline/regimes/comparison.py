"""The whole market study from a notebook, on the folds of any walk-forward splitter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.fold import Fold
from panelgrove.panel.frames import Frame, like, to_polars
from panelgrove.regimes.designs import (
    compare_fold_designs,
    design_differences,
    design_features,
    summarize_designs,
)
from panelgrove.regimes.features import checked_settings, market_features, trend_days
from panelgrove.regimes.fitting import fit_fold_regimes
from panelgrove.regimes.model import RegimeModel, plot_volatile


@dataclass(frozen=True)
class DesignComparison:
    """The result of `compare_designs`: the `regime_*` tables of all folds, and their models.

    Example:
        >>> figure, axes = compare_designs(market, [(range(600), range(600, 800))]).plot()
    """

    features: Frame
    probabilities: Frame
    diagnostics: Frame
    states: Frame
    designs: Frame
    errors: Frame
    importances: Frame
    forecasts: Frame
    summary: Frame
    differences: Frame
    trend_days: Frame
    models: list[RegimeModel]

    def plot(self) -> tuple[Any, Any]:
        """Each fold's `p_volatile` on its validation days, as matplotlib's figure and axes."""
        folds = to_polars(self.probabilities).filter(part="validation").partition_by("fold")
        return plot_volatile((days["timestamp"], days["p_volatile"]) for days in folds)

    def _repr_html_(self) -> str:
        found = sum(model.regimes_found_ for model in self.models)
        summary = to_polars(self.summary)._repr_html_()
        return f"<p>Regimes were found in {found} of {len(self.models)} folds.</p>{summary}"


def compare_designs(
    market: Frame,
    splitter: Any,
    *,
    estimators: Mapping[str, Any] | None = None,
    threads: int | None = None,
    **settings: Any,
) -> DesignComparison:
    """A regime model and the three designs, fitted in every fold of a daily market series.

    Args:
        market: timestamp, close, and any of volatility_index, high, low and volume.
        splitter: An object with scikit-learn's `split`, or pairs of training and test positions.
            It divides the days that have every feature and a target. Training days whose target
            reaches the test block are dropped, whatever the splitter's gap.
        estimators: Regressors by name, cloned for every fit. Default: ridge and gradient boosting.
        threads: How many folds run at once; by default, one a core. No result depends on it.
        settings: Any key of the study file's `regimes` section.

    Example:
        >>> result = compare_designs(market, [(range(600), range(600, 800))])
        >>> result.summary["design"].unique(maintain_order=True).to_list()
        ['baseline', 'regime_as_feature', 'mixture_of_experts']
    """
    chosen = checked_settings(settings)
    features = to_polars(market_features(market, chosen))
    names = design_features(features, chosen)
    complete = features.drop_nulls([*names, "target"])
    if complete.is_empty():
        raise InputError(
            f"No day has a target and all of {', '.join(names)}. Give a longer series, or leave "
            "out the columns that are empty or constant."
        )
    if hasattr(splitter, "split"):
        splitter = splitter.split(complete.select(names).to_numpy(), complete["target"].to_numpy())
    folds = [_fold(number, complete["timestamp"], *pair) for number, pair in enumerate(splitter)]
    if not folds:
        raise InputError("The splitter gave no folds. Give at least one.")

    def run(fold: Fold) -> dict[str, pl.DataFrame]:
        fitted = fit_fold_regimes(features, fold, chosen)
        probabilities = fitted["regime_probabilities"]
        return fitted | compare_fold_designs(features, probabilities, fold, chosen, estimators)

    results = thread_map(run, folds, threads)
    tables = {
        name.removeprefix("regime_"): pl.concat(result[name] for result in results)
        for name in results[0]
    }
    models = [RegimeModel.from_json(text) for text in tables.pop("models")["definition"]]
    tables |= {
        "features": features,
        "summary": summarize_designs(tables["designs"]),
        "differences": design_differences(tables["designs"]),
        "trend_days": trend_days(features),
    }
    return DesignComparison(
        **{n: like(table, market) for n, table in tables.items()}, models=models
    )


def _fold(number: int, days: pl.Series, train: np.ndarray, test: np.ndarray) -> Fold:
    train, test = np.sort(train), np.sort(test)
    unbroken = all(len(block) and (np.diff(block) == 1).all() for block in (train, test))
    if not (unbroken and 0 <= train[0] <= train[-1] < test[0] <= test[-1] < len(days)):
        raise InputError(
            f"Split {number} is not a block of training days followed by a block of test days, "
            f"among the {len(days)} usable ones. Training on later days would look ahead: use a "
            "walk-forward splitter such as TimeSeriesSplit."
        )
    bounds = days.gather([train[0], train[-1], test[0], test[-1]]).to_list()
    return Fold(number, *bounds, *bounds)
