# The panel has no path, since it comes from the asset `firms`.
name: One month ahead
panel: {date: timestamp, entity: symbol, frequency: monthly, size: market_cap, group: sector}
label: {column: month_return, timing: same_period}
folds: {count: 2, train: 48, validation: 12}
holdout: {last: 12}
