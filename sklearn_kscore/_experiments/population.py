"""Draw two samples of any size from the population that a pilot stands for.

While the pilot has enough rows, the samples are disjoint parts of it. Beyond that its
rows repeat, and a test would find a change by the repeats that it breaks. So each row
is then blended with another one, in a way that keeps the columns' distributions and
their correlations.
"""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from .._core.columns import normal_scores
from .._core.conditional.regression import Regression
from .._core.conditional.terms import Dictionary
from .._core.equality import hash_rows
from .._core.matrices import is_sparse
from .._core.permutation.labelings import ranks_within
from .._design.subjects import find_subjects, likely_ids, number_subjects
from .._input.arguments.ids import ids_of_fit, positions_of, read_ids, without_columns
from .._input.arguments.labels import FEW_CLASSES
from .._input.audit.keys import CLOCK, find_keys
from .._input.notes import add_note
from .._input.reading.alignment import dense_columns, read_pooled
from .._input.reading.columns import as_narwhals, column_as_array, is_dask, take_rows
from .._input.reading.headers import read_columns
from .._input.reading.tables import Table
from .._report.settings import BY_ROW
from .._serial.order import find_order
from .._serial.views import View
from .._two_sample.options import Found
from .._typing import Floats, Ints, TableLike

# A pilot needs this many rows or subjects. With fewer, its variances alone would be
# uncertain by more than a third.
_FEWEST_UNITS = 20
# A series is drawn in blocks, of which the pilot has this many. Strata with fewer rows
# than the second number on average, such as pairs, are drawn whole. Both figures are
# conventions.
_BLOCKS, _SMALL_STRATA = 6, 10
# A number is blended unless one value has this share of its rows, a rule of thumb.
_MOST_TIED = 0.2
# The most decimals at which a column is seen to be rounded.
_MOST_DECIMALS = 6
# Rows that differ mostly in their categories take this share of them from another row.
_CROSSED = 0.2


