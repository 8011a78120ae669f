"""A simulated monthly panel with strong planted effects, and its market index."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import yaml

LAST_MONTH = date(2023, 12, 31)
HEADER = "# The data of this study is simulated by panelgrove.\n"
PANEL_FILE = "panel.parquet"
SMALL_SHARE = 0.3
SIZE_SPREAD = 1.5
"""The deviation of log market value across firms."""
FIRM_EFFECT = 0.006
"""The deviation of firms' fixed effects on monthly returns, which no feature knows."""
FAILURE = -0.8
"""The fading sum of a firm's own log returns at which it fails."""
TAKEOVER_RATE = 0.002
SECTORS = ("energy", "finance", "health", "industry", "retail", "technology")

# Monthly return per standard deviation of the feature.
EVERYWHERE = {"book_to_price": 0.004, "momentum": 0.003, "accruals": -0.003}
SMALL_FIRMS_ONLY = {"reversal": -0.022}
VOLATILE_MARKET_ONLY = {"quality": 0.020}
NAMED = ("market_cap", *EVERYWHERE, *SMALL_FIRMS_ONLY, *VOLATILE_MARKET_ONLY)
NEAR_COPY, SPARSE = "earnings_to_price", "analyst_revisions"

PLANTED = (
    "book_to_price and momentum predict higher returns, and accruals lower ones, for every firm",
    f"reversal predicts only among the smallest {SMALL_SHARE:.0%} of firms by market_cap",
    "quality predicts only while the market is volatile",
    f"{NEAR_COPY} is a near copy of book_to_price, and {SPARSE} is mostly missing",
    "the noise_* features predict nothing",
)


@dataclass(frozen=True)
class SimulatedMarket:
    """A simulated panel, with its market index and the index's true states.

    Example:
        >>> from pathlib import Path
        >>> study_file = simulate_market(firms=50).write(Path("simulated"))
    """

    panel: pl.DataFrame
    """timestamp, symbol, sector, the features (market_cap first) and next_return."""
    features: list[str]
    market: pl.DataFrame
    """timestamp, close and vix, for every weekday."""
    states: pl.DataFrame
    """timestamp and volatile: the true state of each day, which no study reads."""

    def write(self, folder: Path, *, folds: int = 5, train: int = 96) -> Path:
        """Save the data with a study that seals the last year, and return the study file.

        Args:
            folder: Where `panel.parquet`, `market.parquet` and `study.yaml` are written.
            folds: The study's `folds.count`. Each validates on 12 months.
            train: The study's `folds.train`, in months.
        """
        folder.mkdir(parents=True, exist_ok=True)
        self.panel.write_parquet(folder / PANEL_FILE)
        self.market.write_parquet(folder / "market.parquet")
        study_file = folder / "study.yaml"
        study_file.write_text(HEADER + yaml.safe_dump(_study(folds, train), sort_keys=False))
        return study_file


def simulate_market(
    firms: int = 300, months: int = 180, seed: int = 0, planted: bool = True, noise: int = 8
) -> SimulatedMarket:
    """A simulated monthly panel with `noise` useless features beside the eight named ones.

    Returns are skewed and fat-tailed. Their volatility differs by firm and over time, firms have
    fixed effects, sectors move together, and firms enter and fail. The useless features
    change slowly. With `planted` false no feature predicts, so every discovery is a false one.

    Args:
        firms: The number of firms in each month. One that leaves is replaced.
        months: The number of months. The last is December 2023.
        seed: The seed of every random draw.
        planted: Whether the named features have the effects that `PLANTED` lists.
        noise: The number of features, named `noise_01` and so on, that predict nothing.

    Example:
        >>> market = simulate_market(firms=50, months=24, noise=2)
        >>> market.panel.height, market.features[-1]
        (1200, 'noise_02')
    """
    rng = np.random.default_rng(seed)
    days = _index(rng, months)
    month_ends = (
        days.group_by(pl.col("timestamp").dt.month_end())
        .agg(pl.col("close", "volatile").last())
        .sort("timestamp")
        .with_columns(index_return=pl.col("close").shift(-1) / pl.col("close") - 1)
        .filter(pl.col("timestamp") <= LAST_MONTH)
        .tail(months)
    )
    names = [*NAMED, NEAR_COPY, SPARSE, *(f"noise_{k + 1:02d}" for k in range(noise))]

    volatile = month_ends["volatile"].to_numpy()
    listed, deviation, shock = _firms(rng, volatile, firms)
    firm = listed.cumsum(axis=0) * firms + np.arange(firms)
    latent = {name: _persistent(rng, listed, name.startswith("noise")) for name in names}
    latent[NEAR_COPY] = 0.9 * latent["book_to_price"] + 0.44 * latent[NEAR_COPY]
    latent["market_cap"] = _size(rng, listed, shock)

    beta = rng.uniform(0.6, 1.4, firm.max() + 1)[firm]
    sector = rng.integers(len(SECTORS), size=firm.max() + 1)[firm]
    returns = beta * month_ends["index_return"].to_numpy()[:, None]
    returns += np.take_along_axis(0.011 * rng.standard_t(4, (months, len(SECTORS))), sector, axis=1)
    returns += rng.normal(0, FIRM_EFFECT, firm.max() + 1)[firm]
    # The mean is zero whatever the deviation, so a volatile firm has a low median and no more.
    returns += np.expm1(shock - deviation**2 / 2)
    for exposure in latent.values():
        returns += exposure * rng.normal(0, 0.003, (months, 1))
    if planted:
        returns += _expected_returns(latent, volatile)

    latent["market_cap"] = np.exp(7 + SIZE_SPREAD * latent["market_cap"])
    latent[SPARSE][rng.random((months, firms)) < 0.6] = np.nan
    latent["accruals"][rng.random((months, firms)) < 0.05] = np.nan
    panel = pl.DataFrame(
        {
            "timestamp": month_ends["timestamp"].gather(np.repeat(np.arange(months), firms)),
            "symbol": "S" + pl.Series(firm.ravel()).cast(pl.String).str.zfill(6),
            "sector": pl.Series(SECTORS).gather(sector.ravel()),
            **{name: values.ravel() for name, values in latent.items()},
            "next_return": returns.clip(-0.95, 5).ravel(),
        },
        nan_to_null=True,
    )
    return SimulatedMarket(
        panel.sort("timestamp", "symbol"),
        names,
        days.drop("volatile"),
        days.select("timestamp", "volatile"),
    )


