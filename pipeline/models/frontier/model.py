"""The frontier model as an estimator, and as a study's fold fits it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import polars as pl
from pydantic import ValidationError
from sklearn.base import BaseEstimator

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame
from panelgrove.models.frontier.frames import frame_inputs, frame_window
from panelgrove.models.frontier.mixing import fit_terms
from panelgrove.models.frontier.terms import Scale, Term, Terms
from panelgrove.models.frontier.window import read_window
from panelgrove.study.frontier import FrontierSettings
from panelgrove.study.models import FitLabel
from panelgrove.study.section import refusal
from panelgrove.trees.data.columns import DEFAULT_DATE, Columns
from panelgrove.trees.parameters import check_choice, check_number

if TYPE_CHECKING:
    from panelgrove.models.preparation import PreparedFold

FORMAT_VERSION = 1
_DEFAULT = FrontierSettings()
_BETS = dict.fromkeys(("term", "feature", "other"), pl.String) | {
    "weight": pl.Float64,
    "share": pl.Float64,
}


class FrontierModel(BaseEstimator):
    """A model of ranks and their products, weighed by what their portfolios earn, risk and trade.

    It follows Kozak, Nagel and Santosh (2020). A prediction is a score within its date, on the
    scale of the tamed label, and depends on that date's rows alone.

    Parameters
    ----------
    risk_aversion
        How strongly it avoids bets whose returns swing from date to date. At 0 it is a pooled
        regression.
    turnover_penalty
        How strongly it avoids bets that change quickly within a firm. It needs `entity`.
    shrinkage
        The ridge penalty on a feature's weight at 1,000 firms a date. It grows as they get fewer.
    product_scale
        How large a weight a product or a cube is expected to have, beside a feature's own. At 0
        the model is linear.
    max_product_features
        How many of the leading features form products and cubes.
    cv_blocks
        The dates are cut into this many blocks, and each is left out in turn to decide how far
        two plainer fits replace the full one.
    date
        The column of dates. Text must be year first.
    entity
        The column that names the firm, if there is one.
    horizon
        The number of dates that a label spans.
    fit_label
        How returns are tamed within each date: `blend`, `normal_scores`, `winsorized` or
        `demeaned`. A label with two values is only demeaned.
    min_obs
        A date with fewer labelled rows is not fitted on.

    Attributes
    ----------
    mix_
        The shares of the `full`, `linear` and `sparse` fits in the model.
    fills_
        What stands for a missing value of each date-level input.
    """

    terms_: Terms
    mix_: dict[str, float]
    fills_: dict[str, float]

    def __init__(
        self,
        *,
        risk_aversion: float = _DEFAULT.risk_aversion,
        turnover_penalty: float = _DEFAULT.turnover_penalty,
        shrinkage: float = _DEFAULT.shrinkage,
        product_scale: float = _DEFAULT.product_scale,
        max_product_features: int = _DEFAULT.max_product_features,
        cv_blocks: int = _DEFAULT.cv_blocks,
        date: str = DEFAULT_DATE,
        entity: str | None = None,
        horizon: int = 1,
        fit_label: FitLabel = "blend",
        min_obs: int = 30,
    ) -> None:
        self.risk_aversion = risk_aversion
        self.turnover_penalty = turnover_penalty
        self.shrinkage = shrinkage
        self.product_scale = product_scale
        self.max_product_features = max_product_features
        self.cv_blocks = cv_blocks
        self.date = date
        self.entity = entity
        self.horizon = horizon
        self.fit_label = fit_label
        self.min_obs = min_obs

    def fit(self, X: Frame, y: Any, features: Iterable[str] | None = None) -> Self:
        """Fit on raw features, which are ranked within each date. Missing values are allowed.

        Args:
            X: A Polars or pandas panel with a row per firm and date, in any order.
            y: The returns earned after each row's date, or the name of their column.
            features: By default, every numeric column but the date, the firm and the label.
        """
        settings = self._settings()
        window, self.fills_ = frame_window(
            X, y, features, self.date, self.entity, self.fit_label, self.horizon, self.min_obs
        )
        self.terms_, self.mix_ = fit_terms(window, settings)
        return self

    def predict(self, X: Frame) -> np.ndarray:
        """Each row's score. Ranks are taken within a date, so give all of a date's firms."""
        self._check_fitted()
        return self.predict_columns(frame_inputs(X, self.date, self.fills_), len(X))

    @property
    def columns_read(self) -> list[str]:
        """The inputs that a prediction needs."""
        return self._check_fitted().inputs

    def predict_columns(self, column: Columns, n_rows: int) -> np.ndarray:
        """Predict from prepared inputs: ranks from 0 to 1, and date-level values as they are."""
        return sum(self.contributions(column, n_rows).values(), np.zeros(n_rows))

    def contributions(self, column: Columns, n_rows: int) -> dict[str, np.ndarray]:
        """Each prepared input's part of the prediction. A product is split evenly."""
        return self._check_fitted().contributions(column, n_rows)

    def bets(self) -> pl.DataFrame:
        """Each term's weight and its share of the prediction's variance, largest share first."""
        rows = [(t.name, t.feature, t.other, t.weight, t.share) for t in self._check_fitted().terms]
        table = pl.DataFrame(rows, _BETS, orient="row")
        return table.sort("share", "term", descending=[True, False], maintain_order=True)

    def to_dict(self) -> dict[str, Any]:
        """The fitted model as plain JSON values."""
        fitted, params = self._check_fitted(), self.get_params()
        return {
            "kind": "frontier",
            "format_version": FORMAT_VERSION,
            "params": {k: v.item() if isinstance(v, np.generic) else v for k, v in params.items()},
            "mix": dict(self.mix_),
            "fills": {name: self.fills_[name] for name in fitted.scales},
            "scales": {name: scale._asdict() for name, scale in fitted.scales.items()},
            "terms": [term._asdict() for term in fitted.terms],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The model that `to_dict` described."""
        if not isinstance(data, dict) or data.get("kind") != "frontier":
            raise InputError("This is not a frontier model. Pass what its to_dict returned.")
        if (version := data.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"The model's format version is {version}, and this panelgrove reads "
                f"{FORMAT_VERSION}. Load it with the version that saved it, or fit it again."
            )
        try:
            model = cls(**data["params"])
            scales = {name: Scale(**scale) for name, scale in data["scales"].items()}
            model.terms_ = Terms([Term(**term) for term in data["terms"]], scales)
            model.mix_, model.fills_ = dict(data["mix"]), dict(data["fills"])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The saved model is damaged ({error!r}). Save it again.") from error
        return model

    def _check_fitted(self) -> Terms:
        if not hasattr(self, "terms_"):
            raise InputError("The model is not fitted. Call fit first.")
        return self.terms_

    def _settings(self) -> FrontierSettings:
        check_number("horizon", self.horizon, 1, whole=True)
        check_number("min_obs", self.min_obs, 2, whole=True)
        check_choice("fit_label", self.fit_label, get_args(FitLabel))
        try:
            return FrontierSettings(**{k: getattr(self, k) for k in FrontierSettings.model_fields})
        except ValidationError as error:
            raise refusal("Bad parameters of FrontierModel", error) from error


def fit_frontier(prepared: "PreparedFold", settings: FrontierSettings) -> FrontierModel:
    """Fit on a fold's training window, with every feature that is not stopped."""
    study, rows = prepared.study, prepared.rows_to_fit(prepared.training)
    keys = prepared.data.panel.rows[prepared.rows(prepared.training)].select("symbol", "label")
    keys = keys if len(keys) == len(rows.positions) else keys[rows.positions]
    # A panel too thin to be scored is still fitted, so that its report can say so.
    assert rows.period is not None
    widest = int(np.bincount(rows.period).max())
    model = FrontierModel(
        **settings.model_dump(),
        date="timestamp",
        entity=study.panel.entity and "symbol",
        horizon=study.label.horizon,
        fit_label=study.fit_label,
        min_obs=max(2, min(study.triage.min_obs, widest)),
    )
    window = read_window(
        rows,
        keys["label"].cast(pl.Float64).to_numpy(),
        keys["symbol"] if model.entity else None,
        [name for name in prepared.split_variables if name not in prepared.fills],
        list(prepared.fills),
        model.horizon,
        model.min_obs,
    )
    model.fills_ = dict(prepared.fills)
    model.terms_, model.mix_ = fit_terms(window, settings)
    return model
