"""The searches for a filter with a large gap, one file for each sort of filter."""
