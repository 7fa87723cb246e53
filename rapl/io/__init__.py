"""Reading sources and label tables; writing exports."""
