"""Slices: sets of rows that a phrase can name, chosen without labels.

There is one file per kind. A slice is a `Rule`, which is plain data so that results can
store it, and a prior weight on the scale of the panel's weights.
"""
