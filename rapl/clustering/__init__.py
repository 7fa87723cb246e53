"""Constrained clustering, its confidence and its metrics, in NumPy and SciPy."""
