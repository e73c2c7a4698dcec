"""Check parameters, and read what comes beside a table: labels, groups and strata."""
