name: Simulated market
panel:
  missing: ['-99.99']
  date_format: null
  timezone: null
  separator: null
  decimal_comma: null
  thousands: null
  encoding: utf-8
  header_row: null
  sheet: null
  path: panel.parquet
  date: timestamp
  entity: symbol
  frequency: monthly
  features: [market_cap, reversal, quality]
  exclude: []
  size: market_cap
  group: sector
  known_at: null
  sample_firms: null
label:
  missing: ['-99.99']
  date_format: null
  timezone: null
  separator: null
  decimal_comma: null
  thousands: null
  encoding: utf-8
  header_row: null
  sheet: null
  column: next_return
  timing: forward
  path: null
  date: null
  entity: null
  layout: long
  horizon: 1
  unmatched: refuse
  percent: false
  min_return: -1.05
  max_return: 20.0
  variant: raw
  winsorize: 0.01
market:
  missing: ['-99.99']
  date_format: null
  timezone: null
  separator: null
  decimal_comma: null
  thousands: null
  encoding: utf-8
  header_row: null
  sheet: null
  path: market.parquet
  date: timestamp
  close: close
  volatility_index: vix
  volatility_file: null
  high: null
  low: null
  volume: null
folds: {count: 3, train: 60, validation: 12, gap: null}
holdout: {start: 2023-01-01, end: null, last: null}
families:
  value: ['*_to_price']
  price: [momentum, reversal]
  accounting: [accruals, quality]
  noise: [noise_*]
constructed:
  composites: {}
  interactions: {}
models: [ridge, tree, forest, boost]
triage: {min_obs: 30, min_periods: 20, min_coverage: 0.7, leak_ic: 0.25, fdr_alpha: 0.05,
  fdr_method: bh, min_window_periods: 5, min_sign_consistency: 0.6, min_ic: 0.01,
  groups: 5, cluster_distance: 0.3, linkage: complete, confidence: 0.95, bootstrap_draws: 2000,
  seed: 0, small_firms: 0.2, decay_lags: 12}
regimes:
  n_states: 2
  inputs: [returns, volatility]
  n_restarts: 3
  max_iterations: 200
  tolerance: 0.01
  seed: 0
  min_fit_days: 100
  separation_level: 0.01
  max_stale_days: 10
  volatility_window: 21
  momentum_short: 21
  momentum_long: 63
  target_days: 5
  indicators: []
  min_feature_coverage: 0.5
  min_expert_days: 20
  min_state_periods: 10
  min_state_episodes: 3
  fdr_alpha: 0.05
  fdr_method: bh
trees:
  regressors: proceed
  indicators: []
  predictor: ridge
  alpha: null
  l1_ratio: 0.5
  n_components: 2
  vol_window: 60
  vol_min_obs: 20
  vol_floor: 0.25
  criterion: weighted_r2_diff
  balance: null
  shrinkage_k: 0.0
  adjusted_r2: false
  min_child_weight: 0.0
  min_periods: 3
  covariance_ridge: 1.0e-06
  class_metric: precision
  significance: 0.05
  max_depth: 1
  min_samples: 100
  min_score: 0.0
  thresholds: [0.3, 0.5, 0.7]
  adaptive_quantiles: [0.25, 0.5, 0.75]
  n_random_splits: 1
  max_features: null
  early_stopping: null
  honest: false
  honest_frac: 0.5
  honest_refit_full: true
  prune: 0.0
  prune_share: 0.25
  prune_metric: rank_ic
  seed: 0
  forest: {n_estimators: 2, max_features: sqrt, block_size: 5, significance: null}
  boost: {n_estimators: 2, learning_rate: 0.1, max_depth: 1, subsample: 1.0, block_size: 5,
    significance: null}
schedule: {cron: null, timezone: UTC, watch: true, settle_seconds: 30}
compute: {threads: null, scheduler: null}