def _index(rng: np.random.Generator, months: int) -> pl.DataFrame:
    """An index whose calm and volatile spells alternate, from a year before the panel starts."""
    first = date(LAST_MONTH.year - months // 12 - 1, 1, 1)
    calendar = pl.date_range(first, date(LAST_MONTH.year + 1, 1, 31), eager=True)
    weekdays = calendar.filter(calendar.dt.is_business_day())
    count = len(weekdays)
    spells = 10 + rng.geometric([1 / 140, 1 / 70], (count // 20, 2))
    volatile = np.repeat(np.tile([False, True], len(spells)), spells.ravel())[:count]
    deviation = np.where(volatile, 0.018, 0.007)
    returns = rng.normal(np.where(volatile, -0.0004, 0.0006), deviation)
    implied = 100 * np.sqrt(252) * deviation * rng.lognormal(0.1, 0.15, count)
    return pl.DataFrame(
        {
            "timestamp": weekdays,
            "close": 1000 * np.cumprod(1 + returns),
            "vix": pl.Series(implied).rolling_mean(4, min_samples=1),
            "volatile": volatile,
        }
    )


def _firms(
    rng: np.random.Generator, volatile: np.ndarray, slots: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By month and slot: whether a new firm is listed, and its own log return's deviation and draw.

    A slot holds one firm at a time. A firm leaves when it is bought, or fails when its recent
    losses are too deep, and its last row holds that last return.
    """
    shape = len(volatile), slots
    listed, deviation, shock = np.ones(shape, dtype=bool), np.empty(shape), np.empty(shape)
    permanent, transitory, recent = np.zeros((3, slots))
    for month, new in enumerate(listed):
        if month:
            new[:] = (recent < FAILURE) | (rng.random(slots) < TAKEOVER_RATE)
        permanent = np.where(new, rng.normal(0, 0.35, slots), permanent)
        transitory = 0.9 * transitory + rng.normal(0, 0.08, slots)
        jump = np.where(rng.random(slots) < 0.05, 2.5, 1)
        usual = 0.075 if volatile[month] else 0.06
        deviation[month] = np.minimum(usual * np.exp(permanent + transitory) * jump, 0.6)
        shock[month] = deviation[month] * rng.standard_normal(slots)
        recent = np.where(new, 0, 0.95 * recent) + shock[month]
    return listed, deviation, shock


def _size(rng: np.random.Generator, listed: np.ndarray, shock: np.ndarray) -> np.ndarray:
    """Log market value, in units of its spread. It moves with the firm's own past returns."""
    size = rng.standard_normal(listed.shape)
    for month in range(1, len(size)):
        carried = 0.999 * size[month - 1] + shock[month - 1] / SIZE_SPREAD
        size[month] = np.where(listed[month], size[month], carried)
    return size


def _persistent(rng: np.random.Generator, listed: np.ndarray, slow: bool) -> np.ndarray:
    """A unit-variance autoregression per slot, which starts afresh with each listing."""
    memory = rng.uniform(0.95, 0.999) if slow else rng.uniform(0.75, 0.97)
    values = rng.standard_normal(listed.shape)
    for month in range(1, len(values)):
        carried = memory * values[month - 1] + np.sqrt(1 - memory**2) * values[month]
        values[month] = np.where(listed[month], values[month], carried)
    return values


def _expected_returns(latent: dict[str, np.ndarray], volatile: np.ndarray) -> np.ndarray:
    size = latent["market_cap"]
    small = size < np.quantile(size, SMALL_SHARE, axis=1, keepdims=True)
    effects: list[tuple[dict[str, float], np.ndarray | bool]] = [
        (EVERYWHERE, True),
        (SMALL_FIRMS_ONLY, small),
        (VOLATILE_MARKET_ONLY, volatile[:, None]),
    ]
    expected = np.zeros_like(size)
    for slopes, where in effects:
        for name, slope in slopes.items():
            expected += where * slope * latent[name]
    return expected


def _study(folds: int, train: int) -> dict[str, object]:
    return {
        "name": "Simulated market",
        "panel": {
            "path": PANEL_FILE,
            "date": "timestamp",
            "entity": "symbol",
            "frequency": "monthly",
            "features": ["*"],
            "size": "market_cap",
            "group": "sector",
        },
        "label": {"column": "next_return", "timing": "forward"},
        "market": {
            "path": "market.parquet",
            "date": "timestamp",
            "close": "close",
            "volatility_index": "vix",
        },
        "folds": {"count": folds, "train": train, "validation": 12},
        "holdout": {"start": date(LAST_MONTH.year, 1, 1)},
        "families": {
            "value": ["*_to_price"],
            "price": ["momentum", "reversal"],
            "accounting": ["accruals", "quality"],
            "noise": ["noise_*"],
        },
    }
