"""The peers of `bench_fund.py`, each run in its own environment. It prints the seconds taken."""

import sys
import time

import numpy as np
import pandas as pd

CAPITAL, TIMED_DATES = 1e8, 6


def skfolio(data: dict[str, np.ndarray]) -> float:
    """One fit on the first window, and an update for each later date."""
    from skfolio.containers import AssetPanel
    from skfolio.descriptor import Passthrough
    from skfolio.factor_exposure import FixedWeightedFactor, GlobalFactor
    from skfolio.prior import CharacteristicsFactorModel

    active, earned = ~np.isnan(data["volume"]), np.roll(data["label"], 1, axis=0)
    features = {f"x{at}": data["features"][..., at] for at in range(data["features"].shape[2])}
    fields = {"returns": np.where(active, earned, np.nan), "market_cap": data["volume"], **features}
    names = np.arange(active.shape[1]).astype(str)
    panel = AssetPanel(
        {k: v.astype(float) for k, v in fields.items()}, data["dates"], names, active
    )
    styles = [(x, FixedWeightedFactor(descriptors=[(x, Passthrough(x))])) for x in features]
    model = CharacteristicsFactorModel(factors=[("market", GlobalFactor()), *styles])
    first, start = len(active) - int(data["scored"]) + 1, time.perf_counter()
    model.partial_fit(characteristics=panel[1:first])
    for date in range(first, len(active)):
        model.partial_fit(characteristics=panel[date : date + 1])
    return time.perf_counter() - start


def cvxportfolio(data: dict[str, np.ndarray]) -> float:
    """The same alphas, risk and costs. Its last few dates are timed, and scaled to all."""
    import cvxportfolio as cvx

    dates = pd.DatetimeIndex(data["dates"][-TIMED_DATES - 2 :], tz="UTC")
    firms = np.flatnonzero(~np.isnan(data["volume"][-len(dates) :]).any(axis=0))

    def frame(name: str) -> pd.DataFrame:
        values = np.nan_to_num(data[name][-len(dates) :, firms]).astype(float)
        return pd.DataFrame(values, dates, firms.astype(str))

    loadings = data["loadings"][-len(dates) :, firms].astype(float)
    exposures = pd.concat(
        {
            day: pd.DataFrame(g.T, columns=firms.astype(str))
            for day, g in zip(dates, loadings, strict=True)
        }
    )
    returns = frame("label").assign(USDOLLAR=0.0)
    market = cvx.UserProvidedMarketData(returns, frame("volume"), min_history=pd.Timedelta(0))
    cost = cvx.TransactionCost(frame("spread"), 0.5, frame("volume"), frame("sigma"))
    risk = cvx.FactorModelCovariance(F=exposures, d=frame("specific"))
    limits = [
        cvx.DollarNeutral(),
        cvx.LeverageLimit(2),
        cvx.MaxWeights(0.02),
        cvx.MinWeights(-0.02),
    ]
    objective = cvx.ReturnsForecast(frame("alpha")) - 0.5 * risk - cost
    policy = cvx.SinglePeriodOptimization(
        objective, limits, include_cash_return=False, solver="CLARABEL"
    )
    start = time.perf_counter()
    result = cvx.MarketSimulator(market_data=market).backtest(
        policy, dates[1], initial_value=CAPITAL
    )
    return (time.perf_counter() - start) * int(data["scored"]) / len(result.returns)


if __name__ == "__main__":
    print(
        {"skfolio": skfolio, "cvxportfolio": cvxportfolio}[sys.argv[1]](dict(np.load(sys.argv[2])))
    )
