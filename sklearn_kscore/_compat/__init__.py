"""All that is kept for the past: what earlier releases pickled opens through this.

No other part of the package knows of an earlier release.
"""

from . import estimators, monitor, paths, regions, results

__all__ = ["estimators", "monitor", "paths", "regions", "results"]
