"""All that is kept for the past: what earlier releases pickled opens through this.

No other part of the package knows of an earlier release.
"""

from . import estimators, features, monitor, paths, results

__all__ = ["estimators", "features", "monitor", "paths", "results"]
