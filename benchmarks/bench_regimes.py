"""The regime stage beside a plain hmmlearn and scikit-learn loop, and the indicator catalog."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
from harness import Market, compare, report, seconds
from hmmlearn.hmm import GaussianHMM
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from panelgrove import regimes
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.fold import Fold
from panelgrove.study import Study, load_study

ROWS = 1_000_000
BARS = ("high", "low", "close")
FEATURES = ["returns", "volatility", "momentum_short", "momentum_long", "index_deviation"]
ESTIMATORS = {
    "ridge": Ridge(alpha=1.0),
    "gradient_boosting": GradientBoostingRegressor(n_estimators=100, max_depth=3, random_state=0),
}


def monthly_folds(market: Market) -> list[Fold]:
    """The study's folds, for a monthly panel with a forward label."""
    study = load_study(market.study_file)
    months = market.panel["timestamp"].unique().sort().to_list()
    folds = []
    for number in range(study.folds.count):
        first = len(months) - (study.folds.count - number) * study.folds.validation
        train = months[: first - study.gap][-study.folds.train :]
        last = months[first + study.folds.validation - 1]
        window, score_from = (train[0], train[-1]), months[first - 1] + timedelta(days=1)
        folds.append(Fold(number, *window, months[first], last, *window, score_from, last))
    return folds


