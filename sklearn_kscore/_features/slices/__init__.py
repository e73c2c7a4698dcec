"""Slices: sets of rows that a phrase can name."""
