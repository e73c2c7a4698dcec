"""Watch a table over time, and alarm on windows that are unusual among windows."""
