"""Importing sources, given labels and demos."""
