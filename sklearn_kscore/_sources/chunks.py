"""Where the rows are: tables in this process, seen as a sequence of chunks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from .. import _limits as limits
from .._core.equality import equalise
from .._core.matrices import is_sparse
from .._core.memory import slices
from .._input.audit.rows import count_empty_rows
from .._input.reading import streams
from .._input.reading.tables import Schema, Table
from .._typing import Bools, Floats, Ints, Matrix

T = TypeVar("T")
Sums: TypeAlias = dict[Any, Matrix]
# Work on one chunk: it gets the rows and that chunk's entry of a list of arguments.
Task: TypeAlias = Callable[[Table, Any], T]

# The cells of the pilot, a budget of memory.
PILOT_CELLS = 2**22


def pilot_capacity(width: int) -> int:
    """Return how many rows of this width are held and worked on at once."""
    return int(np.clip(PILOT_CELLS // width, *limits.PILOT_ROWS))


class Source(Protocol):
    """Rows that can be visited chunk by chunk, as often as needed.

    `chunk_sizes` has one list per table. `width` is about the number of cells that
    a row will have once encoded. `n_empty_rows` has one count per table. Chunks come
    with their columns in one order and of one kind, and with their numbers equalised.
    """

    chunk_sizes: list[list[int]]
    n_empty_rows: list[int]
    width: int
    is_local: bool
    is_sparse: bool

    @property
    def single(self) -> Bools:
        """Which columns are compared in single precision."""

    @property
    def schema(self) -> Schema:
        """The columns' names and kinds. It need not list their categories."""

    def collect(self, task: Task[T], arguments: Sequence[Any]) -> list[T]:
        """Return the task's result on every chunk."""
        ...

    def add_up(self, task: Task[Sums], arguments: Sequence[Any]) -> Sums:
        """Return the sum of the task's results."""
        ...

    def per_row(self, task: Task[Floats], arguments: Sequence[Any]) -> Any:
        """Return the task's results end to end: one number per row."""
        ...

    def select(self, tables: Sequence[int]) -> "Source":
        """Return the source of some of the tables."""
        ...

    def blanked(self, columns: Sequence[int]) -> "Source":
        """Return the source in which some columns hold one value."""
        ...


def chunk_labels(source: Source) -> Ints:
    """Return the table that each chunk belongs to."""
    counts = list(map(len, source.chunk_sizes))
    return np.repeat(np.arange(len(counts)), counts)


def add_sums(left: Sums, right: Sums) -> Sums:
    """Add two results. A chunk with no row in the test may lack some keys."""
    return left | right | {key: left[key] + right[key] for key in left if key in right}


def total_of(parts: Iterable[Sums]) -> Sums:
    """Add up results as they come, and empty each, so that little is held twice."""
    total: Sums = {}
    for part in parts:
        for key in list(part):
            total[key] = total[key] + part.pop(key) if key in total else part.pop(key)
    return total


def equalised(table: Table, single: Bools) -> Table:
    """Return a table in which values that differ only by their storage are equal."""
    return Table(equalise(table.values, single), table.schema)


def encoded_width(table: Table) -> int:
    """Estimate the cells of a row after encoding."""
    if is_sparse(table.values):
        return 1 + int(table.values.nnz) // max(len(table), 1)
    levels = table.schema.levels.values()
    n_indicators = sum(min(len(names), limits.ENCODED_CATEGORIES) for names in levels)
    return table.schema.n_columns + n_indicators


class LocalSource:
    """Tables in memory or in memory maps. No chunk is copied before it is needed."""

    is_local = True

    def __init__(
        self, tables: Sequence[Table], verbose: int, single: Bools | None = None
    ) -> None:
        """`single` marks the columns to compare in single precision."""
        n_columns = tables[0].schema.n_columns
        self.single = np.zeros(n_columns, bool) if single is None else single
        self.n_empty_rows = list(map(count_empty_rows, tables))
        self.tables, self.schema, self._verbose = tables, tables[0].schema, verbose
        self.width = max(map(encoded_width, tables))
        self.is_sparse = is_sparse(tables[0].values)
        most = streams.CHUNK_CELLS
        cells = max(self.width, most // streams.CHUNK_ROWS)
        self._cuts = [list(slices(len(table), cells, most)) for table in tables]
        self.chunk_sizes = [
            [cut.stop - cut.start for cut in cuts] for cuts in self._cuts
        ]

    def _run(self, task: Task[T], arguments: Sequence[Any]) -> Iterable[T]:
        pairs = zip(self.tables, self._cuts, strict=True)
        chunks = (
            equalised(table.take(cut), self.single)
            for table, cuts in pairs
            for cut in cuts
        )
        verbose = self._verbose if len(arguments) > len(self.tables) else 0
        # More threads here would compete with those of BLAS, and be slower.
        return track(map(task, chunks, arguments), len(arguments), "Rows", verbose)

    def collect(self, task: Task[T], arguments: Sequence[Any]) -> list[T]:
        return list(self._run(task, arguments))

    def add_up(self, task: Task[Sums], arguments: Sequence[Any]) -> Sums:
        return total_of(self._run(task, arguments))

    def per_row(self, task: Task[Floats], arguments: Sequence[Any]) -> Floats:
        return np.concatenate(self.collect(task, arguments))

    def select(self, tables: Sequence[int]) -> "LocalSource":
        return LocalSource([self.tables[i] for i in tables], self._verbose, self.single)

    def blanked(self, columns: Sequence[int]) -> "LocalSource":
        """Return a copy of the tables in which some columns hold one value."""
        tables = []
        for table in self.tables:
            values, schema = table.values.copy(), table.schema
            if is_sparse(values):
                values.data[np.isin(values.indices, columns)] = 0
                values.eliminate_zeros()
            else:
                values[:, columns] = 0
            levels = schema.levels | {j: ("",) for j in columns if j in schema.levels}
            tables.append(Table(values, replace(schema, levels=levels)))
        return LocalSource(tables, self._verbose, self.single)


def track(steps: Iterable[T], total: int, what: str, verbose: int) -> Iterable[T]:
    """Return the `total` steps, with a bar on standard error if `verbose`."""
    if not verbose:
        return steps
    from tqdm.auto import tqdm

    return tqdm(steps, what, total)
