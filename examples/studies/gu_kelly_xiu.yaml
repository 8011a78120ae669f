# Gu, Kelly and Xiu's characteristics, which come lagged: a row's features were known before the
# month of its DATE began. The returns come from CRSP, with those of delistings.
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
  # The 2021 release adds these, which are not among the lagged characteristics.
  exclude: [RET, prc, SHROUT, mve0]

label:
  # CRSP's monthly stock file in the CIZ format, whose MthRet includes the delisting return. For a
  # legacy file, write `date: date`, `column: RET` and `delisting: DLRET`.
  path: crsp_monthly.csv
  date: MthCalDt
  entity: PERMNO
  column: MthRet
  timing: features_lagged
  # Neither file has all of the other's firms and months.
  unmatched: allow
  # The largest monthly returns of very small stocks can pass the default bound of 20.
  max_return: 100

folds: {count: 10, train: 120, validation: 12}
holdout: {start: 2019-01-01}
