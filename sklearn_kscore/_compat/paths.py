"""The paths that old pickles hold, and what each means now.

Releases 0.1.0 and 0.2.0 pickled every class by its path, and 0.3.0 only `Bins`.
"""

import sys
from types import ModuleType

from .._core.components import Components, Correlations
from .._storage import CLASSES
from . import dask_scores

# For each old module, what its names mean now. A text is the name of a stored class.
# The modules at the top of the package keep their paths, and need no entry.
PATHS: dict[str, dict[str, object]] = {
    "_closeness.result": {"ClosenessResult": "ClosenessResult"},
    "_core.components": {"Components": Components, "Correlations": Correlations},
    "_core.densities": {"Gaussians": "Gaussians", "Tabulated": "Tabulated"},
    "_core.kernels": {"Expansion": "Expansion", "Kernel": "Kernel"},
    "_core.one_class": {"TruncatedDensity": "TruncatedDensity"},
    "_core.ranks": {"Ranker": dask_scores.OldRanker},
    "_core.scaling": {"Scaler": "Scaler"},
    "_findings.finding": {"Finding": "Finding"},
    "_input.encoding": {"Encoder": "Encoder"},
    "_input.tables": {"Schema": "Schema", "Table": "Table"},
    "_learned.steps": {"Bins": "Bins"},
    "_monitor.estimator": {"DriftMonitor": "DriftMonitor"},
    "_monitor.history": {"History": "History"},
    "_monitor.report": {"DriftReport": "DriftReport"},
    "_monitor.runs": {"Runs": "MovingSums"},
    "_monitor.traits": {"Traits": "Summaries"},
    "_monitor.usual": {"Usual": "Baseline"},
    "_monitor.windows": {"Clock": "Clock"},
    "_two_sample.bins": {
        "_Drawn": dask_scores.DrawnBins,
        "_Listed": dask_scores.ListedBins,
    },
    "_two_sample.columns": {"ColumnFeatures": dask_scores.Attributes},
    "_two_sample.dask_source": {
        "_identity": dask_scores.identity,
        "_run": dask_scores.run,
    },
    "_two_sample.divergences": {
        "_plain_values": dask_scores.plain_values,
        "project_table": dask_scores.project_table,
    },
    "_two_sample.effect": {"RowScorer": dask_scores.Attributes},
    "_two_sample.estimator": {"TwoSampleTest": "TwoSampleTest"},
    "_two_sample.layout": {"_score_chunk": dask_scores.score_chunk},
    "_two_sample.panel_features": {"PanelFeatures": dask_scores.Attributes},
    "_two_sample.panel_kernels": {"PanelKernels": dask_scores.Attributes},
    "_two_sample.panel_witnesses": {"_score": dask_scores.score},
    "_two_sample.preparation": {"TablePreparation": "TablePreparation"},
    "_two_sample.result": {name: name for name in ("KSampleResult", "TwoSampleResult")},
}


def register() -> None:
    """Make the old modules importable. Those that still exist must be imported."""
    root = __name__.partition(".")[0]
    for path, names in PATHS.items():
        # Python imports a module's package first, so that must exist too.
        for full_name in f"{root}.{path.partition('.')[0]}", f"{root}.{path}":
            module = sys.modules.setdefault(full_name, ModuleType(full_name))
        for name, now in names.items():
            setattr(module, name, CLASSES[now] if isinstance(now, str) else now)
