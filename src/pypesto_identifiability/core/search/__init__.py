"""The global search: one pool of points, and one loop that feeds it."""
