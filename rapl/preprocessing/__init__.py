"""From a photo to the normalized crops of its leaves."""
