"""The samples of one test, from either of the two ways to pass them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.matrices import is_sparse, stack_rows
from ..._input.alignment import align_tables, stack_tables
from ..._input.columns import library_of
from ..._input.labels import read_ids
from ..._input.tables import Table, read_table
from ..._typing import Ints, TableLike
from .sources import LocalSource, Source


@dataclass(frozen=True)
class Samples:
    """Rows, and what each belongs to.

    Either `labels` marks the samples within one table, or it is None and each table
    of `source` is a sample. `given` refers to the user's own objects, which only the
    user's own estimator reads.
    """

    source: Source
    given: Sequence[TableLike]
    classes: Any
    labels: Ints | None = None
    groups: Any = None
    strata: Any = None

    def __post_init__(self) -> None:
        if min(self.sizes) < 2:
            raise ValueError(
                "Each sample needs at least 2 rows; got samples of "
                f"{' and '.join(map(str, self.sizes))} rows."
            )

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of rows in each sample."""
        if self.labels is not None:
            return tuple(np.bincount(self.labels).tolist())
        return tuple(map(sum, self.source.chunk_sizes))

    @property
    def tables(self) -> Sequence[Table]:
        """The tables as they were read, if they are in this process."""
        assert isinstance(self.source, LocalSource)
        return self.source.tables

    @classmethod
    def from_labels(
        cls,
        X: TableLike,
        table: Table,
        classes: Any,
        labels: Ints,
        groups: Any,
        strata: Any,
        verbose: int,
    ) -> "Samples":
        """Take one table whose rows have `labels`."""
        source = LocalSource([table], verbose)
        return cls(source, [X], classes, labels, groups, strata)

    @classmethod
    def from_tables(
        cls, given: Sequence[TableLike], groups: Any, strata: Any, verbose: int
    ) -> "Samples":
        """Take one table per sample. `groups` and `strata` may name a column."""
        ids = {"groups": groups, "strata": strata}
        named = {role: name for role, name in ids.items() if _is_name(name)}
        for role, name in named.items():
            ids[role] = _gather_column(given, name, role)
        given = [_without(sample, set(named.values())) for sample in given]
        # Two Series are compared whatever they are called.
        if (
            all(_is_series(sample) for sample in given)
            and len({s.name for s in given}) > 1
        ):
            given = [sample.rename("x0") for sample in given]

        source: Source
        if any(library_of(sample) == "dask" for sample in given):
            from .dask_source import DaskSource

            source = DaskSource.of(given)
        else:
            tables = [read_table(sample) for sample in given]
            # With an empty sample, its size is the fault to report, not its columns.
            tables = align_tables(tables) if all(map(len, tables)) else tables
            if any(is_sparse(table.values) for table in tables):
                tables = [_as_sparse(table) for table in tables]
            source = LocalSource(tables, verbose)
        return cls(source, given, np.arange(len(given)), None, **ids)

    def row_labels(self) -> Ints:
        """Return each row's sample, in input order."""
        if self.labels is not None:
            return self.labels
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def pair(self, first: int, second: int) -> "Samples":
        """Return two of the samples of `from_tables`."""
        chosen = [first, second]

        def of_pair(ids: Any, role: str) -> Any:
            if ids is None:
                return None
            return read_ids(ids, sum(self.sizes), role)[0][
                np.isin(self.row_labels(), chosen)
            ]

        return replace(
            self,
            source=self.source.select(chosen),
            given=[self.given[i] for i in chosen],
            classes=np.arange(2),
            groups=of_pair(self.groups, "groups"),
            strata=of_pair(self.strata, "strata"),
        )

    def table(self) -> Table:
        """Return all rows as they were read."""
        return self.tables[0] if len(self.tables) == 1 else stack_tables(self.tables)

    def joined(self) -> TableLike:
        """Return all rows in the user's own format, for the user's own estimator."""
        libraries = {library_of(sample) for sample in self.given}
        if libraries in ({"pandas"}, {"polars"}):
            first = self.given[0]
            concat: Callable[..., Any] = sys.modules[library_of(first)].concat
            if _is_series(first):
                joined = concat(self.given)
                return joined if self.tables[0].schema.levels else joined.to_frame()
            if libraries == {"polars"}:
                return concat(
                    [s.select(first.columns) for s in self.given],
                    how="vertical_relaxed",
                )
            return (
                first if len(self.given) == 1 else concat(self.given, ignore_index=True)
            )
        schema = self.tables[0].schema
        if not (schema.levels or schema.dates):
            return self.table().values
        if any(libraries) and len(libraries) > 1:
            raise ValueError(
                "With your own estimator, samples that hold text or dates must all be "
                "of one type: pandas, polars or arrays."
            )
        return stack_rows([np.asarray(sample, dtype=object) for sample in self.given])


def _is_name(ids: Any) -> bool:
    return bool(np.isscalar(ids))


def _is_series(sample: TableLike) -> bool:
    return bool(library_of(sample)) and hasattr(type(sample), "to_frame")


def _gather_column(given: Sequence[TableLike], name: Any, role: str) -> Any:
    parts = []
    for sample in given:
        if name not in list(getattr(sample, "columns", ())):
            raise ValueError(
                f"{role}={name!r} names no column of every sample. Pass the name of a "
                "data frame's column, or an array with one entry per row."
            )
        column = (
            sample[name].compute() if library_of(sample) == "dask" else sample[name]
        )
        parts.append(column.to_numpy())
    kinds = {part.dtype.kind for part in parts}
    return np.concatenate(parts, dtype=None if len(kinds) == 1 else object)


def _without(sample: TableLike, names: set[Any]) -> TableLike:
    return (
        sample[[name for name in sample.columns if name not in names]]
        if names
        else sample
    )


def _as_sparse(table: Table) -> Table:
    return Table(sparse.csr_array(table.values), table.schema)
