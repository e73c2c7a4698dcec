"""Which columns matter, alone or given the others: the selector's p-values."""
