"""The table of columns: their sums, their figures, and the intervals of those."""
