"""Checks of parameters, and the reading of tables as numbers."""
