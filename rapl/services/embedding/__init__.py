"""Feature extraction and attribution for a project's leaves."""
