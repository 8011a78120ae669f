"""The formats of data files, and of the numbers, names and dates in their cells."""
