"""The samples of one test, from either of the two ways to pass them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any

import numpy as np
from scipy import sparse

from .._core.equality import single_precision_columns
from .._core.matrices import is_sparse
from .._design.design import is_nested
from .._design.units import pair_codes
from .._input.arguments.ids import (
    align_with_rows,
    join_ids,
    named_columns,
    read_ids,
    split_off,
)
from .._input.arguments.parameters import as_numbers
from .._input.reading.alignment import align_tables, dense_columns, stack_tables
from .._input.reading.columns import as_narwhals, column_as_array, is_lazy
from .._input.reading.headers import check_headers
from .._input.reading.joining import join_samples
from .._input.reading.streams import Stream
from .._input.reading.tables import Table, read_table
from .._typing import Ints, TableLike
from .chunks import LocalSource, Source, chunk_labels
from .lazy import LazySource

# This many of a sample's rows are enough to tell the precision of its numbers.
_ROWS_FOR_PRECISION = 1000


@dataclass(frozen=True)
class Samples:
    """Rows, and what each belongs to.

    Either `labels` marks the samples within one table, or it is None and each table of
    `source` is a sample. `given` refers to the user's own objects, which only the
    user's own estimator reads. `is_blanked` says that some columns of `source` were
    made constant because they are covariates. If there are `runs`, they are the lengths
    of runs of rows in each chunk, and groups and strata have one entry per run.
    """

    source: Source
    given: Sequence[TableLike]
    classes: Any
    labels: Ints | None = None
    groups: Any = None
    strata: Any = None
    weights: Any = None
    is_blanked: bool = False
    given_names: tuple[str, ...] = ()
    runs: Sequence[Ints] | None = None
    strata_name: str = "stratum"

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
        weights: Any,
        verbose: int,
    ) -> "Samples":
        """Take one table whose rows have `labels`."""
        firsts = [np.flatnonzero(labels == c)[:_ROWS_FOR_PRECISION] for c in (0, 1)]
        single = [single_precision_columns(table.values[rows]) for rows in firsts]
        return cls(
            LocalSource([table], verbose, np.any(single, axis=0)),
            [X],
            classes,
            labels,
            align_with_rows(groups, [X], "groups"),
            align_with_rows(strata, [X], "strata"),
            align_with_rows(weights, [X], "sample_weight"),
        )

    @classmethod
    def from_tables(
        cls,
        given: Sequence[TableLike],
        groups: Any,
        strata: Any,
        verbose: int,
        weights: Any = None,
        names: Sequence[Any] | None = None,
        rng: np.random.Generator | None = None,
    ) -> "Samples":
        """Take one table per sample. The other arrays may be columns' names."""
        ids = {"groups": groups, "strata": strata, "sample_weight": weights}
        named = {role: named_columns(ids[role], given, role) for role in ids}
        if len(named["sample_weight"]) > 1:
            raise ValueError(f"sample_weight must name one column; got {weights!r}.")
        beside = [role for role in ids if ids[role] is not None and not named[role]]
        for role in beside:
            ids[role] = align_with_rows(ids[role], given, role)
        id_names = list(chain(*named.values()))
        owners = tuple(map(str, names or _owners(len(given))))
        source: Source
        runs = None
        given = list(given)
        for i, sample in enumerate(given):
            # An open reader holds much memory, so none is opened after a large one.
            if isinstance(sample, Stream) and not any(map(is_lazy, given[:i])):
                given[i] = sample.in_memory()
        if any(map(is_lazy, given)):
            seed = int(np.random.default_rng(rng or 0).integers(2**63))
            source = lazy = LazySource.of(
                given, owners, named, bool(beside), verbose, seed
            )
            parts = [ids for o in lazy.outlines if sum(o.sizes) for ids in o.ids]
            runs = [lengths for outline in lazy.outlines for lengths in outline.runs]
        else:
            pairs = [split_off(sample, id_names) for sample in given]
            given, parts = [rest for rest, _ in pairs], [part for _, part in pairs]
            source = _read_in_memory(given, owners, verbose)
        columns = zip(*parts, strict=True)  # each has one array for every part
        for role, column_names in named.items():
            arrays = list(islice(columns, len(column_names)))
            if arrays and role == "sample_weight":
                what = f"{role}={column_names[0]!r}"
                ids[role] = np.concatenate([as_numbers(a, what) for a in arrays[0]])
            elif arrays:
                ids[role] = join_ids(list(zip(*arrays, strict=True)), role)
        if runs and (beside or not id_names):
            lengths, runs = np.concatenate(runs), None
            ids |= {role: ids[role].repeat(lengths) for role in named if named[role]}
        groups, strata, weights = ids.values()
        return cls(
            source,
            given,
            np.arange(len(given)),
            groups=groups,
            strata=strata,
            weights=weights,
            given_names=owners,
            runs=runs,
            strata_name=", ".join(map(str, named["strata"])) or cls.strata_name,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """What the samples are called in messages."""
        if self.labels is None:
            return self.given_names
        return tuple(map(str, self.classes))

    @property
    def spoken_names(self) -> tuple[str, ...]:
        """The names as a sentence takes them: a class called 1 is ``class 1``."""
        if self.labels is None:
            return self.given_names
        return tuple(n if n[:1].isalpha() else f"class {n}" for n in self.names)

    def columns(self, chosen: Sequence[int]) -> Table:
        """Return some columns of all rows in memory, with their names."""
        parts = [dense_columns(table, chosen) for table in self.tables]
        return Table(np.vstack([part.values for part in parts]), parts[0].schema)

    def row_labels(self) -> Ints:
        """Return each row's sample, in input order."""
        if self.labels is not None:
            return self.labels
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def pair(self, first: int, second: int) -> "Samples":
        """Return two of the samples of `from_tables`."""
        chosen, owners = [first, second], chunk_labels(self.source)
        sizes = map(len, self.runs) if self.runs else chain(*self.source.chunk_sizes)
        counts, weights = list(sizes), self.weights
        if weights is not None:
            weights = np.asarray(weights)[np.isin(self.row_labels(), chosen)]

        def of_pair(ids: Any, role: str) -> Any:
            if ids is None:
                return None
            codes = read_ids(ids, sum(counts), role)[0]
            return codes[np.isin(owners, chosen).repeat(counts)]

        return replace(
            self,
            source=self.source.select(chosen),
            given=[self.given[i] for i in chosen],
            classes=np.arange(2),
            runs=self.runs and list(compress(self.runs, np.isin(owners, chosen))),
            given_names=tuple(self.names[i] for i in chosen),
            groups=of_pair(self.groups, "groups"),
            strata=of_pair(self.strata, "strata"),
            weights=weights,
        )

    def by_row(self) -> "Samples":
        """Return the samples with one entry per row in their groups and strata."""
        if self.runs is None:
            return self
        lengths = np.concatenate(self.runs)
        groups, strata = (
            ids if ids is None else ids.repeat(lengths)
            for ids in (self.groups, self.strata)
        )
        return replace(self, groups=groups, strata=strata, runs=None)

    def ids_at(self, ids: Any, rows: Ints) -> Any:
        """Return the groups or the strata of some rows."""
        if self.runs is not None:
            rows = np.searchsorted(np.concatenate(self.runs).cumsum(), rows, "right")
        return column_as_array(ids)[rows]

    def has_nested_groups(self) -> bool:
        """Tell whether each group lies within one sample and one stratum."""
        counts = list(
            map(len, self.runs) if self.runs else chain(*self.source.chunk_sizes)
        )
        cells = chunk_labels(self.source).repeat(counts)
        if self.strata is not None:
            cells = pair_codes(cells, read_ids(self.strata, len(cells), "strata")[0])
        return is_nested(read_ids(self.groups, len(cells), "groups")[0], cells)

    def blanked(self, columns: Sequence[int]) -> "Samples":
        """Return the samples with some columns made constant. No column is removed."""
        return replace(self, source=self.source.blanked(columns), is_blanked=True)

    def table(self) -> Table:
        """Return all rows as they were read."""
        return self.tables[0] if len(self.tables) == 1 else stack_tables(self.tables)

    def joined(self) -> TableLike:
        """Return all rows in the user's own format, for the user's own estimator."""
        return join_samples(self.given, self.table())


def _owners(n_samples: int) -> tuple[str, ...]:
    if n_samples == 2:
        return "a", "b"
    return tuple(f"sample {i}" for i in range(n_samples))


def _read_in_memory(
    given: Sequence[TableLike], owners: Sequence[str], verbose: int
) -> LocalSource:
    tables = [read_table(sample) for sample in given]
    # Two Series are compared whatever they are called.
    is_vector = all(hasattr(as_narwhals(sample), "to_frame") for sample in given)
    if is_vector and len({table.schema.names for table in tables}) > 1:
        tables = [Table(t.values, replace(t.schema, names=None)) for t in tables]
    check_headers([table.schema.names for table in tables], owners)
    # If a sample is empty, the error should be about its size and not its columns.
    if not all(map(len, tables)):
        return LocalSource(tables, verbose)
    tables = align_tables(tables)
    if any(is_sparse(table.values) for table in tables):
        tables = [Table(sparse.csr_array(t.values), t.schema) for t in tables]
    single = [single_precision_columns(table.values) for table in tables]
    return LocalSource(tables, verbose, np.any(single, axis=0))
