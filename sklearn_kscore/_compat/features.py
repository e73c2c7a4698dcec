"""Migrations of the readers, the features and the sources of rows."""
