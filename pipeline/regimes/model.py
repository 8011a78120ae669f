"""Calm and volatile market states, estimated from one window of days."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.cluster import vq

from panelgrove.errors import InputError
from panelgrove.regimes.features import DEFAULTS, checked_settings
from panelgrove.regimes.filtering import HmmParameters, forward_filter

if TYPE_CHECKING:
    from hmmlearn.hmm import GaussianHMM

FORMAT_VERSION = 1
_DAYS_PER_STATE = 10
_KMEANS_STEPS = 20
_LONG_RUN_DAYS = 2**16
_START_VARIANCE_FLOOR = 1e-3
_SAVED_RESULTS = (
    "log_likelihood_",
    "n_iter_",
    "converged_",
    "n_failed_",
    "separation_p_",
    "n_days_",
)


@dataclass(frozen=True)
class _Restart:
    parameters: HmmParameters
    log_likelihood: float
    iterations: int
    converged: bool


@dataclass(eq=False)
class RegimeModel:
    """A Gaussian hidden Markov model with full covariances, whose state 0 is the calmest.

    Rows are consecutive days, oldest first, and the first column holds returns. A row with a
    missing value is a day on which nothing was observed.

    hmmlearn fits it. `filter` gives probabilities that do not look ahead. It follows scikit-learn's
    conventions, so `cross_val_score` can choose `n_states`, and in a Pipeline it is a transformer.

    Args:
        n_states: The number of hidden states, from 2 to 10.
        n_restarts: How many fits to make, each from k-means clusters. The likeliest is kept.
        random_state: The seed of the restarts. With None, every fit draws anew.
        max_iterations: The EM iterations after which a restart stops, and has not converged.
        tolerance: A restart has converged once an iteration adds less to its log likelihood.
        separation_level: `regimes_found_` is true if `separation_p_` is below this.

    Attributes:
        center_, scale_: The training window's means and deviations, which standardise all input.
        parameters_: Start and transition probabilities, and the standardised states.
        log_likelihood_: Of the standardised training window, so it does not depend on units.
        n_iter_, converged_: Whether the kept restart stopped gaining within `max_iterations`.
        n_failed_: Restarts with a one-point cluster or an unused state. If all fail, the model
            puts every day in state 0.
        n_days_: The complete days that the fit saw.
        separation_p_: Brown-Forsythe p-value that next-day returns have the same variance after
            every filtered state, over the training days. None if there are no states to compare.

    Example:
        >>> days = market_features(market).select("returns", "volatility")
        >>> model = RegimeModel(n_states=2).fit(days[:1000])
        >>> model.regimes_found_
        True
        >>> p_volatile = model.filter(days)[:, -1]
    """

    n_states: int = DEFAULTS.n_states
    n_restarts: int = DEFAULTS.n_restarts
    random_state: int | None = DEFAULTS.seed
    max_iterations: int = DEFAULTS.max_iterations
    tolerance: float = DEFAULTS.tolerance
    separation_level: float = DEFAULTS.separation_level

    def __post_init__(self) -> None:
        checked_settings({k: v for k, v in self.get_params().items() if k != "random_state"})

    def fit(self, days: ArrayLike, y: object = None) -> Self:
        """Estimate the states from training days alone.

        Args:
            days: An array or frame of days by inputs, in any units, or one series of returns.
            y: Ignored. A Pipeline passes it.
        """
        values = _as_days(days)
        known = values[~np.isnan(values).any(axis=1)]
        self._check_training_days(known)
        self.center_, self.scale_ = known.mean(axis=0), known.std(axis=0)
        self.n_days_ = len(known)
        standard = self.standardize(values)
        generators = np.random.default_rng(self.random_state).spawn(self.n_restarts)
        restarts = [fit for rng in generators if (fit := self._restart(standard, rng))]
        self.n_failed_ = self.n_restarts - len(restarts)
        best = max(restarts or [self._one_state(standard)], key=lambda fit: fit.log_likelihood)
        calmest_first = np.argsort(best.parameters.covariances[:, 0, 0], kind="stable")
        self.parameters_ = best.parameters.reordered(calmest_first)
        self.log_likelihood_ = best.log_likelihood
        self.n_iter_, self.converged_ = best.iterations, best.converged
        states = forward_filter(standard, self.parameters_)[0].argmax(axis=1)
        self.separation_p_ = _separation(states[:-1], standard[1:, 0])
        return self

    def filter(self, days: ArrayLike) -> np.ndarray:
        """Rows by states: each day's probabilities, given that day and earlier ones only.

        Args:
            days: The columns that were fitted. The first row starts from the state that training
                started in, so pass the training days too.
        """
        return forward_filter(self.standardize(days), self.parameters_)[0]

    def transform(self, days: ArrayLike) -> np.ndarray:
        """`filter` for rows that begin on any day, from the states' long-run probabilities.

        Args:
            days: As for `fit`.
        """
        return self._from_long_run(self.standardize(days))[0]

    def fit_transform(self, days: ArrayLike, y: object = None) -> np.ndarray:
        """`fit`, and then `transform` of the same days.

        Args:
            days: As for `fit`.
            y: Ignored, as in scikit-learn.
        """
        return self.fit(days).transform(days)

    def predict(self, days: ArrayLike) -> np.ndarray:
        """Each day's likeliest state by `transform`.

        Args:
            days: As for `fit`.
        """
        return self.transform(days).argmax(axis=1)

    def score(self, days: ArrayLike, y: object = None) -> float:
        """The mean log density of a complete day given the days before it, in the input's units.

        Args:
            days: As for `fit`.
            y: Ignored, as in scikit-learn.
        """
        standard = self.standardize(days)
        complete = np.count_nonzero(~np.isnan(standard).any(axis=1))
        if not complete:
            raise InputError("No day is complete, so there is nothing to score. Give more days.")
        return float(self._from_long_run(standard)[1] / complete - np.log(self.scale_).sum())

    def _from_long_run(self, standard: np.ndarray) -> tuple[np.ndarray, float]:
        chain = self.parameters_
        long_run = chain.start @ np.linalg.matrix_power(chain.transitions, _LONG_RUN_DAYS)
        return forward_filter(standard, replace(chain, start=long_run / long_run.sum()))

    def plot(self, days: ArrayLike, dates: ArrayLike | None = None) -> tuple[Any, Any]:
        """The filtered probability of the most volatile state, as matplotlib's figure and axes.

        Args:
            days: As for `filter`.
            dates: The date of each row. Without them, the rows are numbered.
        """
        volatile = self.filter(days)[:, -1]
        return plot_volatile([(np.arange(len(volatile)) if dates is None else dates, volatile)])

    def standardize(self, days: ArrayLike) -> np.ndarray:
        """`days` in the training window's standard units.

        Args:
            days: The columns that were fitted, in the same order and units.
        """
        self._check_fitted()
        values = _as_days(days)
        if values.shape[1] != len(self.center_):
            raise InputError(
                f"The model was fitted on {len(self.center_)} columns and was given "
                f"{values.shape[1]}. Pass the same columns, in the same order."
            )
        return (values - self.center_) / self.scale_

    @property
    def regimes_found_(self) -> bool:
        """Whether the states say anything about the next day's variance."""
        return self.separation_p_ is not None and self.separation_p_ < self.separation_level

    @property
    def means_(self) -> np.ndarray:
        """States by columns, in the input's units."""
        return self.parameters_.means * self.scale_ + self.center_

    @property
    def covars_(self) -> np.ndarray:
        """Each state's covariance matrix, in the input's units."""
        return self.parameters_.covariances * np.outer(self.scale_, self.scale_)

    @property
    def durations_(self) -> np.ndarray:
        """The expected length of a stay in each state, in days."""
        with np.errstate(divide="ignore"):
            return 1 / (1 - self.parameters_.transitions.diagonal())

    def to_hmmlearn(self) -> "GaussianHMM":
        """The same model in hmmlearn, in the input's units. Its `predict_proba` looks ahead."""
        from hmmlearn.hmm import GaussianHMM

        self._check_fitted()
        model = GaussianHMM(self.n_states, covariance_type="full", init_params="")
        model.n_features = len(self.center_)
        model.startprob_, model.transmat_ = self.parameters_.start, self.parameters_.transitions
        model.means_, model.covars_ = self.means_, self.covars_
        return model

    def to_json(self) -> str:
        """The arguments and the fitted state, as text that `from_json` loads."""
        self._check_fitted()
        saved = {
            "format_version": FORMAT_VERSION,
            "arguments": self.get_params(),
            "center": self.center_,
            "scale": self.scale_,
            "parameters": vars(self.parameters_),
            "results": {name: getattr(self, name) for name in _SAVED_RESULTS},
        }
        return json.dumps(saved, default=lambda array: array.tolist())

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Load a fitted model.

        Args:
            text: What `to_json` wrote, such as a `definition` of the table `regime_models`.
        """
        try:
            saved = json.loads(text)
            if saved["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format is {saved['format_version']}, not {FORMAT_VERSION}")
            model = cls(**saved["arguments"])
            model.center_, model.scale_ = np.array(saved["center"]), np.array(saved["scale"])
            arrays = {name: np.array(values) for name, values in saved["parameters"].items()}
            model.parameters_ = HmmParameters(**arrays)
            vars(model).update({name: saved["results"][name] for name in _SAVED_RESULTS})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot load this regime model ({error}). Fit it again.") from error
        return model

    # These three stand in for `BaseEstimator`, so that importing this does not import scikit-learn.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments, by name.

        Args:
            deep: Ignored, since the model holds no other estimator.
        """
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **changes: Any) -> Self:
        """Change some arguments. They apply from the next `fit`.

        Args:
            changes: New values of its parameters.
        """
        vars(self).update(replace(self, **changes).get_params())
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(one_d_array=True, allow_nan=True)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)

    def _repr_html_(self) -> str | None:
        if not hasattr(self, "center_"):
            return None
        states = {
            "state": range(len(self.means_)),
            "mean return": self.means_[:, 0],
            "deviation": np.sqrt(self.covars_[:, 0, 0]),
            "duration in days": self.durations_,
        }
        return f"<p>{self.verdict()}</p>{pl.DataFrame(states)._repr_html_()}"

    def verdict(self) -> str:
        """Whether regimes were found, as a sentence."""
        if self.n_failed_ == self.n_restarts:
            return "No regimes found: every restart failed, so every day is in state 0."
        if not self.regimes_found_:
            return "No regimes found: the states do not separate the variance of next-day returns."
        return "The states separate the variance of next-day returns."

    def _check_fitted(self) -> None:
        if not hasattr(self, "center_"):
            raise InputError("This RegimeModel is not fitted. Call fit first.")

    def _check_training_days(self, known: np.ndarray) -> None:
        needed = _DAYS_PER_STATE * self.n_states * known.shape[1]
        if len(known) < needed:
            raise InputError(
                f"The window is too short: {len(known)} complete days, where {self.n_states} "
                f"states need {needed}. Give more days or fewer states."
            )
        constant = known.std(axis=0) <= 1e-9 * np.abs(known).max(axis=0)
        if constant.any():
            raise InputError(
                f"Column {constant.argmax()} (column 0 holds returns) is constant, so it has no "
                "regimes. Give a series that moves."
            )
        if np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(known.T)))[0] < 1e-10:
            raise InputError("One column is a linear function of the others. Leave it out.")

    def _restart(self, days: np.ndarray, rng: np.random.Generator) -> _Restart | None:
        from panelgrove.regimes.baum_welch import baum_welch

        start = _kmeans_start(days, self.n_states, rng)
        if start is None:
            return None
        try:
            fitted, iterations, converged = baum_welch(
                days, start, self.max_iterations, self.tolerance
            )
            filtered, log_likelihood = forward_filter(days, fitted)
        except (ValueError, np.linalg.LinAlgError):
            return None
        if len(np.unique(filtered.argmax(axis=1))) < self.n_states:
            return None
        return _Restart(fitted, log_likelihood, iterations, converged)

    def _one_state(self, days: np.ndarray) -> _Restart:
        """What is left when every restart fails: one normal distribution, which no day leaves."""
        known = days[~np.isnan(days).any(axis=1)]
        stay = np.eye(self.n_states)
        covariances = np.tile(known.T @ known / len(known), (self.n_states, 1, 1))
        parameters = HmmParameters(stay[0], stay, np.zeros(covariances.shape[:2]), covariances)
        return _Restart(parameters, forward_filter(days, parameters)[1], 0, False)


