"""How the rows enter the test: one by one, or summed in bins beside a random pilot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._core.matrices import dense, is_sparse, stack_rows
from .._core.memory import slices
from .._core.permutation.labelings import UnitDesign, membership
from .._design.design import Design
from .._design.subjects import subjects_in
from .._input.reading.alignment import drop_unused_levels, stack_tables
from .._input.reading.tables import Table
from .._typing import Floats, Ints, Matrix
from .bins import BinAssignment, bin_counts, bin_units, split_assignment
from .chunks import (
    PILOT_CELLS,
    Source,
    Sums,
    Task,
    chunk_labels,
    encoded_width,
    pilot_capacity,
)
from .lazy import LazySource

# A feature may also be a function, which sums it given the matrix that would.
Features: TypeAlias = Callable[[Table], Sums]
OfRows: TypeAlias = Callable[[Table, Ints, Floats | None], Sums]

# The rows whose features are held at once, a budget of memory.
_BLOCK_ROWS = 2048
# Up to this many units in a block, a dense product sums it more quickly.
_FEW_UNITS = 32
# A pilot of this share of the usual size is not worth another pass.
_ENOUGH_DRAWN = 0.75


@dataclass
class ChunkTask:
    """A task for every chunk, which a pass that is made anyway can take along."""

    task: Task[Sums]
    arguments: Sequence[Any]
    sums: Sums | None = None

    def result(self, source: Source) -> Sums:
        """Return the sums, from a pass of their own if none has taken them along."""
        return self.sums or source.add_up(self.task, self.arguments)


@dataclass(frozen=True)
class Layout:
    """A design, the assignments that assign rows to its units, and the pilot.

    The pilot is a label-blind choice of the rows that take part, in random order.
    `units` and `positions` give each pilot row's unit and its place in the input.
    Because the order is random, rounding and tie-breaking cannot favour the observed
    labeling. `weights` are those of the pilot's rows, if rows have any. `pending` tasks
    wait for the next pass over the rows. `groups` are those of the pilot's rows.
    """

    source: Source
    design: UnitDesign
    assignments: Sequence[BinAssignment]
    pilot: Table
    units: Ints
    positions: Ints
    weights: Floats | None = None
    pending: list[ChunkTask] = field(default_factory=list)
    groups: Ints | None = None

    @cached_property
    def subjects(self) -> Ints | None:
        """Each pilot row's subject, given or found. A quoted value needs several."""
        if self.groups is not None:
            return self.groups
        return subjects_in(self.pilot, self.design.labels[self.units])

    @property
    def n_rows(self) -> int:
        """The number of rows given, whether they take part or not."""
        return sum(map(sum, self.source.chunk_sizes))

    @property
    def is_whole(self) -> bool:
        """Whether the pilot holds every row that takes part."""
        return len(self.pilot) == self.design.n_rows

    @property
    def is_rowwise(self) -> bool:
        """Whether unit i is pilot row i, with no weight."""
        is_plain = self.is_whole and self.weights is None
        return is_plain and np.array_equal(self.units, np.arange(len(self.units)))

    @property
    def pilot_sizes(self) -> Floats:
        """The pilot's rows in each unit, or their weight."""
        return np.bincount(self.units, self.weights, len(self.design.labels)) * 1.0

    @property
    def scores_other_rows(self) -> bool:
        """Whether some rows lie outside the pilot."""
        return len(self.pilot) < self.n_rows

    def sum_pilot(self, features: Sums) -> Sums:
        """Sum features of the pilot rows by unit."""
        if self.is_rowwise:
            return features
        by_unit = membership(self.units, len(self.design.labels), weights=self.weights)
        return {key: by_unit @ values for key, values in features.items()}

    def sum_rows(self, features: Features) -> Sums:
        """Sum features by unit over all rows that take part."""
        if self.is_whole:
            return self.sum_pilot(features(self.pilot))
        return self.gather(self.summing(features))

    def summing(self, features: Features) -> OfRows:
        """Return the function for `gather` that sums some features by unit."""
        return partial(_sum_chunk, features, len(self.design.labels))

    def gather(self, function: OfRows) -> Sums:
        """Add up a function of rows, units and weights, over all rows in the test."""
        if self.is_whole:
            return function(self.pilot, self.units, self.weights)
        return self.add_up(partial(_of_used_rows, function), self.assignments)

    def add_up(self, task: Task[Sums], arguments: Sequence[Any]) -> Sums:
        """Add up a task over the source's chunks, and take the pending ones along."""
        if not self.pending:
            return self.source.add_up(task, arguments)
        extras, self.pending[:] = self.pending.copy(), []
        tasks = [task, *(extra.task for extra in extras)]
        given = list(
            zip(arguments, *(extra.arguments for extra in extras), strict=True)
        )
        sums = self.source.add_up(partial(_each, tasks), given)
        found: list[Sums] = [{} for _ in tasks]
        for (i, key), part in sums.items():
            found[i][key] = part
        for extra, part in zip(extras, found[1:], strict=True):
            extra.sums = part
        return found[0]

    def total(self, function: Callable[[Table], Matrix]) -> Matrix:
        """Add up a function of blocks of rows, over all rows that take part."""
        return self.gather(partial(_total_of_blocks, function))[0]

    def sum_pairs(self, matrix: Matrix) -> Matrix:
        """Sum a matrix between pilot rows into one between units."""
        if self.is_rowwise:
            return matrix
        n_units = len(self.design.labels)
        # Products with a sparse matrix are only faster while under a twentieth is set.
        if not is_sparse(matrix) or matrix.nnz < n_units**2 / 20:
            by_unit = membership(self.units, n_units, weights=self.weights)
            return by_unit @ (by_unit @ matrix).T
        edges = matrix.tocoo()
        ends, sizes = (edges.row, edges.col), edges.data
        if self.weights is not None:
            sizes = sizes * self.weights[ends[0]] * self.weights[ends[1]]
        places = self.units[ends[0]].astype(np.intp) * n_units + self.units[ends[1]]
        summed = np.bincount(places, sizes, n_units**2).reshape(n_units, n_units)
        return (summed + summed.T) / 2


