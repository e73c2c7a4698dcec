"""The mathematics of permutation tests: labelings, summed features and p-values."""
