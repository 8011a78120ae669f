"""The charts, by subject. `catalog` finds each by the name that its table declares."""