def _lay_out_rows(source: Source, rows: Design, rng: np.random.Generator) -> Layout:
    """Keep the design as it is, with every kept row in the pilot."""
    sizes = list(chain(*source.chunk_sizes))
    assignments = split_assignment(rows.units, rows.kept, sizes)
    pilot, _, positions = draw_pilot(source, assignments, 1.0, rng)
    shuffled = rows.take(positions)
    renamed = np.zeros(len(rows.design.labels), dtype=np.intp)
    renamed[rows.units[positions]] = shuffled.units
    assignments = split_assignment(renamed[rows.units], rows.kept, sizes)
    return Layout(
        source, shuffled.design, assignments, pilot, shuffled.units, positions
    )


def lay_out_bins(
    source: Source,
    design: UnitDesign,
    assignments: Sequence[BinAssignment],
    rng: np.random.Generator,
) -> Layout:
    """Draw a pilot beside rows that have been assigned to bins."""
    share = pilot_capacity(source.width) / design.sizes.sum()
    pilot = draw_pilot(source, assignments, share, rng)
    return Layout(source, design, assignments, *pilot)


def lay_out(
    source: Source, rows: Design | None, limit: float, rng: np.random.Generator
) -> Layout:
    """Take the rows one by one if at most `limit` take part, and else in bins.

    Without `rows`, each table is an independent sample.
    """
    sizes = list(chain(*source.chunk_sizes))
    if rows is None:
        labels = chunk_labels(source)
        design, assignments = bin_counts(np.array(sizes), labels, 0 * labels, rng)
    elif rows.kept.sum() <= limit:
        return _lay_out_rows(source, rows, rng)
    else:
        design, assignments = bin_units(rows, sizes, rng)
    return lay_out_bins(source, design, assignments, rng)


def draw_pilot(
    source: Source,
    assignments: Sequence[BinAssignment],
    share: float,
    rng: np.random.Generator,
) -> tuple[Table, Ints, Ints]:
    """Return a `share` of the rows in use, shuffled, with their units and positions."""
    seeds = rng.integers(2**63, size=len(assignments)).tolist()
    arguments = list(zip(assignments, seeds, strict=True))
    parts = _drawn_before(source, assignments, share)
    parts = parts or source.collect(partial(_pick_rows, share), arguments)
    tables, units, places = zip(*parts, strict=True)
    starts = np.cumsum([0, *chain(*source.chunk_sizes)])[:-1]
    positions = np.concatenate(places) + starts.repeat(list(map(len, places)))
    order = rng.permutation(len(positions))
    pilot = stack_tables(tables).take(order)
    return pilot, np.concatenate(units)[order], positions[order]


