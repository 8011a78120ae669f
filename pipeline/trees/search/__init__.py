"""Growing a tree: each node's candidate splits, their scores, and the max-T test of them."""
