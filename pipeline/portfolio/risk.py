"""A factor model of the covariance of returns, fitted on what was known at each decision."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.linalg import eigh, qr

from panelgrove.panel.histories import firm_codes
from panelgrove.panel.liquidity import volatility
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import unit_ranks

TRADING_DAYS = 252
MOST_FEATURES = 40
"""Of a wider panel's features, those that the others explain least become factors."""
_BLOCK_DAYS = 3
"""Returns over several days are less disturbed by closes that are stale or bounce."""
_CLIP = 5
_RIDGE = 1e-3
_TO_DIAGONAL = 0.1
_SPECIFIC_HALF_LIFE, _WINDOW = 0.5, 2
"""In years, as every span here is."""
_PRIOR_OBSERVATIONS = 12
_OWN_BETA = 0.25
_GUESSED_MARKET, _GUESSED_FACTOR = 0.5, 0.03
"""Before any return is known, the factors' deviations as shares of a typical firm's."""


class Risk(NamedTuple):
    """The covariance of one date's firms over the label's horizon: G G' + diag(d)."""

    loadings: np.ndarray
    """G, with a row for each firm."""
    specific: np.ndarray
    """d"""
    beta: np.ndarray
    """To the equal-weighted market of those firms."""

    def volatility(self, weights: np.ndarray) -> float:
        """The forecast deviation of a portfolio's return."""
        common = weights @ self.loadings
        return float(np.sqrt(common @ common + weights**2 @ self.specific))

    def padded(self, firms: int) -> "Risk":
        """With rows for further firms, of which nothing is known, so that they count as typical."""
        if not (more := firms - len(self.beta)):
            return self
        usual = self.loadings.mean(axis=0), np.median(self.specific), 1.0
        pairs = zip(self, usual, strict=True)
        return Risk(*(np.concatenate([own, np.repeat([u], more, axis=0)]) for own, u in pairs))


Forecasts = Callable[[date], Risk]
"""Gives the risk of a date's rows, in the panel's order."""


@dataclass(frozen=True)
class RiskModel:
    """Factors are the market, sectors, size, volatility and the features' ranks.

    Their returns come from regressions across firms: of the labels, or with daily returns, of each
    three days' return. Principal components of the residuals then stand in for what is missing.

    Args:
        half_life: The years in which the weight of a factor return halves. By default 3, and 1
            with daily returns.
        components: The number of principal components, with daily returns.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=36).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> risk = RiskModel().forecasts(panel)(panel.dates[-1])
        >>> 0 < risk.volatility(np.full(50, 0.02)) < 0.2
        True
    """

    half_life: float | None = None
    components: int = 20

    def forecasts(self, panel: Panel, daily: pl.DataFrame | None = None) -> Forecasts:
        """Each date's `Risk`, computed when it is first asked for.

        Args:
            panel: The rows. A label is read only from its `known_time` on.
            daily: timestamp, symbol and value: each firm's return on each day.
        """
        history = _History(panel, daily)
        half_life = self.half_life or (3 if daily is None else 1)
        components = 0 if daily is None else self.components
        places = {day: at for at, day in enumerate(panel.dates)}
        return cache(lambda day: history.forecast(places[day], half_life, components))


