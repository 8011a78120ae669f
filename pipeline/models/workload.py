"""How long a study's tree models will take, from the sizes of its folds and its settings.

The rates were measured on one server core. They are good to a factor of about three.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from panelgrove.errors import InputError
from panelgrove.models.estimators import make_tree
from panelgrove.panel.fold import Fold
from panelgrove.study import Study
from panelgrove.study.models import model_names
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.search.crossing import variables_per_pass
from panelgrove.trees.search.gram import ROWS_PER_CELL

_GUARDED_DEPTH = 2
"""The test against noise seldom lets more than this many whole levels split."""


@dataclass(frozen=True)
class FoldSize:
    """A training window's rows and dates, and how many variables its trees have."""

    rows: int
    dates: int
    regressors: int
    variables: int


def fold_sizes(
    timestamps: pl.Series, folds: Sequence[Fold], triage: pl.DataFrame, study: Study
) -> list[FoldSize]:
    """`timestamps` has each row's date. One fold's `triage` stands for all."""
    counts = timestamps.value_counts(name="rows")
    regressors = len(study.trees.choose_regressors(triage))
    variables = int((triage["decision"] != "STOP").sum())
    dates = pl.col(timestamps.name)
    windows = [counts.filter(dates.is_between(f.train_start, f.train_end))["rows"] for f in folds]
    return [FoldSize(int(rows.sum()), len(rows), regressors, variables) for rows in windows]


def model_hours(sizes: Sequence[FoldSize], study: Study) -> dict[str, float]:
    """The hours of one core that each of the study's tree models takes over all the folds."""
    settings, forest, boost = study.trees, study.trees.forest, study.trees.boost
    plans: dict[str, tuple[int, dict[str, object]]] = {
        "tree": (2 if settings.prune == "tuned" else 1, {}),
        "forest": (
            forest.n_estimators,
            {"max_features": forest.max_features, "significance": forest.significance},
        ),
        "boost": (
            boost.n_estimators,
            {
                "max_features": None,
                "significance": boost.significance,
                "max_depth": boost.max_depth,
            },
        ),
    }
    hours = {}
    for name, (count, own) in plans.items():
        if name in model_names(study.models):
            tree = make_tree(study).set_params(**own)
            hours[name] = count * sum(_tree_seconds(tree, size, study) for size in sizes) / 3600
    return hours


def require_time(sizes: Sequence[FoldSize], study: Study) -> None:
    """Refuse work that would outlast `trees.max_hours`, and say what would shorten it."""
    hours, settings = model_hours(sizes, study), study.trees
    if sum(hours.values()) <= settings.max_hours:
        return
    slowest, size = max(hours, key=hours.__getitem__), max(sizes, key=lambda size: size.rows)
    own = "trees" if slowest == "tree" else f"trees.{slowest}"
    remedies = []
    if size.regressors > type(settings)().max_regressors:
        leading = settings.regressors == "leading"
        remedies.append(
            "lower trees.max_regressors" if leading else "use trees.regressors: leading"
        )
    if slowest != "tree":
        remedies.append(f"lower {own}.n_estimators")
    remedies.append(
        "lower trees.boost.max_depth" if slowest == "boost" else f"set {own}.max_features"
    )
    raise InputError(
        f"The tree models would take about {sum(hours.values()):,.1f} hours of one core, and "
        f"trees.max_hours is {settings.max_hours:g}. The slowest is `{slowest}`, with "
        f"{size.regressors:,} regressors and {size.variables:,} split variables on up to "
        f"{size.rows:,} rows a fold. To shorten it, {', '.join(remedies)}, or use fewer features "
        "(panel.features) or firms (panel.sample_firms). To run it as it is, raise trees.max_hours."
    )


def _tree_seconds(tree: PanelTreeEngine, size: FoldSize, study: Study) -> float:
    if size.rows == 0 or size.variables == 0:
        return 0.0
    settings, guarded, width = study.trees, tree.significance is not None, size.regressors + 2
    levels = min(tree.max_depth, _GUARDED_DEPTH + 1) if guarded else tree.max_depth
    nodes = min(2**levels - 1, size.rows // (2 * tree.min_samples))
    variables = tree.subset_size(size.variables)
    if isinstance(settings.thresholds, list):
        thresholds = len(settings.thresholds)
    else:
        adaptive = settings.thresholds == "adaptive"
        thresholds = len(settings.adaptive_quantiles) if adaptive else settings.n_random_splits

    passes = variables / variables_per_pass(thresholds + 1, size.rows / ROWS_PER_CELL)
    per_row = (passes + 1) * (1.2e-8 + 1.5e-11 * width**2) + variables * 1e-9
    if guarded:
        per_row += variables * width * 1.5e-10
        per_candidate = 6e-5 + width * size.dates * 1.5e-8 + 2.5e-10 * width**3
    else:
        per_candidate = 5e-5 + 2e-8 * width**2 + 5e-11 * width**3
        if settings.predictor == "logit" or (tree.criterion and tree.criterion.needs()):
            per_row += variables * thresholds * (4e-8 + 2e-10 * width)
    per_node = 2e-3 + variables * thresholds * per_candidate
    return min(levels, nodes) * size.rows * per_row + nodes * per_node
