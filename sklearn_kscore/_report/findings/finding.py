"""One thing that changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._input.reading.alignment import pick_columns, select_columns
from ..._input.reading.columns import is_dask
from ..._input.reading.tables import Schema, Table, read_table
from ..._sources.chunks import equalised
from ..._storage import stored
from ..._typing import Bools, Floats, TableLike

# A column differs much from this size on. It is the Kolmogorov-Smirnov statistic of a
# normal distribution that moved by half its standard deviation, Cohen's medium effect.
MUCH = 0.2
# One finding can stand for another if it has this share of its size or its evidence.
# It only chooses the wording and the order, and comes from benchmarks/findings.py.
NEARLY = 0.7
# A reader takes in only a few findings. More are kept for columns that differ much,
# and for what occurs in only one sample.
USUAL_FINDINGS, _MOST_FINDINGS, MOST_EXCLUSIVE = 8, 20, 3
# A slice is exclusive to one sample if the other has at most this part of its share.
# That allows for a stray row in a large table.
_STRAY = 0.01
_MOST_PRINTED = 5
# A claim and the figures that bear it out: "age = -999" and "1% of b, none of a".
# The figures may be empty.
Clause: TypeAlias = tuple[str, str]


def is_exclusive(shares: Sequence[float] | Floats | None) -> bool:
    """Tell whether a slice with these shares occurs in only one sample."""
    return shares is not None and bool(0 < max(shares) * _STRAY >= min(shares))


def weight_in_order(rule: Rule, size: float) -> float:
    """Return the size by which a finding is ordered. One condition goes before two."""
    return size * (NEARLY if len(set(rule.columns)) > 1 or rule.is_relation else 1)


def kept(
    sizes: Sequence[float], exclusives: Sequence[bool], most: int = USUAL_FINDINGS
) -> list[int]:
    """Return the places of the findings to report, the largest first."""
    order = sorted(range(len(sizes)), key=lambda i: -round(sizes[i], 9))
    much = [i for i in order[most:_MOST_FINDINGS] if sizes[i] >= MUCH]
    rest = [i for i in order[most + len(much) :] if exclusives[i]]
    return order[:most] + much + rest[:MOST_EXCLUSIVE]


@stored("Finding")
@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """One thing that changed, in the table's own names and values.

    Findings come from ``result.findings``; do not build one yourself. They are ordered
    by the share of rows that they move.

    Attributes
    ----------
    description : str
        Such as ``"age = -999: 1.0% of b, none of a"``.
    kind : str
        For a set of rows: ``"value"``, ``"empty"``, ``"tail"``, ``"range"``,
        ``"round"``, ``"rare"``, ``"segment"``, ``"relation"`` or ``"copies"``, and
        ``"text"`` or ``"date"`` for a trait such as a length, a word or an hour. For a
        smooth change: ``"location"``, ``"spread"``, ``"shape"``, ``"correlation"`` or
        ``"levels"``. The closeness test adds ``"set"``, for a set of values, and
        ``"region"``, for the rows that a classifier picks.
        A monitor adds ``"unseen"``, for new categories, ``"size"``, ``"replay"``,
        ``"stuck"``, ``"trend"``, ``"column"`` and ``"time"``.
        :func:`shift_impact` adds ``"error"``, for rows where the model got worse.
        Later releases may add kinds.
    columns : tuple of str
        The columns that it names. Copies name none.
    shares : tuple of float or None
        The share of each sample's rows in the set, for ``a`` and then ``b``; None for
        a smooth change. The set was picked for its gap, so that gap errs high.
    pvalue : float
        Adjusted for everything that was searched.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import two_sample_test
    >>> a, b = np.random.default_rng(0).normal(size=(2, 1000, 3))
    >>> b[:200, 1] = -999
    >>> finding = two_sample_test(a, b, random_state=0).findings[0]
    >>> finding.description
    'x1 = -999: 20% of b, none of a'
    >>> len(b[finding.mask(b)])
    200
    """

    description: str
    kind: str
    columns: tuple[str, ...]
    shares: tuple[float, float] | None
    pvalue: float
    _rule: Rule = field(repr=False)
    _picture: dict[str, Any] = field(repr=False)
    # How the rows were read: the columns with only the levels that it quotes, and those
    # in single precision.
    _schema: Schema = field(repr=False)
    _single: tuple[int, ...] = field(repr=False)
    # The share of rows that it moves.
    _size: float = field(default=0.0, repr=False)
    # The columns that a `TwoSampleTest` was given, if it tested other ones.
    _given_names: tuple[str, ...] = field(default=(), repr=False)
    # What `description` was made from. Change it only through `reworded`.
    _clauses: tuple[Clause, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.description

    def mask(self, table: TableLike) -> Bools:
        """Mark the rows that the finding is about.

        Parameters
        ----------
        table : array, data frame or sparse matrix of shape (n_rows, n_columns)
            Any rows with the columns that were tested. Other named columns are ignored.
            Copies are sought within this table. If the finding names a stratum that
            was no column, add the strata as a last column, called ``stratum``.

        Returns
        -------
        ndarray of bool of shape (n_rows,)
            For ``table[finding.mask(table)]``, or ``table.filter(...)`` in polars.
        """
        if not isinstance(self._rule, Slice):
            raise ValueError(
                f"A finding of kind {self.kind!r} is about all rows together, so it "
                f"has no mask: {self.description}. Those with a mask have `shares`."
            )
        if is_dask(table):
            raise TypeError(
                "mask takes rows in memory. For a Dask frame, use "
                "table.map_partitions(lambda part: part[finding.mask(part)])."
            )
        read = pick_columns(self._as_tested(read_table(table)), self._schema)
        single = np.isin(np.arange(self._schema.n_columns), self._single)
        return self._rule.rows(Cells(equalised(read, single)))

    def _as_tested(self, table: Table) -> Table:
        """Name a table that is like the test's input, and add the columns it lacks."""
        schema, tested = table.schema, self._schema.names
        if not (self._given_names and tested):
            return table
        is_like_given = not schema.names and schema.n_columns == len(self._given_names)
        its_names = tuple(schema.all_names)
        names = self._given_names if is_like_given else its_names
        absent = [name for name in tested if name not in names]
        needed = tested if self.kind in ("relation", "copies") else self.columns
        if lacking := [name for name in absent if name in needed]:
            raise ValueError(
                f"This finding needs the column {lacking[0]!r}, which the pipeline's "
                "steps gave on half of the rows. Pass a table that has it."
            )
        # The rule does not read the absent columns, so any cells will do for them.
        at = [names.index(name) if name in names else 0 for name in tested]
        picked = select_columns(table, at, tested)
        empty = frozenset(map(tested.index, absent))
        return Table(picked.values, replace(picked.schema, empty=empty))

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Returns
        -------
        dict
            The values, by the attributes' names.
        """
        return {
            "description": self.description,
            "kind": self.kind,
            "columns": list(self.columns),
            "shares": self.shares and list(self.shares),
            "pvalue": None if np.isnan(self.pvalue) else self.pvalue,
        }


def sentence(clauses: Iterable[Clause]) -> str:
    """Join clauses into a finding's description."""
    return "; ".join(": ".join(filter(None, clause)) for clause in clauses)


