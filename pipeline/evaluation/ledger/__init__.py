"""The ledger: one decision per feature, in development and in each fold, and its holdout test."""
