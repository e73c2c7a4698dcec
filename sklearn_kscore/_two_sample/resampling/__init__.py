"""The labelings that a test compares, and the rules that combine their statistics."""
