"""Slices: sets of rows that a phrase can name. There is one file for each kind."""
