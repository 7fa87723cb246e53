"""Feature reduction, whitening and projection, in NumPy and SciPy."""
