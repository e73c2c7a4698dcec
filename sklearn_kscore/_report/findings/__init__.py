"""Reduce the slices and smooth changes that stand out to a few sentences."""
