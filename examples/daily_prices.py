# %% [markdown]
# # From daily prices to a ledger of signals
#
# The prices are simulated, and part of each day's move reverses over the following weeks. So the
# signals of recent returns should be found, with a negative IC.

# %%
import polars as pl

from panelgrove.evaluation import triage
from panelgrove.signals import signals_from_prices
from panelgrove.simulation import simulate_prices

bars = simulate_prices(days=2_000).drop("volume")

# %% [markdown]
# Closes alone give the signals of returns and of risk. `downside` is one of our own. `st_rev` is
# each month's return, so moved back a month it is the label. The left join keeps a firm that has
# no next month, since dropping it would choose the rows by what came later.

# %%
signals = signals_from_prices(bars, signals={"downside": "avg(least(ret, 0))"})
features = signals.drop("timestamp", "symbol").columns
returns = signals.select(
    pl.col("timestamp").dt.offset_by("-1mo").dt.month_end(), "symbol", next_return="st_rev"
)
panel = signals.join(returns, on=["timestamp", "symbol"], how="left")

result = triage(panel, features=features, label="next_return", date="timestamp", entity="symbol")
print(result.ledger.select("feature", "ic_mean", "decision", "note").head(8))
