"""Where the rows are, how they enter a test, and their features."""
