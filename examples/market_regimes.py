# %% [markdown]
# # Do regimes help to forecast the S&P 500?
#
# Twenty years of daily prices come with the `arch` package, which is installed with this one.
# Each of five walk-forward folds fits its own hidden Markov model, then forecasts the next five
# days' return without the regime, with it as a feature, and with one model per state.

# %%
import polars as pl
from arch.data import sp500
from sklearn.model_selection import TimeSeriesSplit

from panelgrove import regimes

market = pl.from_pandas(sp500.load().reset_index()).rename(str.lower).rename({"date": "timestamp"})
study = regimes.compare_designs(market, TimeSeriesSplit(5, gap=5))

# %% [markdown]
# ## Are the states real?
#
# The model finds two states in any series. `regimes_found` says whether they tell us anything
# about the next day's variance.

# %%
print(study.diagnostics.select("fold", "fit_last_day", "converged", "regimes_found"))
print(study.states)

by_year = study.probabilities.filter(part="validation").group_by(year=pl.col("timestamp").dt.year())
print(by_year.agg(share_volatile=pl.col("state").mean()).sort("year"))

# %% [markdown]
# ## Do they help?
#
# Compare each design's difference from the baseline with the spread of the error across folds.
# Five nested folds give a direction and a size, not a significance level.

# %%
errors = ["rmse_mean", "rmse_std", "difference_mean", "folds_improved"]
print(study.summary.select("estimator", "design", *errors))

# %% [markdown]
# Errors are larger in the volatile state, and so is the deviation of the target itself. The
# probability earns little importance, since the trees can already split on volatility.

# %%
last = {"fold": 4, "estimator": "gradient_boosting", "design": "regime_as_feature"}
print(study.errors.filter(**last).drop(*last))
print(study.importances.filter(**last).drop(*last))

# %% [markdown]
# ## The indicator catalog

# %%
returns = pl.col("close").pct_change()
indicators = market.select(
    "timestamp",
    realized=regimes.realized_volatility(returns),
    garch=regimes.garch_forecast(returns),
    entropy=regimes.rolling_entropy(returns),
    hurst=regimes.hurst_exponent("close"),
    choppiness=regimes.choppiness("high", "low", "close"),
    regime=regimes.market_regime("high", "low", "close", "volume"),
    **regimes.volatility_regime_shares("close"),
)
print(indicators.drop("^share_.*$").tail(3))
