# %% [markdown]
# # Which features predict, and could they be traded?
#
# The market is simulated, so the answers are known: `book_to_price`, `momentum` and `accruals`
# predict for every firm, `reversal` and `quality` only in places, and the `noise_*` not at all.

# %%
import polars as pl

from panelgrove.evaluation import triage
from panelgrove.notes import NOTE_MESSAGES
from panelgrove.simulation import simulate_market

market = simulate_market(firms=300, months=180, seed=0)
# A column that has seen the return, as one joined a month too early would have.
panel = market.panel.with_columns(peek=pl.col("next_return") + 0.05 * pl.col("noise_01"))

result = triage(
    panel,
    features=[*market.features, "peek"],
    label="next_return",
    date="timestamp",
    entity="symbol",
    size="market_cap",
    group="sector",
    holdout_start="2023-01-01",
    families={"value": ["*_to_price"], "noise": ["noise_*"]},
    composites={"blend": {"book_to_price": 1, "momentum": 1, "accruals": -1}},
)

# %% [markdown]
# ## The ledger
# One decision per feature, the best first. Only `confirmed` has paid for the search.

# %%
print(result.ledger.select("feature", "ic_mean", "t", "fdr_p", "confirmed", "ranks_only").head(10))
for feature, note in result.ledger.filter(decision="STOP").select("feature", "note").rows():
    print(f"{feature}: {NOTE_MESSAGES[note]}")

# %% [markdown]
# ## The same evidence twice
# Features that rank firms alike form a cluster, which counts as one finding.

# %%
print(result.correlated_pairs)
print(result.funnel)

# %% [markdown]
# ## Is it tradable?
# `break_even_cost` is the one-way trading cost that would use up the spread.

# %%
confirmed = result.tradability.join(result.ledger.filter("confirmed"), on="feature", how="semi")
print(confirmed.select("feature", "annual_spread", "spread_t", "spread_vw_t", "break_even_cost"))
print(result.ic_decay.filter(pl.col("lag").is_in([1, 3, 6, 12]), feature="blend"))
