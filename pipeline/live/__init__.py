"""The newest period's scores, their reasons, and the watch on them."""
