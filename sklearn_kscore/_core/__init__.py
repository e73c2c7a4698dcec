"""The mathematics, on arrays. Nothing here is an estimator or sees a data frame."""
