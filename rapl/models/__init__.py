"""Encoders, feature extractors, weights and devices, in PyTorch."""
