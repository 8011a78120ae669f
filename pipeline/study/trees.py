"""Settings of the panel models, whose defaults are the estimators' too."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from panelgrove.study.regimes import IndicatorName
from panelgrove.study.section import Section

if TYPE_CHECKING:
    import polars as pl

Share = Annotated[float, Field(gt=0, lt=1)]
Significance = Annotated[float, Field(ge=0.0001, le=1)]
MaxFeatures = (
    Literal["sqrt", "log2"]
    | Annotated[int, Field(ge=1, le=100_000, strict=True)]
    | Annotated[float, Field(gt=0, le=1)]
)

DEFAULT_THRESHOLDS = (0.3, 0.5, 0.7)
_FEWEST_LEADING = 8
"""A feature that predicts in one corner only is weak on average, and may not proceed."""


class ForestSettings(Section):
    """The `forest` model. Its trees take their other settings from `trees`."""

    n_estimators: int = Field(100, ge=1, le=10_000, description="How many trees.")
    max_features: MaxFeatures | None = Field(
        "sqrt", description="Split variables tried at a node: a count, a share, `sqrt` or `log2`."
    )
    block_size: int = Field(5, ge=1, le=10_000, description="Periods in a bootstrap block.")
    significance: Significance | None = Field(
        None, description="As `trees.significance`. Unset, the trees grow unguarded."
    )


class BoostSettings(Section):
    """The `boost` model. Its trees take their other settings from `trees`."""

    n_estimators: int = Field(50, ge=1, le=10_000, description="How many rounds.")
    learning_rate: float = Field(0.1, ge=1e-6, le=1, description="The weight of each tree.")
    max_depth: int = Field(2, ge=0, le=12, description="The depth of each tree.")
    subsample: float = Field(1.0, ge=0.01, le=1, description="The share of date blocks a round.")
    block_size: int = Field(5, ge=1, le=10_000, description="Periods in a block of `subsample`.")
    significance: Significance | None = Field(
        None, description="As `trees.significance`. Unset, the trees grow unguarded."
    )


class TreeSettings(Section):
    """The panel tree, its pooled baseline and the two ensembles."""

    regressors: Literal["leading", "proceed", "all"] = Field(
        "leading",
        description="What each node regresses on. `leading` is the fold's PROCEED features with "
        "the largest t, up to `max_regressors`, and then the next best until there are 8. "
        "`proceed` is every PROCEED feature, or `all` where none proceeds. `all` is every feature "
        "that is not stopped.",
    )
    max_regressors: int = Field(
        12,
        ge=1,
        le=10_000,
        description="The most regressors that `leading` takes. The time of a search grows with "
        "their cube.",
    )
    indicators: list[IndicatorName] = Field(
        [], description="Market indicators that a tree may split on, beside `p_volatile`."
    )
    predictor: Literal["ridge", "vol_weighted_ridge", "logit", "elastic_net", "pls"] = Field(
        "ridge",
        description="The model in each node. `ridge` stays a ridge regression, so it "
        "follows only `vol_weighted_ridge` and `logit`.",
    )
    alpha: Literal["auto"] | Annotated[float, Field(ge=0, le=1e12)] | None = Field(
        "auto",
        description="The predictor's penalty. For ridge, `auto` is 5% of each regressor's sum of "
        "squares, which shrinks as much at any panel size, and `null` is 1. Both are 1 for logit, "
        "and 0.003 on the standardised label for elastic net.",
    )
    l1_ratio: float = Field(0.5, ge=0, le=1, description="Elastic net's share of L1 penalty.")
    n_components: int = Field(2, ge=1, le=1000, description="Components of `pls`.")
    vol_window: int = Field(
        60, ge=2, le=10_000, description="Past returns behind a firm's volatility weight."
    )
    vol_min_obs: int = Field(
        20, ge=2, le=10_000, description="With fewer returns, a firm gets the median weight."
    )
    vol_floor: float = Field(
        0.25, ge=0.001, le=1, description="The least volatility, as a share of the date's median."
    )
    criterion: Literal[
        "weighted_r2_diff",
        "r2_diff",
        "rank_ic_diff",
        "mean_variance",
        "classification",
        "loss_reduction",
    ] = Field("weighted_r2_diff", description="What chooses among the splits that beat noise.")
    balance: bool | None = Field(
        None,
        description="Multiply a gap between children by the smaller one's share of rows. Unset, "
        "only `weighted_r2_diff` does.",
    )
    shrinkage_k: float = Field(
        0.0, ge=0, le=1e9, description="`weighted_r2_diff` halves at a child of this many rows."
    )
    adjusted_r2: bool = Field(False, description="`weighted_r2_diff` compares adjusted R².")
    min_child_weight: float = Field(
        0.0,
        ge=0,
        le=0.5,
        description="The least share of rows in a child, for `weighted_r2_diff` and "
        "`rank_ic_diff`.",
    )
    min_periods: int = Field(
        3, ge=2, le=100_000, description="Dates that `rank_ic_diff` and `mean_variance` need."
    )
    covariance_ridge: float = Field(
        1e-6, ge=0, le=1, description="What `mean_variance` adds to the portfolios' variances."
    )
    class_metric: Literal["precision", "f1", "auc", "logloss"] = Field(
        "precision", description="What `classification` compares."
    )
    significance: Significance | None = Field(
        0.05,
        description="A split must beat noise at this level times its node's share of the rows. "
        "`null` grows unguarded.",
    )
    max_depth: int = Field(3, ge=0, le=12, description="The most splits from root to leaf.")
    min_samples: int = Field(100, ge=2, le=100_000_000, description="The fewest rows in a leaf.")
    min_score: float = Field(0.0, ge=0, le=1e12, description="The least score of a split.")
    thresholds: (
        Annotated[list[Share], Field(min_length=1, max_length=255)] | Literal["adaptive", "random"]
    ) = Field(
        list(DEFAULT_THRESHOLDS),
        description="Ranks at which to split, or `adaptive` (each node's quantiles), or `random`.",
    )
    adaptive_quantiles: list[Share] = Field(
        [0.25, 0.5, 0.75], min_length=1, max_length=255, description="The quantiles of `adaptive`."
    )
    n_random_splits: int = Field(1, ge=1, le=255, description="Draws a variable, for `random`.")
    max_features: MaxFeatures | None = Field(
        None, description="Split variables that the tree tries at a node. Unset, all."
    )
    early_stopping: float | None = Field(
        None,
        ge=0,
        le=1e12,
        description="Take a split on the better half of the parent's variables if it scores this.",
    )
    honest: bool = Field(False, description="Score splits on dates that were not fitted.")
    honest_frac: float = Field(0.5, ge=0.01, le=0.99, description="The share of dates held out.")
    honest_refit_full: bool = Field(True, description="Refit an honest tree's nodes on all dates.")
    prune: Literal["tuned"] | Annotated[float, Field(ge=0, le=1e12)] = Field(
        0.0, description="The pruning penalty, or `tuned` on the end of the training window."
    )
    prune_share: float = Field(
        0.25, ge=0.05, le=0.5, description="The share of training dates that tuning scores."
    )
    prune_metric: Literal["rank_ic", "r2", "precision", "f1", "auc", "logloss"] = Field(
        "rank_ic", description="What tuning scores."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seed of every random draw.")
    max_hours: float = Field(
        2.0,
        gt=0,
        le=1e9,
        description="A tree model that would take more hours of one core than this, over all the "
        "folds, is refused once a small trial tree has been timed. It changes no result.",
    )
    forest: ForestSettings = ForestSettings()
    boost: BoostSettings = BoostSettings()

    @model_validator(mode="after")
    def _window_holds_enough(self) -> Self:
        if self.vol_min_obs > self.vol_window:
            raise ValueError("vol_min_obs is more than vol_window. Lower it.")
        return self

    def choose_regressors(self, ledger: "pl.DataFrame") -> list[str]:
        """The features that a fold's nodes regress on, by name, from its own ledger.

        A feature that the ledger marks as `required` joins those that would be chosen without it.
        """
        usable = [row for row in ledger.fill_nan(None).to_dicts() if row["decision"] != "STOP"]
        required = [row for row in usable if row.get("required")]
        usable = [row for row in usable if not row.get("required")]
        usable.sort(
            key=lambda row: (
                row["decision"] != "PROCEED",
                -abs(row.get("hac_t") or 0),
                row["feature"],
            )
        )
        proceeding = sum(row["decision"] == "PROCEED" for row in usable)
        count = {
            "leading": min(max(proceeding, _FEWEST_LEADING), self.max_regressors),
            "proceed": proceeding or len(usable),
            "all": len(usable),
        }[self.regressors]
        return sorted(row["feature"] for row in [*usable[:count], *required])

    @property
    def needs_returns(self) -> bool:
        """Whether fitting reads each firm's past returns, for volatility weights."""
        return self.predictor == "vol_weighted_ridge"


DEFAULTS = TreeSettings()
"""`panelgrove.trees` reads its defaults here, since loading a study must not import it."""


def check_settings(trees: TreeSettings, label_variant: str) -> None:
    """Refuse a classification setting in a study whose label is a return."""
    wants_classes = {
        "predictor": trees.predictor == "logit",
        "criterion": trees.criterion == "classification",
        "prune_metric": trees.prune_metric not in ("rank_ic", "r2"),
    }
    for name, wants in wants_classes.items():
        if wants and label_variant != "two_class":
            raise ValueError(
                f"trees.{name} is {getattr(trees, name)}, which needs two classes. "
                "Set label.variant to two_class."
            )
