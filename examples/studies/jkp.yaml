# Jensen, Kelly and Pedersen's stock characteristics: one file, with next month's excess return.
name: jkp

panel:
  path: usa.parquet
  date: eom
  entity: id
  frequency: monthly
  size: me
  group: ff49
  # Your extract need not have all of these.
  exclude:
    # These hold the future: later returns, and the splits that were still to come.
    - "*_lead*"
    - adjfct
    # Bookkeeping. The characteristics among them are kept as ret_1_0, prc and market_equity.
    - ret
    - ret_local
    - "ret_exc*"
    - prc_local
    - prc_high
    - prc_low
    - me_lag1
    - me_company
    - fx
    - shares
    - tvol
    # Identifiers and flags.
    - date
    - permno
    - permco
    - gvkey
    - iid
    - gics
    - sic
    - naics
    - "crsp_*"
    - "comp_*"
    - source_crsp
    - obs_main
    - exch_main
    - primary_sec
    - common
    - bidask
    - ret_lag_dif

# JKP's screens: one observation of each firm's primary common stock, on a main exchange.
universe:
  where: obs_main = 1 AND exch_main = 1 AND primary_sec = 1 AND common = 1

label:
  column: ret_exc_lead1m
  timing: forward
  # The largest monthly returns of very small stocks can pass the default bound of 20.
  max_return: 100

folds: {count: 10, train: 120, validation: 12}
holdout: {start: 2019-01-01}

families:
  momentum: ["ret_*_1", "ret_12_7", "resff3_*", "prc_highprc_*"]
  value: ["*_me", "*_mev"]
  risk: ["beta*", "ivol_*", "rvol_*", "rmax*"]
  investment: ["*_gr1", "*_gr1a", "*_gr3"]
