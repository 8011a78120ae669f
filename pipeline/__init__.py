"""Which characteristics predict returns, in which regimes and for which firms."""