def _drawn_before(
    source: Source, assignments: Sequence[BinAssignment], share: float
) -> list[tuple[Table, Ints, Ints]]:
    """Do as `_pick_rows` in the rows that a first pass kept, if they are enough."""
    if not isinstance(source, LazySource):
        return []
    drawn, parts = source.drawn(), list[tuple[Table, Ints, Ints]]()
    if (reach := source.drawn_share) < min(share, 1) * (
        1 if share >= 1 else _ENOUGH_DRAWN
    ):
        return []
    for part, outline in zip(drawn, source.outlines, strict=True):
        rows, _, chunks, places, _ = part.below(min(share, reach))
        for number in range(outline.first, outline.first + len(outline.sizes)):
            units, used = assignments[len(parts)]()
            at = np.flatnonzero(chunks == number)
            at = at[used[places[at]]]
            picked = drop_unused_levels(rows.take(at))
            parts.append((picked, units[places[at]], places[at]))
    return parts


def _pick_rows(
    share: float, chunk: Table, argument: tuple[BinAssignment, int]
) -> tuple[Table, Ints, Ints]:
    assignment, seed = argument
    units, used = assignment()
    is_drawn = np.random.default_rng(seed).random(len(used)) < share
    rows = np.flatnonzero(used & is_drawn)
    return drop_unused_levels(chunk.take(rows)), units[rows], rows


def in_order(codes: Ints, n_codes: int) -> Ints:
    """Sort stably. In a small type, NumPy does so in linear time."""
    return np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable")


def row_blocks(chunk: Table, rows: Ints) -> list[Ints]:
    """Cut some rows of a chunk into blocks whose features take little memory."""
    cells = max(encoded_width(chunk), PILOT_CELLS // 4 // _BLOCK_ROWS)
    return [rows[cut] for cut in slices(len(rows), cells, PILOT_CELLS // 4)]


def _sum_chunk(
    features: Features, n_units: int, chunk: Table, units: Ints, weights: Floats | None
) -> Sums:
    # In order of their bins, the rows of a block fall into only a few.
    found, parts = [], []
    for block in row_blocks(chunk, in_order(units, n_units)):
        present, codes = np.unique(units[block], return_inverse=True)
        found.append(present)
        by_unit = _adder(codes, None if weights is None else weights[block])
        values = features(chunk.take(block))
        parts.append({key: sum_by(by_unit, values[key]) for key in values})
    by_unit = membership(np.concatenate(found), n_units, np.float64)
    return {
        key: by_unit @ stack_rows([part[key] for part in parts]) for key in parts[0]
    }


def _of_used_rows(function: OfRows, chunk: Table, assignment: BinAssignment) -> Sums:
    units, used = assignment()
    if not used.any():
        return {}
    weights = None if assignment.weights is None else assignment.weights[used]
    return function(chunk if used.all() else chunk.take(used), units[used], weights)


def _each(tasks: Sequence[Task[Sums]], chunk: Table, arguments: Any) -> Sums:
    parts = [task(chunk, given) for task, given in zip(tasks, arguments, strict=True)]
    return {(i, key): sums[key] for i, sums in enumerate(parts) for key in sums}


def _total_of_blocks(
    function: Callable[[Table], Matrix], table: Table, *_: object
) -> Sums:
    blocks = row_blocks(table, np.arange(len(table)))
    return {0: sum(function(table.take(block)) for block in blocks)}


def _adder(codes: Ints, weights: Floats | None) -> Matrix:
    """Return the matrix that sums rows by their rising codes. For few, it is dense."""
    if codes[-1] >= _FEW_UNITS:
        return membership(codes, codes[-1] + 1, weights=weights)
    adder = np.zeros((codes[-1] + 1, len(codes)), np.float32)
    adder[codes, np.arange(len(codes))] = 1 if weights is None else weights
    return adder


def sum_by(by_unit: Matrix, values: Matrix) -> Matrix:
    """Sum a block's features by unit."""
    if callable(values):
        return values(by_unit)
    if is_sparse(values):
        return sparse.csc_array(by_unit) @ values
    # SciPy would first copy features that are stored column by column.
    return (by_unit if values.flags.c_contiguous else dense(by_unit)) @ values
