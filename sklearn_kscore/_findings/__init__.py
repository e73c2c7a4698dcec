"""From the slices and smooth changes that stand out, to a few lines of words.

The test, the monitor and the check of closeness each bring their own evidence.
"""
