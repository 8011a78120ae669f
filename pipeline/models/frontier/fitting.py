"""The weights of the frontier model."""

from itertools import pairwise

import numpy as np

from panelgrove.models.frontier.terms import Terms, standardize
from panelgrove.panel.ranking import date_starts
from panelgrove.study.frontier import FrontierSettings
from panelgrove.trees.data.labeled_rows import LabeledRows


def fit_terms(
    rows: LabeledRows, features: list[str], firms: np.ndarray | None, settings: FrontierSettings
) -> Terms:
    assert rows.period is not None
    z = np.stack([standardize(rows.column(name)) for name in features])
    starts = date_starts(rows.period)
    lead = np.sort(np.argsort(-np.abs(z @ rows.label))[: settings.max_product_features])
    i, j = np.triu_indices(len(lead))
    scale = np.r_[np.ones(len(z)), np.full(len(i), settings.product_scale)]

    def basis(at: np.ndarray) -> np.ndarray:
        x = z[:, at]
        return np.concatenate([x, x[lead[i]] * x[lead[j]]]) * scale[:, None]

    returns = []
    for first, stop in pairwise(starts):
        x, y = z[:, first:stop], rows.label[first:stop] - rows.label[first:stop].mean()
        returns.append(np.r_[x @ y, ((x[lead] * y) @ x[lead].T)[i, j]] * scale / len(y))
    mean = np.mean(returns, axis=0)
    step = max(1, len(rows.label) // 10_000)
    gram = np.atleast_2d(np.cov(basis(np.arange(0, len(rows.label), step))))
    risk = (returns - mean).T @ (returns - mean)
    matrix = gram + settings.risk_aversion * risk * np.trace(gram) / max(np.trace(risk), 1e-300)
    if firms is not None:
        order = np.argsort(firms, kind="stable")
        pairs = np.flatnonzero(np.diff(firms[order]) == 0)[::step]
        change = basis(order[pairs + 1]) - basis(order[pairs])
        matrix += settings.turnover_penalty * change @ change.T / max(len(pairs), 1)
    weight = np.linalg.solve(matrix + settings.shrinkage * np.eye(len(mean)), mean)
    share = weight * (gram @ weight) / max(weight @ gram @ weight, 1e-300)
    return Terms(
        [*features, *(features[k] for k in lead[i])],
        [*(None for _ in features), *(features[k] for k in lead[j])],
        (weight * scale).tolist(),
        share.tolist(),
    )
