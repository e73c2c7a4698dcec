"""Show that two tables are close enough, and that one does not copy the other."""
