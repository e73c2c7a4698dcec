"""The mathematics of the kernel estimators: projections, densities and margins."""
