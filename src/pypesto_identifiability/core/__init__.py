"""The numerical methods, on plain arrays: NumPy, SciPy and numba only."""
