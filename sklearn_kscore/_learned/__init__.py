"""Fisher's direction in a kernel that learns a length scale for each column."""
