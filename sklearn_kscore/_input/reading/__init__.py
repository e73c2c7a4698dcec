"""Read the user's tables, and turn them into numbers."""
