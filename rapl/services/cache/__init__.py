"""Derived data under a project's cache directory."""
