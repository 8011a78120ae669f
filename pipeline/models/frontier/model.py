"""The frontier model as an estimator."""

from collections.abc import Iterable
from typing import Any, Self, get_args

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.models.base import Contributions, PanelModel
from panelgrove.models.frontier.mixing import fit_terms
from panelgrove.models.frontier.terms import Scale, Term, Terms
from panelgrove.models.frontier.window import read_window
from panelgrove.models.schemas import MODEL_TABLES
from panelgrove.models.training import training_rows
from panelgrove.panel.frames import (
    Frame,
    feature_list,
    float_column,
    numeric_column_names,
    row_values,
)
from panelgrove.panel.from_frame import cross_sections
from panelgrove.panel.panel import Panel
from panelgrove.study.frontier import FrontierSettings
from panelgrove.study.models import FitLabel
from panelgrove.trees.data.columns import DEFAULT_DATE
from panelgrove.trees.parameters import check_choice, check_number

FORMAT_VERSION = 1
_DEFAULT = FrontierSettings()
_BETS = {name: kind for name, kind in MODEL_TABLES["frontier_bets"].items() if name != "fold"}


class FrontierModel(PanelModel):
    """A model of ranks and their products, weighed by what their portfolios earn, risk and trade.

    It follows Kozak, Nagel and Santosh (2020). A prediction is a score within its date, on the
    scale of the fitted label, and depends on that date's rows alone.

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
        For a frame, the column of dates. Text must be year first. A `Panel` knows its own dates,
        firms and horizon.
    entity
        The column that names the firm, if there is one.
    horizon
        The number of dates that a label spans.
    fit_label
        How returns are transformed within each date: `blend`, `normal_scores`, `winsorized` or
        `demeaned`. A label with two values is only demeaned.
    min_obs
        A date with fewer labelled rows is not fitted on.

    Attributes
    ----------
    mix_
        The shares of the `full`, `linear` and `sparse` fits in the model.
    fills_
        What stands for a missing value of each date-level input.

    Examples
    --------
    >>> import panelgrove as pg
    >>> frame = pg.simulate_market(firms=60, months=48).panel
    >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
    >>> bets = pg.FrontierModel().fit(panel).bets()
    """

    terms_: Terms
    mix_: dict[str, float]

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

    def fit(self, X: "Panel | Frame", y: Any = None, features: Iterable[str] | None = None) -> Self:
        """Fit on a panel's inputs, or on a frame's raw features. Missing values are allowed.

        Args:
            X: A `Panel`, or a Polars or pandas frame with a row per firm and date, in any order.
            y: For a frame, the returns earned after each row's date, or the name of their column.
            features: For a frame. By default, every numeric column but the keys and the label.
        """
        settings, min_obs = self._settings(), self.min_obs
        panel = X if isinstance(X, Panel) else self._panel_of(X, y, features)
        rows = training_rows(panel, self.fit_label)
        assert rows.period is not None
        if panel is X:
            # A panel too thin to be scored is still fitted, so that a report can say so.
            min_obs = max(2, min(min_obs, int(np.bincount(rows.period).max())))
        keys = panel.rows.select("symbol", pl.col("label").cast(pl.Float64))
        keys = keys if len(keys) == len(rows.positions) else keys[rows.positions]
        window = read_window(
            rows,
            keys["label"].to_numpy(),
            keys["symbol"] if panel.spec.has_firms else None,
            [name for name in panel.inputs if name not in panel.fills],
            list(panel.fills),
            panel.spec.horizon,
            min_obs,
        )
        self.terms_, self.mix_ = fit_terms(window, settings)
        self.fills_ = dict(panel.fills)
        return self

    def _panel_of(self, frame: Frame, y: Any, features: Iterable[str] | None) -> Panel:
        if y is None:
            raise InputError("A frame needs its labels. Give y, or fit on a Panel.")
        label = row_values(
            float_column(frame, y, "X") if isinstance(y, str) else y, frame, "y", "X"
        )
        if np.isnan(label).all():
            raise InputError("No row has a label. Check y.")
        if features is None:
            others = {self.date, self.entity, y if isinstance(y, str) else None}
            features = [name for name in numeric_column_names(frame, "X") if name not in others]
        names = feature_list(features)
        for name in names:
            if not isinstance(name, str):
                raise InputError(f"The column {name!r} is not named by text. Rename it.")
            if np.array_equal(float_column(frame, name, "X"), label, equal_nan=True):
                raise InputError(f"The feature '{name}' is the label. Leave it out of `features`.")
        panel = cross_sections(frame, self.date, names, label, self.entity, self.horizon)
        if len(panel.fills) == len(names):
            raise InputError(
                f"No feature differs between the rows of one '{self.date}'. Add one that does."
            )
        return panel

    @property
    def inputs(self) -> list[str]:
        return self._check_fitted().inputs

    def _predict(self, panel: Panel) -> np.ndarray:
        return self.terms_.predict(self._columns(panel), len(panel))

    def _explain(self, panel: Panel) -> Contributions:
        """A product is split evenly between its two features."""
        return Contributions(0.0, self.terms_.contributions(self._columns(panel), len(panel)))

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        bets = self.bets()
        coefficients = bets.select("term", "feature", "other", coefficient="weight")
        return {"frontier_bets": bets, "model_coefficients": coefficients}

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
        return FrontierSettings.of({k: getattr(self, k) for k in FrontierSettings.model_fields})
