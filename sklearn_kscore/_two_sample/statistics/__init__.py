"""What is measured on each labeling: one file per family."""
