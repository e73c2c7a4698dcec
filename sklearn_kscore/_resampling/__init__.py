"""Draw the labelings that a design allows, and combine p-values."""
