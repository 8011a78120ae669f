# %% [markdown]
# # For which firms, and in which markets, do the features predict?
#
# In this simulated market `reversal` predicts only among small firms, and `quality` only while
# the market is volatile. A panel tree should find both places, and nothing else.

# %%
from datetime import date

import polars as pl

from panelgrove import trees
from panelgrove.simulation import simulate_market

market = simulate_market(firms=400, months=180, seed=0)
panel = market.panel.join_asof(market.market.select("timestamp", "vix"), on="timestamp")
raw = panel.select(*market.features, "vix", date="timestamp", asset_id="symbol")
excess = panel.select(pl.col("next_return") - pl.col("next_return").mean().over("timestamp"))

# %% [markdown]
# The handler ranks each feature within its date. `vix` has one value a date, so it keeps its scale.
# One month is left out between the two samples, since its label is earned in the second.

# %%
early, late = raw["date"] < date(2020, 1, 1), raw["date"] > date(2020, 2, 1)
handler = trees.DataHandler().fit(raw.filter(early), excess.to_series().filter(early))
X, y, _ = handler.transform(raw, excess.to_series())
train, test = (X.filter(early), y.filter(early)), (X.filter(late), y.filter(late))

engine = trees.PanelTreeEngine(criterion=trees.LossReductionCriterion(), horizon=1)
engine.fit(*train, feature_names=market.features, split_features=handler.feature_names)

# %% [markdown]
# ## Did it hold up?
#
# The root's own model is pooled ridge, and its subtree is the whole tree.

# %%
result = engine.evaluate(*test, metrics=["rank_ic"])
reporter = trees.NodeReporter(engine)
print(reporter.print_tree(evaluation=result))
root = result.per_node_metrics[0]
print(f"IC: ridge {root['oos_rank_ic_mean']:.3f}, tree {root['subtree_oos_rank_ic_mean']:.3f}")

reporter.plot_tree(evaluation=result)
visualizer = trees.MosaicVisualizer(engine)
visualizer.plot_mosaic(visualizer.build_mosaic(X, y, metric="rank_ic"))

# %% [markdown]
# ## Shuffled labels
#
# With nothing to find, the guarded tree stays a single leaf. An unguarded one grows all eight.

# %%
for significance in (0.05, None):
    noise = trees.PanelTreeEngine(significance=significance).fit(X, y.shuffle(seed=0))
    print(f"significance={significance}: {len(noise.get_leaves())} leaves")

# %% [markdown]
# ## A softer answer from a forest
#
# Membership is the share of trees that put a row in a leaf where prediction works.

# %%
forest = trees.PanelForest(n_estimators=20, max_features=0.5, random_state=0, horizon=1)
forest.fit(*train, feature_names=market.features, split_features=handler.feature_names)
later = test[0].with_columns(membership=forest.regime_membership(test[0]))
by_size = later.group_by(small=pl.col("market_cap") < 0.3).agg(pl.col("membership").mean())
print(by_size.sort("small"))
