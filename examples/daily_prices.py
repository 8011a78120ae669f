# %% [markdown]
# # From daily prices to a ledger of signals
#
# The prices are simulated, and part of each day's move reverses over the following weeks. So the
# signals of recent returns should be found, with a negative IC.

# %%
import numpy as np
import polars as pl

from panelgrove.evaluation import triage
from panelgrove.signals import signals_from_prices

rng, firms = np.random.default_rng(0), 100
days = np.busday_offset("2012-01-02", np.arange(2_000))
value = np.cumsum(rng.normal(0, 0.015, (len(days), firms)), axis=0)
pressure = np.zeros_like(value)
for day in range(1, len(days)):
    pressure[day] = 0.93 * pressure[day - 1] + rng.normal(0, 0.008, firms)
bars = pl.DataFrame(
    {
        "timestamp": np.repeat(days, firms),
        "symbol": np.tile([f"T{firm:03d}" for firm in range(firms)], len(days)),
        "close": 50 * np.exp(value + pressure).ravel(),
    }
)

# %% [markdown]
# Closes alone give the signals of returns and of risk. `downside` is one of our own.

# %%
signals = signals_from_prices(bars, signals={"downside": "avg(least(ret, 0))"})
features = signals.drop("timestamp", "symbol").columns
returns = signals.select(
    pl.col("timestamp").dt.offset_by("-1mo").dt.month_end(), "symbol", next_return="st_rev"
)
panel = signals.join(returns, on=["timestamp", "symbol"])

result = triage(panel, features=features, label="next_return", date="timestamp", entity="symbol")
print(result.ledger.select("feature", "ic_mean", "decision", "note").head(8))
