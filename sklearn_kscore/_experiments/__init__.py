"""Plan an experiment, and test whether its outcome is related to a table."""