class Exposures:
    """A panel's factors, by date: a constant, sectors, styles, and then the features."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.features = panel, distinct_features(panel)
        self.sigma = volatility(panel.rows)
        styles: list[np.ndarray | pl.Series] = [
            self.sigma,
            *([panel.rows["size"]] if panel.spec.has_size else []),
        ]
        self.styles = len(styles)
        self._ranks = [*map(panel.rank, styles)]
        self._ranks += [panel.ranks[panel.features.index(name)] for name in self.features]
        self.sector = np.zeros(len(panel), dtype=np.int64)
        if panel.spec.has_group:
            # Sectors are numbered as they first appear, so that a later one moves no earlier.
            named = panel.rows["group"].drop_nulls().unique(maintain_order=True)
            numbers = panel.rows["group"].cast(pl.Enum(named)).to_physical().cast(pl.Int64) + 1
            self.sector = numbers.fill_null(0).to_numpy()
        self.sectors = int(self.sector.max(initial=0))

    def rows(self, at: int) -> slice:
        return slice(*self.panel.starts[at : at + 2])

    def matrix(self, at: int) -> np.ndarray:
        """(firms, factors) of the date numbered `at`. A missing rank is the middle one."""
        rows = self.rows(at)
        ranks, firms = np.concatenate([each[rows] for each in self._ranks]), rows.stop - rows.start
        units = unit_ranks(ranks, np.arange(len(self._ranks) + 1) * firms).reshape(-1, firms)
        sectors = self.sector[rows] == np.arange(1, self.sectors + 1)[:, None]
        return np.concatenate([np.ones((1, firms)), sectors, (units - 0.5) * 12**0.5]).T


def distinct_features(panel: Panel) -> list[str]:
    """The features that serve as factors. Among many, the first date alone chooses."""
    if len(panel.features) <= MOST_FEATURES:
        return list(panel.features)
    first = panel.window(0, 1).with_fills({}).matrix(panel.features) - 0.5
    order = qr(first, mode="r", pivoting=True)[1]
    return sorted(panel.features[at] for at in order[:MOST_FEATURES])


def regress(x: np.ndarray, returns: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """(factors, series): the slopes of `returns` (firms, series), weighed by 1 / sigma²."""
    weighed = x / sigma[:, None] ** 2
    gram = weighed.T @ x
    gram[np.diag_indices(len(gram))] += _RIDGE * gram[0, 0] * (np.arange(len(gram)) > 0)
    return np.linalg.solve(gram, weighed.T @ returns)


class _History:
    """The factors' returns and the firms' residuals, in the order in which they became known."""

    def __init__(self, panel: Panel, daily: pl.DataFrame | None) -> None:
        self.exposures, spec = Exposures(panel), panel.spec
        symbols, (self.firm,) = firm_codes(panel.rows["symbol"])
        self.decisions = panel.calendar["decision_time"].to_numpy()
        self.horizon_days = spec.horizon * TRADING_DAYS / spec.periods_per_year
        self.days = self.horizon_days if daily is None else _BLOCK_DAYS
        self.follows_firms = spec.has_firms
        if daily is None:
            self.known = panel.calendar["known_time"].to_numpy()
            dated, label = np.arange(len(self.known)), panel.rows["label"].to_numpy()
        else:
            self.known, begun, blocks = _blocks(daily, symbols)
            dated = np.searchsorted(self.decisions, begun) - 1
        width = self.exposures.matrix(0).shape[1]
        self.factors = np.full((len(self.known), width), np.nan)
        self.residuals = np.full((len(self.known), len(symbols)), np.nan, dtype=np.float32)
        for at in np.unique(dated[dated >= 0]):
            rows, those = self.exposures.rows(at), slice(*np.searchsorted(dated, [at, at + 1]))
            returns = label[rows, None] if daily is None else blocks[those, self.firm[rows]].T
            self._explain(at, those, returns)

    def _explain(self, at: int, those: slice, returns: np.ndarray) -> None:
        rows, x = self.exposures.rows(at), self.exposures.matrix(at)
        sigma, missing = self.exposures.sigma[rows] * self.days**0.5, np.isnan(returns)
        present = (~missing).sum(axis=0)
        bound, known = _CLIP * sigma[:, None], np.where(missing, 0, returns)
        usual = known.clip(-bound, bound).sum(axis=0) / np.maximum(present, 1)
        returns = usual + np.where(missing, 0, known - usual).clip(-bound, bound)
        slopes = regress(x, returns, sigma)
        self.factors[those] = np.where(present > 0, slopes, np.nan).T
        self.residuals[those, self.firm[rows]] = np.where(missing, np.nan, returns - x @ slopes).T

    def forecast(self, at: int, half_life: float, components: int) -> Risk:
        rows, today = self.exposures.rows(at), self.decisions[at]
        known = int(np.searchsorted(self.known, today, "right"))
        age = (today - self.known[:known]).astype(np.int64) / 365.25
        sigma = self.exposures.sigma[rows] * self.days**0.5
        covariance = _covariance(self.factors[:known], age, half_life, float(np.median(sigma)))
        values, vectors = np.linalg.eigh(covariance)

        recent = slice(int(np.count_nonzero(age > _WINDOW)) if self.follows_firms else known, known)
        residuals, age = self.residuals[recent][:, self.firm[rows]], age[recent]
        seen = (~np.isnan(residuals)).astype(np.float32)
        residuals = np.where(seen, residuals, np.float32(0))
        market = np.nan_to_num(self.factors[recent, 0]).astype(np.float32)
        # The part of a firm's beta that its ranks do not give, shrunk towards none.
        own_beta = market @ residuals / (market**2 @ seen + (sigma / _OWN_BETA) ** 2)
        residuals -= seen * np.outer(market, own_beta.astype(np.float32))
        x = self.exposures.matrix(at)
        x[:, 0] += own_beta
        loadings = x @ (vectors * np.sqrt(values.clip(0)))
        specific = _specific_variance(residuals, seen, age, sigma)
        if min(residuals.shape) > 2 * components > 0:
            hidden = _principal_loadings(residuals, seen, age, specific, half_life, components)
            loadings = np.hstack([loadings, hidden * np.sqrt(specific)[:, None]])
            specific = specific * np.maximum(1 - (hidden**2).sum(axis=1), 0.25)
        scale = self.horizon_days / self.days
        loadings, specific = loadings * scale**0.5, specific * scale
        with_market = loadings @ loadings.mean(axis=0) + specific / len(specific)
        return Risk(loadings, specific, with_market / with_market.mean())


def _blocks(daily: pl.DataFrame, symbols: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each whole block's last and first day, and (blocks, firms): the sum of its days' returns."""
    firm = pl.col("symbol").cast(pl.String).cast(pl.Enum(symbols), strict=False).to_physical()
    days = daily["timestamp"].unique().sort()
    daily = daily.select("timestamp", firm, "value").drop_nulls()
    numbers = days.to_physical().to_numpy()
    place = np.searchsorted(numbers, np.arange(numbers[0], numbers[-1] + 1))
    returns = np.full((len(days), len(symbols)), np.nan, dtype=np.float32)
    day = place[daily["timestamp"].to_physical().to_numpy() - numbers[0]]
    returns[day, daily["symbol"].to_numpy()] = daily["value"].to_numpy()
    whole = len(days) // _BLOCK_DAYS * _BLOCK_DAYS
    blocks = returns[:whole].reshape(-1, _BLOCK_DAYS, len(symbols))
    sums = np.where(np.isnan(blocks).all(axis=1), np.nan, np.nansum(blocks, axis=1))
    spans = days.to_numpy()[:whole].reshape(-1, _BLOCK_DAYS)
    return spans[:, -1], spans[:, 0], sums


