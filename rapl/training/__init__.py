"""RAPL's losses, augmentation and training loop, in PyTorch."""