def reworded(finding: Finding, *clauses: Clause, **changes: Any) -> Finding:
    """Return a finding with other clauses, and with some `changes` of its fields."""
    return replace(finding, description=sentence(clauses), _clauses=clauses, **changes)


def with_figures(finding: Finding, figures: str, **changes: Any) -> Finding:
    """Return a finding with other figures for its last claim."""
    *others, (claim, _) = finding._clauses
    return reworded(finding, *others, (claim, figures), **changes)


def largest(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the findings to report, the one that moves the most rows first."""
    found = list(findings)
    exclusives = [is_exclusive(finding.shares) for finding in found]
    sizes = [weight_in_order(finding._rule, finding._size) for finding in found]
    return tuple(found[i] for i in kept(sizes, exclusives))


def printed(findings: Sequence[Finding]) -> list[Finding]:
    """Return the first findings, and later ones that occur in only one sample.

    Where room is short, those that are about the same rows as an earlier one give way.
    """
    if len(findings) > _MOST_PRINTED:
        firsts: dict[object, Finding] = {}
        for f in findings:
            # Equal shares tell equal rows, unless they are small or whole samples.
            is_telling = f.shares and MUCH <= max(f.shares) < 1
            firsts.setdefault(f.shares if is_telling else f, f)
        findings = list(firsts.values())
    faults = [f for f in findings[_MOST_PRINTED:] if is_exclusive(f.shares)]
    return [*findings[:_MOST_PRINTED], *faults[:MOST_EXCLUSIVE]]
