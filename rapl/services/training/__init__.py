"""The lifecycle of a training run."""
