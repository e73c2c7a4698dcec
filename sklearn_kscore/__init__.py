"""Do two samples differ, by how much, and in which columns?"""

from . import risks

__version__ = "0.1.0"

__all__ = ["risks"]
