"""Whether a feature's IC holds from window to window, and how often noise would look as steady."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from panelgrove.numerics.arithmetic import mean_over_first_axis, ratio
from panelgrove.study.triage import TriageSettings

Window = tuple[date, date]
"""The first and last timestamps, both included."""


def windows_back(dates: Sequence[date], length: int, count: int | None = None) -> list[Window]:
    """Windows of `length` sorted dates, back from the last one. The oldest may be cut short."""
    stops = range(len(dates), 0, -length)[:count]
    return [(dates[max(stop - length, 0)], dates[stop - 1]) for stop in reversed(stops)]


@dataclass(frozen=True)
class WindowMeans:
    """`ic` and `periods` are (windows, features). `ic` is NaN where too few periods are scored."""

    ic: np.ndarray
    periods: np.ndarray

    @classmethod
    def of(
        cls,
        ic: np.ndarray,
        dates: np.ndarray,
        windows: Sequence[Window],
        settings: TriageSettings,
        window_length: int,
    ) -> "WindowMeans":
        needed = min(settings.min_window_periods, window_length)
        means = np.full((len(windows), ic.shape[1]), np.nan)
        periods = np.zeros(means.shape, dtype=np.int64)
        for window, (first, last) in enumerate(windows):
            inside = ic[(dates >= np.datetime64(first)) & (dates <= np.datetime64(last))]
            means[window] = mean_over_first_axis(inside)
            periods[window] = np.count_nonzero(~np.isnan(inside), axis=0)
        return cls(np.where(periods >= needed, means, np.nan), periods)

    def summary(self, ic_mean: np.ndarray) -> dict[str, np.ndarray]:
        """The ledger's columns. Worst and best are judged in each feature's own direction."""
        counts = np.count_nonzero(~np.isnan(self.ic), axis=0)
        quartiles = np.full((5, len(ic_mean)), np.nan)
        for count in np.unique(counts[counts > 0]):
            present = np.sort(self.ic[:, counts == count], axis=0)[:count]
            quartiles[:, counts == count] = np.quantile(present, [0, 0.25, 0.5, 0.75, 1], axis=0)
        lowest, lower, median, upper, highest = quartiles
        return {
            "n_windows": counts,
            "sign_consistency": ratio((self.ic * ic_mean > 0).sum(axis=0), counts),
            "median_fold_ic": median,
            "fold_iqr": upper - lower,
            "worst_fold_ic": np.where(ic_mean < 0, highest, lowest),
            "best_fold_ic": np.where(ic_mean < 0, lowest, highest),
        }


def is_steady(ic_mean: np.ndarray, consistency: np.ndarray, settings: TriageSettings) -> np.ndarray:
    """The unconfirmed route to PROCEED."""
    return (consistency >= settings.min_sign_consistency) & (np.abs(ic_mean) >= settings.min_ic)


def null_pass_rate(
    se: float, n: int, window_periods: np.ndarray, settings: TriageSettings
) -> float:
    """The chance that a series with a true mean of zero passes the unconfirmed route.

    The series has `n` periods, of which `window_periods` lie in the windows that count, and its
    mean has the standard error `se`. The sums of its windows, and of the rest, are drawn as
    independent normals of that long-run variance.
    """
    if not len(window_periods):
        return 0.0
    periods = np.append(window_periods, max(n - window_periods.sum(), 0))
    rng = np.random.default_rng(settings.seed)
    sums = rng.standard_normal((settings.bootstrap_draws, len(periods))) * se * np.sqrt(n * periods)
    means = sums.sum(axis=1) / n
    consistency = (sums[:, :-1] * means[:, None] > 0).mean(axis=1)
    return float(is_steady(means, consistency, settings).mean())
