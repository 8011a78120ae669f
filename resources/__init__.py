"""What the assets work with: the store, the compute pool, the results folder and the record."""
