"""Small classifiers on binned columns. Once fitted, they are plain arrays."""