class Population:
    """A pilot, its design, and the change that the second sample gets.

    Attributes
    ----------
    n_units : the pilot's size, in the `unit` that sizes are counted in.
    n_cells : the cells of one such unit.
    """

    def __init__(self, pilot: TableLike, change: Any, arguments: dict[str, Any]):
        if is_sparse(pilot) or is_dask(pilot):
            raise TypeError("pilot must be an array or a data frame in memory.")
        frame = as_narwhals(pilot)
        if frame is None or isinstance(frame, nw.Series):
            pilot = np.asarray(pilot).reshape(len(pilot), -1)
        self._pilot, table = pilot, read_pooled(pilot)
        self._values, self.n_columns = table.values * 1.0, table.schema.n_columns
        read = {role: ids_of_fit(pilot, arguments.get(role), role) for role in BY_ROW}
        named = [name for _, names in read.values() for name in names]
        self._named = positions_of(pilot, named)
        self._by_row = {
            r: column_as_array(ids) for r, (ids, _) in read.items() if ids is not None
        }
        self._arguments, self._ordered = arguments, bool(arguments.get("ordered"))
        is_open = not (self._ordered or {"groups", "strata"} & self._by_row.keys())
        if is_open and arguments.get("design") == "auto":
            self._find_design(table)
        self._read_units(len(table))
        numbers = [
            j
            for j in range(self.n_columns)
            if table.schema.kind(j) == "number" and j not in self._named
        ]
        self._steps = {j: _step_of(self._values[:, j]) for j in numbers}
        self._change = change if callable(change) else None
        self._shifts = (
            {} if callable(change) else self._read_shifts(change, table.schema)
        )
        smooth = [j for j in numbers if _is_smooth(self._values[:, j])]
        self._blend = _Blend(table, smooth, self._named)

    def _find_design(self, table: Table) -> None:
        """Find the subjects or the order that the test would find in real samples."""
        columns = likely_ids(table.schema)
        halves = np.array_split(np.arange(len(table)), 2)
        # A subject's rows tend to be on the same side of the columns' mean.
        means = normal_scores(self._values[:, columns]).mean(axis=1)
        sides = np.asarray(means > np.median(means), np.intp)
        j = find_subjects(table, sides, columns, columns, is_strict=False)
        if j is not None:
            self._by_row["groups"] = number_subjects(self._values[:, j])
            self._named += (j,)
            add_note(Found(groups=j).sentence(table.schema))
            return
        keys = find_keys(table, (np.arange(len(table)) >= len(halves[0])) * 1, columns)
        rest = dense_columns(table, [j for j in columns if j not in keys] or columns)
        if find_order([View([rest, rest], halves)], CLOCK in keys.values()):
            self._ordered = True
            add_note(Found(ordered=True).sentence(table.schema))

    def _read_units(self, n_rows: int) -> None:
        codes = {r: read_ids(ids, n_rows, r)[0] for r, ids in self._by_row.items()}
        self.unit = "subject" if "groups" in codes else "row"
        units: Ints = np.arange(n_rows)
        self._role = ""
        if "groups" in codes:
            units, self._role = codes["groups"], "groups"
        elif self._ordered:
            units = units * _BLOCKS // n_rows
        elif "strata" in codes and n_rows < _SMALL_STRATA * (codes["strata"].max() + 1):
            units, self._role = codes["strata"], "strata"
        self._rows, self._sizes = np.argsort(units, kind="stable"), np.bincount(units)
        self.n_units = len(self._sizes) if self.unit == "subject" else n_rows
        self.n_cells = self.n_columns * n_rows // max(self.n_units, 1)
        if self.n_units < _FEWEST_UNITS:
            raise ValueError(
                f"The pilot has {self.n_units} {self.unit}s, and at least "
                f"{_FEWEST_UNITS} are needed to know how much they vary."
            )

    def _read_shifts(self, change: Any, schema: Any) -> dict[int, float]:
        if not (isinstance(change, Mapping) and change):
            raise TypeError(
                "change must be a dictionary of shifts by column, or a function that "
                f"returns a changed table; got {change!r:.80}."
            )
        names, shifts = list(map(schema.name, range(self.n_columns))), {}
        for key, shift in change.items():
            (j,) = read_columns("change", [key], names, len(names))
            if not (isinstance(shift, Real) and np.isfinite(float(shift))):
                raise ValueError(
                    f"The shift of {key!r} must be a number; got {shift!r}."
                )
            cells = self._values[:, j]
            if j not in self._steps or len(np.unique(cells[~np.isnan(cells)])) < 3:
                raise ValueError(
                    f"{key!r} is no measurement with three or more values, so it "
                    "cannot be shifted. Pass a function that changes the table."
                )
            shifts[j] = float(shift)
        return shifts

    @property
    def is_unchanged(self) -> bool:
        """Whether the change leaves the pilot as it is."""
        if self._change is None:
            return not any(self._shifts.values())
        whole = take_rows(self._pilot, np.arange(len(self._values)))
        changed, before = read_pooled(self._changed(whole)), read_pooled(self._pilot)
        is_equal = np.array_equal(changed.values, before.values, equal_nan=True)
        return is_equal and changed.schema == before.schema

    def _changed(self, table: TableLike) -> TableLike:
        changed = table if self._change is None else self._change(table)
        if changed is None:
            raise TypeError("change must return the changed table; it returned None.")
        return changed

    def draw(
        self, size: int, rng: np.random.Generator
    ) -> tuple[list[TableLike], dict[str, Any]]:
        """Return two samples of this size, and all the arguments of their test."""
        n_units = len(self._sizes)
        count = (
            size if self.unit == "subject" else -(-size * n_units // len(self._rows))
        )
        repeats = 2 * count > n_units
        units = rng.choice(n_units, 2 * count, replace=repeats)
        owners = np.arange(2 * count).repeat(sizes := self._sizes[units])
        places = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
        starts = self._sizes.cumsum() - self._sizes
        rows = self._rows[starts[units][owners] + places]
        sources, cells = dict[int, Ints](), dict[int, Floats]()
        if repeats:
            others = rng.integers(n_units, size=2 * count)[owners]
            partners = self._rows[starts[others] + places % self._sizes[others]]
            sources, cells = self._blend(rows, partners, rng)
        in_second = owners >= count
        if self._role == "strata":
            in_second = (ranks_within(owners, rng) + owners) % 2 == 1
        for j, shift in self._shifts.items():
            before = cells.get(j, self._values[sources.get(j, rows), j])
            cells[j] = before + shift * in_second
        for j, step in ((j, self._steps[j]) for j in cells if self._steps[j]):
            # Rounded at random, the values are recorded as before and keep their mean.
            steps = np.floor(cells[j] / step + rng.uniform(1e-6, 1 - 1e-6, len(rows)))
            cells[j] = np.round(steps * step, _MOST_DECIMALS)
        table = _rebuilt(self._pilot, rows, sources, cells)
        most = None if self._role else size
        sides = [np.flatnonzero(in_second == side)[:most] for side in (False, True)]
        a, b = take_rows(table, sides[0]), self._changed(take_rows(table, sides[1]))
        by_row = {role: ids[rows] for role, ids in self._by_row.items()}
        by_row |= {self._role: owners} if self._role else {}
        if by_row and len(b) != len(sides[1]):
            raise ValueError(
                f"With {min(by_row)}, change must keep the number of rows."
            )
        a, b = (without_columns(t, self._named) if self._named else t for t in (a, b))
        design = {role: ids[np.concatenate(sides)] for role, ids in by_row.items()}
        settings = {"ordered": self._ordered, "random_state": rng}
        return [a, b], self._arguments | design | settings


class _Blend:
    """Makes new rows from pairs of the pilot's rows."""

    def __init__(self, table: Table, smooth: list[int], named: tuple[int, ...]) -> None:
        n_rows, values = len(table), table.values * 1.0
        rest = [j for j in range(values.shape[1]) if j not in {*smooth, *named}]
        self._smooth, self._is_empty = smooth, np.isnan(values[:, smooth])
        self._quantiles = [_quantile_function(values[:, j]) for j in smooth]
        scores = normal_scores(values[:, smooth])
        # What the other columns tell of a number stays with their row.
        levels = [at for at, j in enumerate(rest) if j in table.schema.levels]
        terms = Dictionary(values[:, rest], levels, 4).first.swapaxes(0, 1)
        fit = Regression.of(scores.T, np.ones(len(smooth)), None, None)
        self._left = fit.plus(terms.reshape(-1, n_rows)[: n_rows // 10]).residuals.T
        self._fitted = scores - self._left
        # This follows Scott's rule for a kernel's width, and errs on the smooth side.
        width = n_rows ** (-1 / (len(smooth) + 4))
        self._share = min(2 * width**2 / (1 + width**2), 0.5)
        # Few rows span few directions, and a change outside them would be too easy.
        self._fresh = (len(smooth) / (len(smooth) + n_rows)) ** 2
        is_varied = rest and len(np.unique(hash_rows(values[:, rest]))) > n_rows / 2
        self._crossed = rest if is_varied else []

    def __call__(
        self, rows: Ints, partners: Ints, rng: np.random.Generator
    ) -> tuple[dict[int, Ints], dict[int, Floats]]:
        """Return the rows from which some columns take their cells, and new numbers."""
        noise = rng.normal(size=(len(rows), len(self._smooth))) * self._left.std(axis=0)
        shares = np.sqrt(
            [1 - self._share, self._share, self._fresh / (1 - self._fresh)]
        )
        left = shares[0] * self._left[rows] + shares[1] * self._left[partners]
        left += shares[2] * noise
        scores = self._fitted[rows] + left * np.sqrt(1 - self._fresh)
        scores[self._is_empty[rows]] = np.nan
        cells = {
            j: f(z)
            for j, f, z in zip(self._smooth, self._quantiles, scores.T, strict=True)
        }
        sources = {
            j: np.where(rng.random(len(rows)) < _CROSSED, partners, rows)
            for j in self._crossed
        }
        return sources, cells


def _is_smooth(cells: Floats) -> bool:
    counts = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
    has_many = len(counts) >= min(FEW_CLASSES, len(cells) / 2)
    return has_many and counts.max() < _MOST_TIED * counts.sum()


def _step_of(cells: Floats) -> float:
    """Return the step that a column's values are multiples of, or else 0."""
    filled = cells[~np.isnan(cells)]
    for decimals in range(_MOST_DECIMALS + 1):
        scaled = filled * 10.0**decimals
        if np.abs(scaled).max(initial=0) < 1e12 and np.allclose(
            scaled, scaled.round(), 0, 1e-4
        ):
            return float(np.gcd.reduce(scaled.round().astype(np.int64)) / 10**decimals)
    return 0.0


def _quantile_function(cells: Floats) -> Callable[[Floats], Floats]:
    """Return a smooth map from normal scores to values. Bumps would betray a shift."""
    filled = cells[~np.isnan(cells)]
    reach = -ndtri(2 / (len(filled) + 4))
    knots = np.linspace(-reach, reach, 2 + round(len(filled) ** 0.25))
    values = np.quantile(filled, ndtr(knots))
    curve = PchipInterpolator(knots, values)
    low, high = np.diff(values)[[0, -1]] / (knots[1] - knots[0])
    least = 0 if filled.min() >= 0 else -np.inf

    def value_of(z: Floats) -> Floats:
        beyond = z - z.clip(-reach, reach)
        found = curve(z - beyond) + beyond * np.where(beyond < 0, low, high)
        return np.asarray(np.maximum(found, least))

    # A few quantiles tell the spread less precisely than all the rows do.
    smooth = value_of(normal_scores(filled))
    spreads = [np.abs(values - values.mean()).mean() for values in (filled, smooth)]
    return lambda z: value_of(z * spreads[0] / max(spreads[1], 1e-300))


def _rebuilt(
    pilot: TableLike, rows: Ints, sources: dict[int, Ints], cells: dict[int, Floats]
) -> TableLike:
    """Return some rows in the user's own format, with other cells in some columns."""
    if (frame := as_narwhals(pilot)) is None:
        dtype = float if cells and pilot.dtype != object else pilot.dtype
        table = pilot[rows].astype(dtype)
        for j, at in sources.items():
            table[:, j] = pilot[at, j]
        for j, numbers in cells.items():
            table[:, j] = numbers
        return table
    backend = nw.get_native_namespace(frame)
    columns = [
        nw.new_series(frame.columns[j], cells[j], backend=backend).to_frame()
        if j in cells
        else nw.maybe_reset_index(frame[sources.get(j, rows), [j]])
        for j in range(frame.shape[1])
    ]
    return nw.concat(columns, how="horizontal").to_native()
