"""Panels with known structure, and a tree grown the slow and obvious way."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import spearmanr
from sklearn import metrics

from panelgrove import trees

FEATURES = ["a", "b", "c", "d"]


def make_panel(seed=0, dates=40, firms=60, slope=0.0, memory=0.0):
    """Uniform features. `b` predicts, with this `slope`, only where `a` is at least 0.5."""
    rng = np.random.default_rng(seed)
    latent = lfilter([1], [1, -memory], rng.standard_normal((dates + 30, firms, 4)), axis=0)[30:]
    ranks = (latent.argsort(axis=1).argsort(axis=1) + 0.5) / firms
    X = pd.DataFrame(ranks.reshape(-1, 4), columns=FEATURES)
    X["date"], X["asset_id"] = np.divmod(np.arange(len(X)), firms)
    return X, slope * (X["b"] - 0.5) * (X["a"] >= 0.5) + rng.standard_normal(len(X))


def overlapping_noise(seed, horizon, dates=120, firms=40):
    """Persistent features, and a label that sums `horizon` returns with a common shock."""
    X, _ = make_panel(seed, dates, firms, memory=0.95)
    rng = np.random.default_rng([seed, 1])
    returns = rng.standard_normal((dates + horizon, firms)) + rng.normal(size=(dates + horizon, 1))
    X["macro"] = np.repeat(rng.standard_normal(dates).cumsum(), firms)
    return X, sum(returns[lag : lag + dates] for lag in range(horizon)).ravel()


def unguarded(**params):
    return trees.PanelTreeEngine(**{"significance": None, "n_jobs": 1} | params)


def splits(engine):
    inner = [node for node in engine.root_.walk() if not node.is_leaf]
    return [(node.node_id, node.split_feature, round(node.split_threshold, 9)) for node in inner]


def mean_ic(fit, label, dates, min_rows=5):
    cells = [dates == date for date in np.unique(dates)]
    return np.mean([spearmanr(fit[c], label[c])[0] for c in cells if c.sum() >= min_rows])


def portfolio(fit, label, dates):
    returns = {}
    for date in np.unique(dates):
        holdings = fit[dates == date] - fit[dates == date].mean()
        if len(holdings) > 1:
            returns[date] = holdings @ label[dates == date] / np.abs(holdings).sum()
    return pd.Series(returns)


def class_score(metric, label, probability):
    if metric == "auc":
        return metrics.roc_auc_score(label, probability)
    if metric == "logloss":
        return metrics.log_loss(label, probability)
    function = metrics.precision_score if metric == "precision" else metrics.f1_score
    return function(label, probability >= 0.5, zero_division=0)


def brute_force(X, y, weights, fit, score, thresholds, max_depth, min_samples):
    """Every (node, feature, threshold, score), by refitting both children of every candidate.

    `fit(x, y, w)` gives in-sample predictions. `score` takes the parent and the two children,
    each as (label, prediction, weights, dates).
    """
    x, y, dates, found = X[FEATURES].to_numpy(), np.asarray(y), X["date"].to_numpy(), []
    numbered = 0

    def fitted(rows):
        return y[rows], fit(x[rows], y[rows], weights[rows]), weights[rows], dates[rows]

    def grow(rows, depth):
        nonlocal numbered
        node, best, parent = numbered, (0,), fitted(rows)
        numbered += 1
        for place, name in enumerate(FEATURES if depth < max_depth else []):
            for threshold in thresholds(x[rows, place]):
                sides = rows[x[rows, place] < threshold], rows[x[rows, place] >= threshold]
                if min(map(len, sides)) >= min_samples:
                    value = score(parent, *map(fitted, sides))
                    if value > best[0] * (1 + 1e-9):
                        best = value, name, threshold, sides
        if best[0] > 0:
            found.append((node, best[1], round(best[2], 9), best[0]))
            for side in best[3]:
                grow(side, depth + 1)

    grow(np.arange(len(y)), 0)
    return found
