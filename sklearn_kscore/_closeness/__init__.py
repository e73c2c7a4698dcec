"""Show that two tables are close enough, and that one does not copy the other."""

from . import stored_regions

__all__ = ["stored_regions"]
