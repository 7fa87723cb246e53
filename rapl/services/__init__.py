"""Use cases: the only layer that joins storage to the packages below it."""
