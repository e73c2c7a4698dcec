"""Check the rows of a test for what would make its answer mislead."""

import numpy as np

from .._core.memory import LARGE_CELLS
from .._input.audit.keys import audit_keys
from .._input.audit.rows import audit_empty_columns, audit_empty_rows, audit_shared_rows
from .._input.audit.text import audit_text
from .._typing import Bools
from .layout import Layout
from .samples import Samples

# The checks copy only part of a very wide pilot, but at least this many rows.
_FEWEST_ROWS = 200


def audit(
    samples: Samples,
    layout: Layout,
    moved: Bools,
    *,
    is_encoded: bool,
    has_traits: bool = True,
    are_tables: bool = True,
) -> None:
    """Warn of each problem that the pilot shows. `moved` marks columns that differ.

    Unless the samples `are_tables`, they are the halves of an outcome.
    """
    n_rows = max(LARGE_CELLS // samples.source.width, _FEWEST_ROWS)
    order = np.argsort(layout.positions[:n_rows])
    table, labels = layout.pilot.take(order), layout.design.labels[layout.units[order]]
    names = samples.spoken_names
    tables = names if samples.labels is None else ("X",)
    counts = dict(zip(tables, samples.source.n_empty_rows, strict=True))
    audit_empty_rows(table, layout.n_rows, counts)
    if are_tables:
        audit_empty_columns(table, labels, names)
    audit_text(table, labels, names, is_encoded=is_encoded, has_traits=has_traits)
    audit_keys(table, labels, moved)
    share = len(table) / layout.n_rows
    audit_shared_rows(table, labels, share, names, samples.strata is not None)
