"""Scoring on a fully labeled data set: the paper's protocols, and those of docs/benchmarks.md."""
