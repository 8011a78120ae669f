# %% [markdown]
# # What would a fund have earned, and at what size?
#
# This follows one model from its predictions to a fund. The market is simulated, and the model
# gets two features that predict and eight that do not. Volume is in proportion to size.

# %%
import panelgrove as pg

frame = pg.simulate_market(firms=200, months=180).panel
panel = pg.Panel(
    frame.with_columns(dollar_volume=frame["market_cap"] * 10_000),
    date="timestamp",
    entity="symbol",
    label="next_return",
    features=["momentum", "book_to_price", "noise_*"],
    volume="dollar_volume",
    group="sector",
)
model = pg.HoldingModel(pg.FrontierModel())
predictions = pg.walk_forward(model, panel, pg.WalkForward(10, "expanding", 12))

# %% [markdown]
# ## On paper
#
# Rank weights trade every firm in full. The first backtest pays only spreads and borrowing fees.
# The second also pays for how far a billion dollars would move prices.

# %%
shown = ["annual_gross", "annual_net", "sharpe_net"]
for costs in (pg.MarketCosts(), pg.MarketCosts(capital=1e9)):
    print(pg.backtest(panel, score=predictions, costs=costs).scores.select(shown))

# %% [markdown]
# ## In a fund
#
# The fund has the same billion, and trades only where that pays.

# %%
fund = pg.backtest(panel, score=predictions, policy=pg.Fund(capital=1e9))
print(fund.scores.select(shown))

# %% [markdown]
# ## Capacity
#
# The whole fund is run again at other sizes.

# %%
print(fund.capacity.select("capital", "annual_net", "sharpe_net"))
