"""Fitting the hidden Markov model with hmmlearn, through the hooks that it offers subclasses."""

from typing import Any

import numpy as np
from hmmlearn.base import ConvergenceMonitor
from hmmlearn.hmm import GaussianHMM
from scipy.special import softmax

from panelgrove.regimes.filtering import HmmParameters


class _GainMonitor(ConvergenceMonitor):
    """A monitor that, unlike hmmlearn's, does not count the iteration cap as convergence."""

    def report(self, log_prob: float) -> None:
        # The covariance prior can lower the likelihood by a hair, which hmmlearn would log.
        self.history.append(log_prob)
        self.iter += 1

    @property
    def converged(self) -> bool:
        return len(self.history) > 1 and self.history[-1] - self.history[-2] < self.tol


class _HmmWithMissingDays(GaussianHMM):
    """A model in which a `missing` day, held as zeros, steps the chain and favours no state."""

    missing: np.ndarray

    def _compute_log_likelihood(self, days: np.ndarray) -> np.ndarray:
        log_densities = super()._compute_log_likelihood(days)
        log_densities[self.missing] = 0
        return log_densities

    def _compute_posteriors_log(self, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        # hmmlearn sums along each day's few states, which takes a third of an iteration.
        return softmax(np.ascontiguousarray((forward + backward).T), axis=0).T

    def _accumulate_sufficient_statistics(
        self, stats: dict, days: np.ndarray, lattice: np.ndarray, posteriors: np.ndarray, *rest: Any
    ) -> None:
        super()._accumulate_sufficient_statistics(stats, days, lattice, posteriors, *rest)
        stats["post"] -= posteriors[self.missing].sum(axis=0)
        if not stats["post"].min() > days.shape[1] + 1:
            raise ValueError("A state has too few days to support a covariance.")


def baum_welch(
    days: np.ndarray, initial: HmmParameters, max_iterations: int, tolerance: float
) -> tuple[HmmParameters, int, bool]:
    """The fitted parameters, the iterations taken, and whether the gain had ceased.

    Raises `ValueError` when a state collapses.
    """
    # The "scaling" implementation is faster, but underflows on a crash.
    hmm = _HmmWithMissingDays(
        len(initial.start), "full", n_iter=max_iterations, init_params="", implementation="log"
    )
    hmm.monitor_ = _GainMonitor(tolerance, max_iterations, verbose=False)
    hmm.missing = np.isnan(days).any(axis=1)
    hmm.startprob_, hmm.transmat_ = initial.start, initial.transitions
    hmm.means_, hmm.covars_ = initial.means, initial.covariances
    hmm.fit(np.where(hmm.missing[:, None], 0.0, days))
    fitted = HmmParameters(hmm.startprob_, hmm.transmat_, hmm.means_, hmm.covars_)
    return fitted, hmm.monitor_.iter, bool(hmm.monitor_.converged)
