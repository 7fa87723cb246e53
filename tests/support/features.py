"""Shorthand for tests of the feature transforms."""

from rapl.features.whitening import fit_whitening


def whiten_blocks(blocks, classes):
    return fit_whitening(blocks, classes).transform([block.vectors for block in blocks])
