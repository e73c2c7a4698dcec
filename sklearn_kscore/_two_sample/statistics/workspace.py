"""Build statistics from features. One pass over the rows sums all that they ask for."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from ..._core.matrices import column_dots, dense
from ..._core.memory import LARGE_CELLS
from ..._core.permutation.sums import MANY_CLASSES, FeatureSums, Labelings
from ..._design.resampling import Resampler
from ..._features.context import Context
from ..._features.maps import FeatureMap, Pilot, Rows
from ..._features.slices.base import Slice
from ..._features.tallies import Tallied
from ..._input.reading.tables import Table
from ..._report.findings.ahead import Ahead
from ..._sources.balance import Balance
from ..._sources.chunks import Sums
from ..._sources.layout import Layout, OfRows, sum_by
from ..._typing import Floats, Matrix
from .base import Part, PortableWitness, Statistic

T = TypeVar("T")
# A matrix between so many units may be made dense, a budget of memory.
_MOST_CENTRED = 6000


class Totals:
    """Features summed by unit. `sums` is there once `Workspace.add_up` has run.

    With `pooled` they keep their proportions. `whitening` is a matrix that the sums
    are multiplied by, which costs less than multiplying every row.
    """

    sums: FeatureSums

    def __init__(
        self, *, pooled: bool = False, whitening: Floats | None = None
    ) -> None:
        self.pooled, self.whitening = pooled, whitening


class Workspace:
    """The rows of a test, as the builders of its statistics see them.

    Given their `balance`, its pass also measures `ahead` what the findings may need.
    """

    def __init__(
        self,
        layout: Layout,
        pilot: Pilot,
        resampler: Resampler,
        context: Context | None = None,
        balance: Balance | None = None,
    ) -> None:
        self.context, self._balance = context, balance
        self.ahead: Ahead | None = None
        self.layout, self.pilot, self.resampler = layout, pilot, resampler
        self._wanted: dict[FeatureMap, Totals] = {}
        self._built: dict[Hashable, Any] = {}

    def prepare(self, pilot: Tallied, slices: list[Slice]) -> None:
        """Get ready for the pass that will count some slices."""
        if self._balance:
            self.ahead = Ahead(self._balance, pilot, slices)

    def once(self, build: Callable[["Workspace"], T]) -> T:
        """Return something that several statistics share, building it once."""
        if build not in self._built:
            self._built[build] = build(self)
        return cast(T, self._built[build])

    def totals(
        self,
        kind: Callable[[], FeatureMap],
        *,
        pooled: bool = False,
        whitening: Floats | None = None,
    ) -> Totals | None:
        """Ask for a map's sums over all rows; None if the map does not apply."""
        features = self.pilot.fitted(kind)
        if features not in self._wanted and not self.pilot.width(features):
            return None
        return self._wanted.setdefault(
            features, Totals(pooled=pooled, whitening=whitening)
        )

    @property
    def width(self) -> int:
        """The number of summed features, once they are added up."""
        return sum(len(totals.sums) for totals in self._wanted.values())

    def pilot_totals(self, values: Floats) -> Totals:
        """Return the sums of features that only the pilot's rows have."""
        return self.totals_of(self.layout.sum_pilot({0: values})[0])

    def totals_of(self, by_unit: Matrix) -> Totals:
        """Standardise features that are already summed by unit."""
        totals = Totals()
        self._finish(totals, by_unit)
        return totals

    def add_up(self, also: OfRows | None = None) -> Sums:
        """Sum the maps that are still wanted, in one pass, and free their features.

        The same pass adds up the function `also`, whose result is returned.
        """
        layout = self.layout
        wanted = {f: t for f, t in self._wanted.items() if not hasattr(t, "sums")}
        maps = list(wanted)
        functions = [also] if also else []
        # What is too large to hold for the whole pilot is summed block by block.
        held = {
            i: self.pilot[f]
            for i, f in enumerate(maps)
            if layout.is_rowwise or (layout.is_whole and not self.pilot.is_large(f))
        }
        sums = layout.sum_pilot(held)
        if others := {i: f for i, f in enumerate(maps) if i not in held}:
            functions.append(layout.summing(partial(_features_of, others)))
        del held
        self.pilot.forget()
        if functions:
            sums |= layout.gather(partial(_all_of, functions))
        for i, totals in enumerate(wanted.values()):
            self._finish(totals, sums.pop(i))
        return sums

    def _finish(self, totals: Totals, sums: Matrix) -> None:
        layout = self.layout
        is_large = isinstance(sums, np.ndarray) and sums.size > LARGE_CELLS
        if is_large and layout.is_rowwise and not layout.scores_other_rows:
            sums -= sums.mean(axis=0, dtype=np.float64)  # in place; no witness minds
        if totals.whitening is not None:
            sums = self.layout.design.centre(sums.astype(np.float64)) @ totals.whitening
        totals.sums = self.resampler.standardise(
            sums, self.pilot.dtype, pooled=totals.pooled
        )


