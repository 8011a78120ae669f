# Chen and Zimmermann's signed predictors, with monthly returns from CRSP in a second file.
name: open_source_asset_pricing

panel:
  path: signed_predictors_dl_wide.parquet
  date: yyyymm
  entity: permno
  frequency: monthly
  # Some ratios are infinite where their denominator is zero.
  missing: [inf, -inf]

label:
  # CRSP's monthly stock file in the CIZ format, whose MthRet includes the delisting return. For a
  # legacy file, write `date: date`, `column: RET` and `delisting: DLRET`.
  path: crsp_monthly.csv
  date: MthCalDt
  entity: PERMNO
  column: MthRet
  # A row holds its own month's return, so the label is the next row's.
  timing: same_period
  # Neither file has all of the other's firms and months.
  unmatched: allow
  # The largest monthly returns of very small stocks can pass the default bound of 20.
  max_return: 100

# The index as Yahoo saves it, and the VIX as FRED does.
market:
  path: sp500.csv
  date: Date
  close: Close
  volatility_index: VIXCLS
  volatility_file: {path: VIXCLS.csv, date: observation_date}

folds: {count: 10, train: 120, validation: 12}
# The predictors run past CRSP's last month, so end the holdout where your returns do.
holdout: {start: 2019-01-01, end: 2024-12-31}
