"""A model of your own, which takes the panel and so knows each row's date and firm.

Put this file beside a study file, and add it to the study's models:

    models: [frontier, {name: tuned, class: own_model.TunedRidge, params: {alphas: [1, 1000]}}]
"""

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

import panelgrove as pg
from panelgrove.models import Contributions, transformed_label


class TunedRidge:
    """A ridge regression whose penalty is chosen on the last year of the training window."""

    def __init__(self, alphas=(1, 100, 10_000)):
        self.alphas = alphas

    def fit(self, panel):
        x, y = panel.matrix(), transformed_label(panel)
        labelled = np.flatnonzero(~np.isnan(y))
        split = pg.WalkForward(count=1, train="expanding", validation=12).split(panel)
        early, late = (np.intersect1d(rows, labelled) for rows in next(split))
        self.fits_ = [Ridge(a).fit(x[early], y[early]).score(x[late], y[late]) for a in self.alphas]
        self.ridge_ = Ridge(self.alphas[np.argmax(self.fits_)]).fit(x[labelled], y[labelled])
        return self

    def predict(self, panel):
        return self.ridge_.predict(panel.matrix())

    def explain(self, panel):
        """Optional: it gives live scores their reasons."""
        slopes = dict(zip(panel.inputs, self.ridge_.coef_, strict=True))
        parts = {name: slope * (panel.column(name) - 0.5) for name, slope in slopes.items()}
        return Contributions(self.ridge_.intercept_ + self.ridge_.coef_.sum() / 2, parts)

    def tables(self, panel):
        """Optional: it is published as `own_tuning`, with a row for each fold and penalty."""
        return {"tuning": pl.DataFrame({"alpha": list(self.alphas), "r2": self.fits_})}
