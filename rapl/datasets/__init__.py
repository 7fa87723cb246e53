"""Demo data: synthetic leaves and downloadable photos."""
