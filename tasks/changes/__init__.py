"""A change from a start tree to a fixed tree, and which of its files are tests, source or neither."""
