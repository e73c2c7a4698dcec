"""Which rows belong together, and folds that keep them so."""
