"""Which rows belong together and how much they weigh; their resampling and folds."""
