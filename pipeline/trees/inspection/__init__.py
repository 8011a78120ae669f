"""Reading a fitted tree: its nodes' scores, its mosaic, and the tree as text or a picture."""
