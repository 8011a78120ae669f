"""The Gaussian hidden Markov model: its forward filter and its Baum-Welch fit.

The updates are those of hmmlearn's `GaussianHMM` with full covariances, prior included. They are
compiled here so that folds can be fitted on parallel threads, and so that a missing day can stay
in the sequence.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

COVARIANCE_PRIOR = 0.01


@dataclass(frozen=True)
class Parameters:
    start: np.ndarray
    transitions: np.ndarray
    """Row j holds the chances of moving from state j."""
    means: np.ndarray
    covariances: np.ndarray

    def reordered(self, order: np.ndarray) -> "Parameters":
        transitions = self.transitions[np.ix_(order, order)]
        return Parameters(
            self.start[order], transitions, self.means[order], self.covariances[order]
        )


def forward(days: np.ndarray, parameters: Parameters) -> tuple[np.ndarray, float]:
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


def smooth(filtered: np.ndarray, transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """State probabilities given every day, later ones too, and the expected count of each move."""
    smoothed, moves = np.zeros_like(filtered), np.zeros(transitions.shape)
    smoothed[-1] = filtered[-1]
    _backward(filtered, np.ascontiguousarray(transitions), smoothed, moves)
    return smoothed, moves


def baum_welch(
    days: np.ndarray, parameters: Parameters, max_iterations: int, tolerance: float
) -> tuple[Parameters, int, bool]:
    """Improve `parameters`. Also return the iterations taken, and whether the gain had ceased.

    Raises `LinAlgError` when a state has too few days to support a covariance.
    """
    known = ~np.isnan(days).any(axis=1, keepdims=True)
    values = np.where(known, days, 0.0)
    width = days.shape[1]
    products = (values[:, :, None] * values[:, None, :]).reshape(len(days), -1)
    moments = np.hstack([known, values, products])
    previous = -np.inf
    for iteration in range(1, max_iterations + 1):
        filtered, log_likelihood = forward(days, parameters)
        smoothed, moves = smooth(filtered, parameters.transitions)
        mass, sums, squares = np.split(smoothed.T @ moments, [1, 1 + width], axis=1)
        if not mass.min() > width + 1:
            raise np.linalg.LinAlgError("A state has lost its days.")
        means = sums / mass
        covariances = ((squares + COVARIANCE_PRIOR) / mass).reshape(-1, width, width)
        covariances -= means[:, :, None] * means[:, None, :]
        transitions = moves / moves.sum(axis=1, keepdims=True)
        parameters = Parameters(smoothed[0] / smoothed[0].sum(), transitions, means, covariances)
        if log_likelihood - previous < tolerance:
            return parameters, iteration, True
        previous = log_likelihood
    return parameters, max_iterations, False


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


@njit(cache=True, nogil=True, error_model="numpy")
def _backward(
    filtered: np.ndarray, transitions: np.ndarray, smoothed: np.ndarray, moves: np.ndarray
) -> None:
    days, states = filtered.shape
    for day in range(days - 2, -1, -1):
        for following in range(states):
            predicted = 0.0
            for state in range(states):
                predicted += filtered[day, state] * transitions[state, following]
            if predicted > 0.0:
                for state in range(states):
                    share = filtered[day, state] * transitions[state, following] / predicted
                    move = share * smoothed[day + 1, following]
                    smoothed[day, state] += move
                    moves[state, following] += move
