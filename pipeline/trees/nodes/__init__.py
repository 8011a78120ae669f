"""A grown tree's structure: its nodes, routing rows through them, and pruning them."""
