"""Export formats and project archives."""
