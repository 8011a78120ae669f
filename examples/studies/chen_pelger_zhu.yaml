# Chen, Pelger and Zhu's RetChar.csv: each row has a month's return beside lagged characteristics.
name: chen_pelger_zhu

panel:
  path: RetChar.csv
  date: Date
  # The file names no firms. What follows a firm from month to month is therefore left out:
  # turnover, rank autocorrelation, decay and volatility weights.
  entity: null
  frequency: monthly

label:
  column: ret
  timing: features_lagged

folds: {count: 10, train: 120, validation: 12}
holdout: {start: 2012-01-01}
