"""The frontier model as an estimator, and as a study's fold fits it."""

from dataclasses import asdict
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from panelgrove.models.frontier.fitting import fit_terms
from panelgrove.models.frontier.terms import Terms
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.study.frontier import FrontierSettings
from panelgrove.trees.data.columns import Columns

if TYPE_CHECKING:
    from panelgrove.models.preparation import PreparedFold

FORMAT_VERSION = 1


class FrontierModel:
    """A regression on ranks and their products that counts a portfolio's risk and turnover."""

    terms_: Terms

    @property
    def columns_read(self) -> list[str]:
        """The inputs that a prediction needs."""
        return self.terms_.inputs

    def predict_columns(self, column: Columns, n_rows: int) -> np.ndarray:
        """Predict from prepared inputs."""
        return sum(self.contributions(column, n_rows).values(), np.zeros(n_rows))

    def contributions(self, column: Columns, n_rows: int) -> dict[str, np.ndarray]:
        """Each input's part of the prediction. A product is split between its two inputs."""
        return self.terms_.contributions(cache(column), n_rows)

    def bets(self) -> pl.DataFrame:
        """Each term's weight and its share of the prediction's variance, largest share first."""
        schema = {"feature": pl.String, "other": pl.String, "weight": pl.Float64}
        table = pl.DataFrame(asdict(self.terms_), schema_overrides=schema)
        term = pl.concat_str("feature", "other", separator=" x ", ignore_nulls=True)
        table = table.select(term.alias("term"), pl.all())
        return table.sort("share", "term", descending=[True, False])

    def to_dict(self) -> dict[str, Any]:
        """The fitted model as plain JSON values."""
        return {"kind": "frontier", "format_version": FORMAT_VERSION, "terms": asdict(self.terms_)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The model that `to_dict` described."""
        model = cls()
        model.terms_ = Terms(**data["terms"])
        return model


def fit_frontier(prepared: "PreparedFold", settings: FrontierSettings) -> FrontierModel:
    """Fit on a fold's training window, with every feature that is not stopped."""
    rows = prepared.labeled_rows(prepared.training)
    symbols = prepared.data.panel.rows["symbol"][prepared.rows(prepared.training)]
    firms = symbols.rank("dense").to_numpy()[rows.positions]
    features = [name for name in prepared.split_variables if name not in prepared.fills]
    model = FrontierModel()
    with single_threaded_blas():
        model.terms_ = fit_terms(rows, features, firms, settings)
    return model
