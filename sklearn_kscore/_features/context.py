"""Split the pilot by its strata or covariates, so that opposite changes can be seen.

A column may rise in one stratum and fall in another. Summed over all rows the two
changes cancel, so its features are also summed within each cell of these splits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.columns import commonest
from .._core.matrices import is_sparse
from .._input.arguments.ids import read_ids
from .._input.reading.cells import shared_name
from .._input.reading.tables import Table
from .._typing import Floats, Ints
from .cells import Cells
from .rules import Rule, Scores
from .slices.base import Slice
from .slices.tails import Range, Tail, even_bounds
from .slices.values import rows_like
from .tallies import FEWEST_ROWS, Tally

# In a smaller cell, the squared contrast is nearly the same under every labeling.
_FEWEST_IN_CELL = 2 * FEWEST_ROWS
# A number is cut into thirds, which show a change that is monotone or U-shaped in it.
_PARTS = 3


@dataclass(frozen=True, eq=False)
class Within(Rule):
    """Some change of the last column among the rows of a `cell`.

    It becomes a segment before it is reported.
    """

    cell: Slice

    kind = "within"

    def per_row(self, cells: Cells, scores: Scores) -> Floats:
        inside, values = self.cell.rows(cells), scores(self.columns[-1])
        return np.where(inside, values - values[inside].mean(), 0)


class Split(NamedTuple):
    """Disjoint `cells`, the largest first, and each row's place among them, or -1."""

    cells: list[Slice]
    of_rows: Ints


@dataclass(frozen=True)
class Context:
    """The pilot with the `columns` that the design holds fixed, which it lacks itself.

    `basis` has the terms of a propensity model, if the rows were weighted by one.
    """

    table: Table
    columns: Sequence[int]
    basis: Floats | None = None

    @classmethod
    def of_strata(cls, pilot: Table, strata: Any, name: str) -> "Context":
        """Append the strata of the pilot's rows as a column of categories."""
        schema, (codes, ids) = pilot.schema, read_ids(strata, len(pilot), "strata")
        j, names = schema.n_columns, tuple(schema.all_names)
        levels = {j: tuple(map(_stratum_name, ids))}
        schema = replace(
            schema, n_columns=j + 1, names=(*names, name), levels=schema.levels | levels
        )
        both: list[Any] = [pilot.values, codes[:, None] * 1.0]
        values = sparse.hstack(both, "csr") if is_sparse(both[0]) else np.hstack(both)
        return cls(Table(values, schema), [j])

    @classmethod
    def of_covariates(
        cls, pilot: Table, held: Table, columns: Sequence[int], basis: Floats | None
    ) -> "Context":
        """Put the pilot's `held` covariates back into the `columns`, which are zero."""
        rows, at = np.nonzero(held.values)
        entries = held.values[rows, at], (rows, np.array(columns)[at])
        values = pilot.values + sparse.csr_array(entries, pilot.values.shape)
        levels = {columns[i]: names for i, names in held.schema.levels.items()}
        schema = replace(pilot.schema, levels=pilot.schema.levels | levels)
        return cls(Table(values, schema), columns, basis)

    def splits(self) -> Iterator[Split]:
        """Yield the splits by each column's common values, and by its thirds."""
        cells = Cells(self.table)
        for j in self.columns:
            values, codes, sizes = np.unique(
                cells[j], return_inverse=True, return_counts=True
            )
            common = commonest(sizes, least=_FEWEST_IN_CELL)
            if len(common) > 1:
                places = np.full(len(values), -1)
                places[common] = np.arange(len(common))
                rules = [rows_like(cells, j, value) for value in values[common]]
                yield Split(rules, places[codes])
            if j not in cells.schema.levels and len(values) > 2 * _PARTS:
                yield from _thirds(cells, j)


def _stratum_name(stratum: Any) -> str:
    parts = stratum if isinstance(stratum, tuple) else [stratum]
    return ", ".join(str(shared_name(part)) for part in parts)


def _thirds(cells: Cells, j: int) -> Iterator[Split]:
    found = even_bounds({j: Tally.of(cells, j)}, cells.schema, _PARTS)
    bounds = found[j].tolist() if found else []
    parts = zip([-np.inf, *bounds], [*bounds, np.inf], strict=True)
    rules: list[Slice] = [
        (Range if np.isfinite(span).all() else Tail)((j,), *span) for span in parts
    ]
    masks = np.array([rule.rows(cells) for rule in rules])
    if bounds and masks.sum(axis=1).min() >= _FEWEST_IN_CELL:
        yield Split(rules, np.where(masks.any(axis=0), masks.argmax(axis=0), -1))