def plot_volatile(spans: Iterable[tuple[ArrayLike, ArrayLike]]) -> tuple[Any, Any]:
    """Draw the probability of the volatile state, for pairs of days and probabilities."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(10, 3), layout="constrained")
    for days, volatile in spans:
        axes.plot(np.asarray(days), np.asarray(volatile), linewidth=0.8)
    axes.set(ylim=(-0.02, 1.02), ylabel="Probability of the volatile state")
    return figure, axes


def _as_days(days: ArrayLike) -> np.ndarray:
    try:
        values = np.asarray(days, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The regime model reads numbers only ({error}).") from error
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(f"Give an array of days by columns, not one of shape {values.shape}.")
    if np.isinf(values).any():
        row = np.isinf(values).any(axis=1).argmax()
        raise InputError(f"Row {row} holds an infinite value. Correct it, or make it missing.")
    return np.ascontiguousarray(values)


def _kmeans_start(days: np.ndarray, states: int, rng: np.random.Generator) -> HmmParameters | None:
    """States at the k-means clusters, or None if a cluster is a single point.

    k-means tends to find the same clusters every time, so restarts also differ in persistence.
    """
    known = days[~np.isnan(days).any(axis=1)]
    seeds = rng.permutation(np.unique(known, axis=0))[:states]
    try:
        means, labels = vq.kmeans2(known, seeds, _KMEANS_STEPS, minit="matrix", missing="raise")
    except vq.ClusterError:
        return None
    if np.bincount(labels, minlength=states).min() < 2:
        return None
    floor = _START_VARIANCE_FLOOR * np.eye(known.shape[1])
    covariances = np.stack([np.cov(known[labels == state].T) + floor for state in range(states)])
    leave = rng.uniform(0.01, 0.2, (states, 1))
    transitions = (1 - leave) * np.eye(states) + leave / states
    return HmmParameters(np.full(states, 1 / states), transitions, means, covariances)


def _separation(states: np.ndarray, next_returns: np.ndarray) -> float | None:
    """The Brown-Forsythe p-value of equal variances after every state, if there is one."""
    from scipy.stats import levene

    known = ~np.isnan(next_returns)
    groups = [next_returns[known & (states == state)] for state in np.unique(states)]
    groups = [group for group in groups if len(group) > 1]
    if len(groups) < 2:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        test = levene(*groups, center="median")
    return float(test.pvalue) if np.isfinite(test.statistic) else None