def _all_of(functions: Sequence[OfRows], *rows: Any) -> Sums:
    return {key: sums for f in functions for key, sums in f(*rows).items()}


def _features_of(maps: dict[int, FeatureMap], table: Table) -> Sums:
    """Put off each map until it is summed, so that its features stay in the cache."""
    rows = Rows(table)
    return {i: partial(_summed, rows, features) for i, features in maps.items()}


def _summed(rows: Rows, features: FeatureMap, by_unit: Matrix) -> Matrix:
    if isinstance(by_unit, np.ndarray) and hasattr(features, "summed"):
        return features.summed(rows, by_unit)
    return sum_by(by_unit, rows[features])


def plain_sum(squares: Floats) -> Floats:
    """Pool squared z-scores so that many small ones count."""
    return np.asarray(squares.sum(axis=0, dtype=np.float64))


@dataclass
class _Standardised(Statistic):
    """A statistic that varies by about 1 over the labelings."""

    tolerance: float

    def tie_tolerance(self, values: Floats) -> Floats:
        return np.asarray(self.tolerance * (1 + np.abs(values)))


@dataclass
class _Pooled(_Standardised):
    totals: Totals
    pool: Callable[[Floats], Floats]

    def __call__(self, batch: Labelings) -> Floats:
        return self.pool(batch.squares(self.totals.sums))

    def among(self, part: Part) -> Statistic:
        totals = Totals()
        totals.sums = part.standardise(self.totals.sums, pooled=self.totals.pooled)
        return replace(self, totals=totals)


@dataclass
class _Quadratic(_Standardised):
    matrix: Matrix
    scale: float
    dtype: type
    _centred: Floats | None = field(default=None, init=False)

    def __call__(self, batch: Labelings) -> Floats:
        n_units, design = len(batch.labels), batch.design
        is_even = design.counts.sum(axis=0).max() * MANY_CLASSES <= n_units * 2
        if batch.is_by_members and is_even and n_units <= _MOST_CENTRED:
            if self._centred is None:
                half = design.centre(dense(self.matrix))
                both = design.centre(np.ascontiguousarray(half.T))
                self._centred = (both + both.T) / self.dtype(2 * self.scale)
            return batch.within_classes(self._centred)
        if isinstance(self.matrix, np.ndarray):
            return batch.dense_quadratic(self.matrix, self.dtype) / self.scale
        return batch.quadratic(self._form, self.dtype) / self.scale

    def among(self, part: Part) -> Statistic | None:
        # A graph's diagonal is made for all rows, and few of its edges would be left.
        if not isinstance(self.matrix, np.ndarray):
            return None
        return replace(self, matrix=self.matrix[np.ix_(part.units, part.units)])

    def _form(self, contrasts: Floats) -> Floats:
        return column_dots(self.matrix @ contrasts, contrasts)


def pooled_squares(
    space: Workspace,
    totals: Totals | None,
    pool: Callable[[Floats], Floats] = plain_sum,
    witnesses: Sequence[PortableWitness] = (),
) -> Statistic | None:
    """Return the statistic that pools the squared z-scores of some features."""
    if totals is None:
        return None
    statistic = _Pooled(space.pilot.tie_tolerance, totals, pool)
    statistic.witnesses = witnesses
    return statistic


def quadratic_form(
    space: Workspace,
    matrix: Matrix,
    scale: float,
    witnesses: Sequence[PortableWitness] = (),
) -> Statistic:
    """Return the statistic v' M v / scale, for a matrix M between pilot rows."""
    dtype = space.pilot.dtype
    by_unit = space.layout.sum_pairs(matrix).astype(dtype, copy=False)
    statistic = _Quadratic(space.pilot.tie_tolerance, by_unit, scale, dtype)
    statistic.witnesses = witnesses
    return statistic
