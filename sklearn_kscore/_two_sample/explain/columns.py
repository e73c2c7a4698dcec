"""How far each column moved."""

from typing import Any

import numpy as np

from ..._report.table.figures import named_columns
from ..._report.table.measure import ColumnTable
from ..._report.table.scores import column_scores
from ..._sources.layout import Layout
from ..._sources.samples import Samples
from ..._typing import Floats

_WORDS = "column", "type", "summary"
_FIGURES = (
    "value_a value_b difference low high standardized_difference psi score pvalue"
)


def feature_table(
    samples: Samples, layout: Layout, columns: ColumnTable | None, pvalues: Floats
) -> dict[str, Any]:
    """Return a test's table. Only two samples have `columns` to compare."""
    table = columns.table() if columns else named_columns(layout.pilot.schema)
    raw = {key: table.pop(key) for key in list(table) if key.startswith("raw")}
    return table | {"score": column_scores(samples, layout), "pvalue": pvalues} | raw


def no_columns() -> dict[str, Any]:
    """Return the table of a precomputed kernel, which has no entries."""
    words = {key: np.empty(0, object) for key in _WORDS}
    return words | {key: np.empty(0) for key in _FIGURES.split()}
