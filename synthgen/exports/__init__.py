"""A stored set in the layouts that other programs read."""