def _covariance(factors: np.ndarray, age: np.ndarray, half_life: float, sigma: float) -> np.ndarray:
    """Variances follow the recent past twice as quickly as correlations do."""
    seen = ~np.isnan(factors[:, 0])
    factors, slow = factors[seen], 0.5 ** (age[seen] / half_life)
    guess = np.full(factors.shape[1], (_GUESSED_FACTOR * sigma) ** 2)
    guess[0] = (_GUESSED_MARKET * sigma) ** 2
    moments = (factors.T * slow) @ factors + np.diag(guess)
    variances = (slow**2 @ factors**2 + guess) / (slow @ slow + 1)
    scales = np.sqrt(variances / moments.diagonal())
    shrunk = (1 - _TO_DIAGONAL) * moments * np.outer(scales, scales)
    return shrunk + _TO_DIAGONAL * np.diag(variances)


def _specific_variance(
    residuals: np.ndarray, seen: np.ndarray, age: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    """A firm's own mean squared residual, shrunk to the usual share of its total variance."""
    weights = (0.5 ** (age / _SPECIFIC_HALF_LIFE)).astype(np.float32)
    squares, counts = (weights @ residuals**2).astype(float), (weights @ seen).astype(float)
    share = ((squares / sigma**2).sum() + 1) / (counts.sum() + 1)
    return (squares + _PRIOR_OBSERVATIONS * share * sigma**2) / (counts + _PRIOR_OBSERVATIONS)


def _principal_loadings(
    residuals: np.ndarray,
    seen: np.ndarray,
    age: np.ndarray,
    specific: np.ndarray,
    half_life: float,
    components: int,
) -> np.ndarray:
    """(firms, components) of the standardised residuals, less what noise alone would give."""
    weights = 0.5 ** (age / half_life) * seen.any(axis=1)
    scaled = (residuals / np.sqrt(specific).astype(np.float32)).clip(-3, 3)
    scaled *= np.sqrt(weights / max(weights.sum(), 1)).astype(np.float32)[:, None]
    gram, count = (scaled @ scaled.T).astype(float), len(scaled)
    values, vectors = eigh(gram, subset_by_index=(count - components - 1, count - 1))
    kept = 1 - values[0] / np.maximum(values[1:], 1e-12)
    return (scaled.T @ (vectors[:, 1:] * np.sqrt(kept.clip(0, 1))).astype(np.float32)).astype(float)