def plain_regime_stage(market: Market) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A serial loop over hmmlearn and scikit-learn: each fold's probabilities, and its errors.

    Its boosting is scikit-learn's exact one, where the stage uses histograms.
    """
    returns, vix = pl.col("close").log().diff() * 100, pl.col("vix").forward_fill()
    frame = market.daily.select(
        "timestamp",
        returns=returns,
        volatility=returns.rolling_std(21) * np.sqrt(252),
        momentum_short=returns.rolling_sum(21),
        momentum_long=returns.rolling_sum(63),
        index_deviation=(vix - vix.rolling_mean(21)) / vix.rolling_std(63),
        target=returns.rolling_sum(5).shift(-5),
    ).drop_nulls()
    probabilities, errors = [], []
    for fold in monthly_folds(market):
        days = frame.filter(pl.col("timestamp").is_between(fold.fit_from, fold.score_to))
        train = (days["timestamp"] <= fold.fit_to).to_numpy()
        test = (days["timestamp"] >= fold.score_from).to_numpy()
        x = (
            StandardScaler()
            .fit(days[FEATURES].to_numpy()[train])
            .transform(days[FEATURES].to_numpy())
        )
        volatile = _plain_filter(x[:, :2], train)
        probabilities.append(
            days.select("timestamp", fold=fold.fold, p_volatile=pl.Series(volatile))
        )
        scores = _plain_designs(x, days["target"].to_numpy(), volatile, train, test)
        errors += [(fold.fold, *score) for score in scores]
    columns = ["fold", "estimator", "design", "rmse"]
    return pl.concat(probabilities), pl.DataFrame(errors, columns, orient="row")


def _plain_filter(x: np.ndarray, train: np.ndarray) -> np.ndarray:
    fits = [GaussianHMM(2, "full", n_iter=200, random_state=s).fit(x[train]) for s in range(3)]
    model = max(fits, key=lambda fit: fit.score(x[train]))
    states = zip(model.means_, model.covars_, strict=True)
    densities = np.column_stack([multivariate_normal(*state).pdf(x) for state in states])
    filtered, belief = [], model.startprob_
    for density in densities:
        belief = belief * density / (belief @ density)
        filtered.append(belief)
        belief = belief @ model.transmat_
    return np.array(filtered)[:, model.covars_[:, 0, 0].argmax()]


def _plain_designs(
    x: np.ndarray, y: np.ndarray, volatile: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Iterator[tuple[str, str, float]]:
    scaled = (volatile - volatile[train].mean()) / volatile[train].std()
    everywhere = [np.full(len(y), True)]
    states = [volatile > 0.5, volatile <= 0.5]
    designs = {
        "baseline": (x, everywhere),
        "regime_as_feature": (np.column_stack([x, scaled]), everywhere),
        "mixture_of_experts": (x, states),
    }
    for name, estimator in ESTIMATORS.items():
        for design, (columns, groups) in designs.items():
            forecast = np.empty(len(y))
            for group in groups:
                learns = train & (group if (train & group).sum() >= 20 else ~group)
                model = clone(estimator).fit(columns[learns], y[learns])
                if (test & group).any():
                    forecast[test & group] = model.predict(columns[test & group])
            yield name, design, float(np.sqrt(np.mean((forecast - y)[test] ** 2)))


def regime_stage(market: Market, study: Study) -> pl.DataFrame:
    features = regimes.market_features(
        market.daily.rename({"vix": "volatility_index"}), study.regimes
    )

    def one(fold: Fold) -> pl.DataFrame:
        probabilities = regimes.fit_fold_regimes(features, fold, study.regimes)[
            "regime_probabilities"
        ]
        return regimes.compare_fold_designs(features, probabilities, fold, study.regimes)[
            "regime_designs"
        ]

    return pl.concat(thread_map(one, monthly_folds(market)))


def bars(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    close = 100 * np.exp(rng.normal(0, 0.01, rows).cumsum())
    return pl.DataFrame(
        {
            "close": close,
            "high": close * rng.uniform(1, 1.01, rows),
            "low": close * rng.uniform(0.99, 1, rows),
            "volume": rng.lognormal(10, 0.5, rows),
            "regime": rng.integers(-1, 2, rows),
        }
    ).with_columns(returns=pl.col("close").pct_change())


def catalog() -> dict[str, tuple[list[pl.Expr], list[pl.Expr]]]:
    """Each indicator's columns: ours, then ml4t-engineer's."""
    from ml4t.engineer.features import ml, regime, volatility
    from ml4t.engineer.logging import setup_logging

    setup_logging(level=logging.ERROR)
    pairs = {
        "realized volatility": (
            regimes.realized_volatility("returns"),
            volatility.realized_volatility("returns"),
        ),
        "GARCH forecast": (regimes.garch_forecast("returns"), volatility.garch_forecast("returns")),
        "rolling entropy": (regimes.rolling_entropy("returns"), ml.rolling_entropy("returns")),
        "Hurst exponent": (regimes.hurst_exponent("close"), regime.hurst_exponent("close")),
        "choppiness": (regimes.choppiness(*BARS), regime.choppiness_index(*BARS)),
        "market regime": (
            regimes.market_regime(*BARS, "volume"),
            regime.market_regime_classifier(*BARS, "volume"),
        ),
        "volatility regime shares": (
            regimes.volatility_regime_shares("close"),
            volatility.volatility_regime_probability("close"),
        ),
        "regime-conditional": (
            regimes.regime_conditional("returns", "regime"),
            ml.regime_conditional_features("returns", "regime"),
        ),
    }

    def columns(side: pl.Expr | dict[str, pl.Expr]) -> list[pl.Expr]:
        expressions = side.values() if isinstance(side, dict) else [side]
        return [expression.alias(str(number)) for number, expression in enumerate(expressions)]

    return {name: (columns(ours), columns(peer)) for name, (ours, peer) in pairs.items()}


def run_catalog(rows: int = ROWS) -> None:
    frame, totals = bars(rows), np.zeros(2)
    for name, sides in catalog().items():
        ours, peer = (frame.head(2000).select(side).tail(1500).to_numpy() for side in sides)
        # The peer's GARCH has a fixed omega, and its Hurst exponent has no small-sample correction.
        if name not in ("GARCH forecast", "Hurst exponent"):
            np.testing.assert_allclose(ours, peer[:, : ours.shape[1]], atol=1e-9, err_msg=name)
        times = [seconds(partial(frame.select, side)) for side in sides]
        report(f"{name}, {rows:,} rows", *times, target=1)
        totals += times
    report(f"whole indicator catalog, {rows:,} rows", *totals, target=2)


def run(market: Market) -> None:
    study = load_study(market.study_file)
    name = f"regime stage, {study.folds.count} folds and six designs"
    compare(name, lambda: regime_stage(market, study), lambda: plain_regime_stage(market), 2)
    run_catalog()
