"""The ledger: one decision per feature, for the development period and for each fold."""
