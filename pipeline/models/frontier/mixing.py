"""The mix of the full, linear and sparse fits, chosen by purged cross-validation."""

import numpy as np
from scipy.special import log_ndtr, ndtri, softmax

from panelgrove.models.frontier.basis import choose_basis
from panelgrove.models.frontier.fits import FITS, Fits
from panelgrove.models.frontier.moments import measure
from panelgrove.models.frontier.terms import Term, Terms
from panelgrove.models.frontier.window import Window
from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.study.frontier import FrontierSettings
from panelgrove.trees.data.overlap import overlapping

Split = tuple[np.ndarray, np.ndarray]
"""The dates that are fitted on, and the dates that are left out."""

_PRIOR_RANGE = (0.05, 0.95)
"""Evidence can overturn any prior in this range."""
_FEWEST_DATES = 6
"""Where no split leaves this many dates to fit on, the model is the linear fit."""


def fit_terms(window: Window, settings: FrontierSettings) -> tuple[Terms, dict[str, float]]:
    """The model's terms, and each fit's share in it."""
    if not window.features:
        return Terms([], {}), {}
    every = np.arange(len(window.starts) - 1)
    splits = purged_splits(len(every), settings.cv_blocks, window.horizon)
    leading = settings.max_product_features if settings.product_scale else 0
    with single_threaded_blas():
        basis = choose_basis(window, leading, [every, *(fitted for fitted, _ in splits)])
        moments = measure(window, basis)
        fits = Fits(window, basis, moments, settings)
        shares, risks = _shares(fits, splits)
        weights = ratio(shares, risks, 0.0) @ fits.weights(every)
        covariances = weights * (moments.gram @ weights)
        weights *= ratio(weights @ fits.mean(every), covariances.sum(), 0.0)
    numbers = np.column_stack([moments.means, weights, ratio(covariances, covariances.sum(), 0.0)])
    terms = [Term(*term, *row) for term, row in zip(basis.terms, numbers.tolist(), strict=True)]
    scales = {state: window.scales[state] for state in basis.states}
    mix = dict(zip(FITS, shares.tolist(), strict=True))
    return Terms([term for term in terms if term.weight], scales), mix


def purged_splits(dates: int, blocks: int, horizon: int) -> list[Split]:
    """Each block of dates in turn, and the dates that are more than a horizon away from it."""
    splits, every = [], np.arange(dates)
    for block in np.array_split(every, min(blocks, dates)):
        fitted = every[~overlapping(np.isin(every, block), horizon + 1)]
        if len(fitted) >= _FEWEST_DATES:
            splits.append((fitted, block))
    return splits


def _shares(fits: Fits, splits: list[Split]) -> tuple[np.ndarray, np.ndarray]:
    """Each fit's share, and its size in the model's own measure of risk and turnover."""
    if not splits:
        return np.array([0.0, 1.0, 0.0]), np.ones(len(FITS))
    earned, raw, penalties = [], [], []
    for fitted, left_out in splits:
        weights = fits.weights(fitted)
        earned.append(fits.moments.returns[left_out] @ weights.T)
        raw.append(fits.raw_returns[left_out] @ weights.T)
        penalties.append((weights @ fits.penalty * weights).sum(axis=1))
    risks = np.sqrt(np.mean(penalties, axis=0) + fits.risk_price * np.vstack(raw).var(axis=0))
    returns = ratio(np.vstack(earned), risks, 0.0)
    gains = returns[:, 1:] - returns[:, :1]
    error = gains.std(axis=0) * np.sqrt(fits.window.horizon / len(gains))
    # Where firms move together there is risk to hedge, and a plainer fit must lead by more.
    lead = ratio(gains.mean(axis=0), error, 0.0) - ndtri(np.clip(fits.shared, *_PRIOR_RANGE))
    return softmax([0, *(log_ndtr(lead) - log_ndtr(-lead))]), risks
