# Gu, Kelly and Xiu's characteristics, which come lagged: a row's features were known before the
# month of its DATE began. The file has no returns, so they come from CRSP.
name: gu_kelly_xiu

panel:
  path: datashare.csv
  date: DATE
  entity: permno
  frequency: monthly
  size: mvel1
  group: sic2
  # Naming the features keeps mvel1 among them, beside its role as the size.
  features: ["*"]

label:
  path: crsp_monthly.csv
  date: date
  entity: PERMNO
  column: RET
  timing: features_lagged
  # Neither file has all of the other's firms and months.
  unmatched: allow
  # The largest monthly returns of very small stocks can pass the default bound of 20.
  max_return: 100

folds: {count: 10, train: 120, validation: 12}
holdout: {start: 2019-01-01}
