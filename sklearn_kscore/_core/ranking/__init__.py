"""The mathematics of the selector: binned columns, their risks and their p-values."""
