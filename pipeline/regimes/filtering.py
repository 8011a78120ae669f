"""The forward filter of a Gaussian hidden Markov model.

hmmlearn's probabilities are smoothed, so they look ahead, and it cannot pass a missing day.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit


@dataclass(frozen=True)
class HmmParameters:
    """A hidden Markov model's probabilities, and each state's normal distribution."""

    start: np.ndarray
    transitions: np.ndarray
    """Row j holds the chances of moving from state j."""
    means: np.ndarray
    covariances: np.ndarray

    def reordered(self, order: np.ndarray) -> "HmmParameters":
        transitions = self.transitions[np.ix_(order, order)]
        return HmmParameters(
            self.start[order], transitions, self.means[order], self.covariances[order]
        )


def forward_filter(days: np.ndarray, parameters: HmmParameters) -> tuple[np.ndarray, float]:
    """Each day's state probabilities given the days up to it, and the log likelihood.

    A day with any NaN is passed by prediction alone.
    """
    roots = np.linalg.cholesky(parameters.covariances)
    log_scales = np.log(np.sqrt(2 * np.pi) * roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    filtered = np.empty((len(days), len(roots)))
    log_likelihood = _forward(
        np.ascontiguousarray(days),
        parameters.start.copy(),
        np.ascontiguousarray(parameters.transitions),
        np.ascontiguousarray(parameters.means),
        np.ascontiguousarray(np.linalg.inv(roots)),
        log_scales,
        filtered,
    )
    return filtered, log_likelihood


@njit(cache=True, nogil=True, error_model="numpy")
def _forward(
    days: np.ndarray,
    predicted: np.ndarray,
    transitions: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    log_scales: np.ndarray,
    filtered: np.ndarray,
) -> float:
    states, width = means.shape
    log_likelihood = 0.0
    for day in range(len(days)):
        # Weights are logarithms until the largest is known, so that a crash cannot underflow.
        largest = -math.inf
        for state in range(states):
            log_density = -log_scales[state]
            for i in range(width):
                z = 0.0
                for j in range(i + 1):
                    z += whiteners[state, i, j] * (days[day, j] - means[state, j])
                log_density -= 0.5 * z * z
            weight = math.log(predicted[state])
            if not math.isnan(log_density):
                weight += log_density
            filtered[day, state] = weight
            if weight > largest:
                largest = weight
        total = 0.0
        for state in range(states):
            filtered[day, state] = math.exp(filtered[day, state] - largest)
            total += filtered[day, state]
            predicted[state] = 0.0
        log_likelihood += largest + math.log(total)
        for state in range(states):
            filtered[day, state] /= total
            for following in range(states):
                predicted[following] += filtered[day, state] * transitions[state, following]
    return log_likelihood
