"""Turn chunks of rows into named features. Nothing here reads a label."""
