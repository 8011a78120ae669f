"""Any model, fitted to the return that a fund would keep."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from panelgrove.models.base import Contributions, PanelModel
from panelgrove.models.blend import Blend
from panelgrove.models.frontier import FrontierModel
from panelgrove.models.own import as_model
from panelgrove.models.rank_boost import RankBoostModel
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.panel.histories import Histories, firm_codes
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.risk import Exposures
from panelgrove.portfolio.skill import holding

_CLIP = 5
_SIGMA_RANGE = 0.05, 0.95
_LARGEST_MOVES = 24
"""Betas show on the dates when the market moved most, so only so many are read."""


class HoldingModel(PanelModel):
    """A model that is fitted to `holding_returns` in place of the next period's return.

    Args:
        model: A built-in model, your own, or a scikit-learn style regressor. By default, an equal
            blend of `FrontierModel` and `RankBoostModel`, which is a study's model `blend`.

    Example:
        >>> import panelgrove as pg
        >>> model = pg.HoldingModel(pg.FrontierModel())
    """

    def __init__(self, model: Any = None) -> None:
        self.model = model

    def fit(self, panel: Panel, y: None = None) -> Self:
        given = Blend([FrontierModel(), RankBoostModel()]) if self.model is None else self.model
        if panel.spec.variant != "two_class" and panel.spec.has_firms:
            with single_threaded_blas():
                label = pl.Series(holding_returns(panel), nan_to_null=True)
            panel = panel.replace(rows=panel.rows.with_columns(label=label, target=label))
        self.model_ = clone(as_model(given)).fit(panel)
        self.fills_ = self.model_.fills_
        return self

    @property
    def inputs(self) -> list[str]:
        return self.model_.inputs

    def _predict(self, panel: Panel) -> np.ndarray:
        return self.model_.predict(panel)

    def _explain(self, panel: Panel) -> Contributions | None:
        return self.model_.explain(panel)

    def to_dict(self) -> dict[str, Any] | None:
        return self.model_.to_dict()


def holding_returns(panel: Panel) -> np.ndarray:
    """Each row's next few returns, net of the market's part and over the firm's volatility.

    A fund hedges the market, sizes positions by their risk, and trades slowly. So the coming
    periods count by `holding`, as far as the panel has them, and nothing beyond it is read.
    """
    exposures, label = Exposures(panel), panel.rows["label"].to_numpy()
    days = (252 * panel.spec.horizon / panel.spec.periods_per_year) ** 0.5
    sigma = exposures.sigma * days
    residual, market = np.empty(len(label)), np.zeros(len(panel.dates))
    for at in range(len(market)):
        rows = exposures.rows(at)
        sigma[rows] = sigma[rows].clip(*np.quantile(sigma[rows], _SIGMA_RANGE))
        residual[rows] = label[rows].clip(-_CLIP * sigma[rows], _CLIP * sigma[rows])
        market[at] = 0 if np.isnan(residual[rows]).all() else np.nanmean(residual[rows])

    # A firm's beta is taken to be linear in its sector and ranks.
    gram, moments = 0, 0
    for at in np.argsort(-np.abs(market), kind="stable")[:_LARGEST_MOVES]:
        rows, x = exposures.rows(at), exposures.matrix(at) * market[at]
        weighed = x * (~np.isnan(residual[rows]) / sigma[rows] ** 2)[:, None]
        gram, moments = gram + weighed.T @ x, moments + np.nan_to_num(residual[rows]) @ weighed
    slopes = np.linalg.lstsq(np.asarray(gram), np.asarray(moments), rcond=1e-4)[0]
    for at, move in enumerate(market):
        rows = exposures.rows(at)
        residual[rows] = (label[rows] - exposures.matrix(at) @ slopes * move) / sigma[rows]

    symbols, (firm,) = firm_codes(panel.rows["symbol"])
    period = panel.rows["period"].to_numpy()
    later = Histories(len(symbols), firm, period, residual)
    for ahead, weight in list(enumerate(holding(panel.spec)))[1:]:
        residual = residual + weight * np.nan_to_num(later.at(firm, period + ahead))
    return residual
