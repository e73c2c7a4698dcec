"""Every set of one column's values, whether they are texts or repeated numbers.

The gap of the best set is the total variation between the tables' counts of values,
which have shape (2, values). In the counts themselves it errs high, and in a set that
is learned on some rows and counted on others it errs low.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from .._core.columns import commonest
from .._design.subjects import could_be_codes
from .._features.cells import Cells
from .._features.slices.base import Slice
from .._features.tallies import FEWEST_ROWS, Tallied, Tally
from .._format import format_list
from .._input.reading.tables import Schema
from .._sources.layout import Layout
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .._witnesses.bins import count_keys, places_among
from .bounds import (
    CROSS_FIT_VARIANCE,
    BestFilters,
    ceiling_of,
    gaps_of,
    histogram,
    largest_error,
    stacked,
    step_of,
)

# Among this many equally common values, chance alone gives the best set a gap of
# 0.8 √16 = 3.2 standard errors, as it gives the best of the other filters.
_FEW_VALUES = 16
# Sets of a measurement's values, or of texts that hardly repeat, are no filters that
# anyone would use. Their bound counts only where a test at this level finds a gap.
_LEVEL = 0.01
# Up to so many whole numbers, such as ages, are measurements unless named like an ID.
_MOST_STEPS = 100
# Each row is counted in a set that nine tenths of the rows chose.
_FOLDS = 10
# A description names this many values, unless they would be an arbitrary few.
_NAMED, _MOST_EXEMPLIFIED = 3, 50


@stored("ValueSet")
@dataclass(frozen=True, eq=False)
class ValueSet(Slice):
    """The rows with one of some `keys`, and perhaps those with an empty cell.

    `examples` are the commonest of these values, as the table has them.
    """

    keys: Floats
    has_empty: bool
    examples: tuple[float | str, ...]

    kind, covers_column = "set", True

    def rows(self, cells: Cells) -> Bools:
        at, n_keys = places_among(self.keys, cells, self.subject), len(self.keys)
        return np.asarray((at < n_keys) | (self.has_empty & (at > n_keys)))

    def name(self, schema: Schema) -> str:
        words = [schema.show(self.subject, value) for value in self.examples]
        n_others, sort = len(self.keys) - len(words), "other " if words else ""
        if n_others:
            many = f"one of {n_others:,} {sort}values"
            words.append(many if n_others > 1 else f"one {sort or 'rare '}value")
        if self.has_empty:
            words.append("empty")
        return f"{schema.name(self.subject)} is {format_list(words, 'or')}"

    def quoted(self, j: int) -> list[float | str]:
        return list(self.examples) if j in self.columns else []


class SetSearch:
    """Finds the best set in each column, which is the values that one table favours."""

    def __init__(self, pilot: Tallied, layout: Layout, seed: int) -> None:
        is_whole, by_subject = layout.is_whole, Cells(layout.pilot, layout.subjects)
        self._schema, self._seed, self._codes = pilot.cells.schema, seed, set()
        self._has_subjects = layout.groups is not None
        self._keys: dict[int, Floats] = {}
        self._quotable: dict[int, tuple[Any, Any]] = {}
        for j, tally in pilot.tallies.items():
            keys, counts = count_keys(pilot.cells, j)
            is_text = j in self._schema.levels
            repeats = 2 * np.count_nonzero(counts == 1) < counts.sum()
            if repeats and (
                is_text or could_be_codes(pilot.cells.table, j, _MOST_STEPS)
            ):
                self._codes.add(j)
            # A value that a pilot has only once may repeat in the other rows.
            may_repeat = not is_whole and (is_text or counts.max(initial=1) > 1)
            self._keys[j] = keys if may_repeat else keys[counts > 1]
            seen = tally if layout.subjects is None else Tally.of(by_subject, j)
            common = commonest(seen.counts, least=FEWEST_ROWS)
            tallied_keys = pilot.cells.checksums(j) if is_text else tally.values
            self._quotable[j] = tallied_keys[common], tally.values[common]

    def count(self, cells: Cells, labels: Ints) -> Ints:
        counts = [
            histogram(places_among(keys, cells, j), labels, len(keys) + 2)
            for j, keys in self._keys.items()
        ]
        return np.hstack(counts)

    def find(self, sums: Ints, sizes: Floats, z: float) -> BestFilters:
        ends = np.cumsum([len(keys) + 2 for keys in self._keys.values()])
        parts = zip(self._keys, np.split(sums, ends, axis=1), strict=False)
        columns = {j: counts for j, counts in parts if counts.any(axis=0).sum() > 1}
        many = [j for j in columns if _effective_number(columns[j]) > _FEW_VALUES]
        if self._has_subjects:  # a subject's own value would pass for a difference
            personal = {*many} - self._codes
            columns = {j: c for j, c in columns.items() if j not in personal}
        rng, ceiling, crowded = np.random.default_rng(self._seed), 0.0, {}
        rules, shares, log_tries, variances = [], [], [], []
        for j, counts in columns.items():
            leads = counts[1] * sizes[0] - counts[0] * sizes[1]
            # No rule can list the unknown values, so it takes the side without them.
            side = -1 if leads[-2] > 0 else 1
            is_in = side * leads > 0
            if j in many and self._has_subjects:
                share, pooled, is_in = np.zeros(2), _rare_pooled(counts), is_in & False
            elif j in many:
                share = cross_fitted_counts(counts, side, rng) / sizes[:, 0]
                ceiling = max(ceiling, ceiling_of(share[:, None], sizes, z, _FOLDS))
                pooled, n_choices = _rare_pooled(counts), 0
            else:
                share = counts[:, is_in].sum(axis=1) / sizes[:, 0]
                pooled, n_choices = counts, counts.any(axis=0).sum() - 1
            bound = variation_bound(pooled, z * largest_error(pooled / sizes, sizes))
            bound = max(bound, float(gaps_of(share))) + step_of(sizes)
            if j in many and j in self._codes:
                # The rare values are taken to be as far off as the others could be.
                rare = float((pooled[:, -1:] / sizes).mean())
                crowded[j] = min(bound / max(1 - rare, 1e-9), bound + rare)
            elif j not in many or _excess(pooled) > -ndtri(_LEVEL / len(many)):
                ceiling = max(ceiling, bound)
            if is_in.any():
                rules.append(self._rule(j, is_in))
                shares.append(share)
                log_tries.append(np.log(len(columns)) + n_choices * np.log(2))
                variances.append(CROSS_FIT_VARIANCE if j in many else 1)
        corrections = np.array(log_tries), np.array(variances)
        return BestFilters(
            rules, stacked(shares), sizes, ceiling, *corrections, crowded
        )

    def _rule(self, j: int, is_in: Bools) -> ValueSet:
        keys, (quotable, values) = self._keys[j][is_in[:-2]], self._quotable[j]
        examples = values[np.isin(quotable, keys)][:_NAMED].tolist()
        examples = examples if len(keys) <= _MOST_EXEMPLIFIED else []
        return ValueSet((j,), keys, bool(is_in[-1]), tuple(examples))


def _effective_number(counts: Ints) -> float:
    """Return how many equally common values would add as much noise as these do."""
    return float(np.sqrt(counts.sum(axis=0) / counts.sum()).sum() ** 2)


def variation_bound(counts: Ints, reach: float) -> float:
    """Bound the total variation. `reach` is its standard error times a quantile.

    The mean of an observed absolute difference is convex in the true one. For a given
    total variation, the observed one is therefore least on average if every value is
    off by equally many standard errors. The bound is the total variation at which that
    average is the observed one plus `reach`, which shrinks as far as the absolute
    values vary less than the differences.
    """
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / sizes
    seen = np.abs(shares[1] - shares[0]).sum() / 2
    noise = np.sqrt((shares * (1 - shares) / sizes).sum(axis=0)).sum() / 2 + 1e-300

    def surplus(total: float) -> float:
        x = min(total / noise, 40)  # the normal density is 0 from here on
        folded = np.sqrt(2 / np.pi) * np.exp(-x * x / 2) + x * (2 * ndtr(x) - 1)
        spread = np.sqrt(1 + x * x - folded**2)
        return float(total + noise * (folded - x) - seen - reach * spread)

    return 0.0 if surplus(0) >= 0 else float(brentq(surplus, 0, seen + reach + 1))


def _excess(counts: Ints) -> float:
    """Return by how many standard deviations the counts differ more than by chance."""
    totals = counts.sum(axis=0)
    share = counts[0].sum() / totals.sum()
    # This is de Moivre's formula for the mean absolute deviation of a binomial count.
    above = np.floor(totals * share) + 1
    means = 2 * above * (1 - share) * binom.pmf(above, totals, share)
    variance = (totals * share * (1 - share) - means**2).sum()
    surplus = (np.abs(counts[0] - totals * share) - means).sum()
    return float(surplus / np.sqrt(max(variance, 1e-9)))


def cross_fitted_counts(counts: Ints, side: int, rng: np.random.Generator) -> Floats:
    """Count each fold's rows in the set that the other folds choose.

    That set is the values that the second table favours if `side` is 1, and else the
    first. A set that favours the wrong table has no gap, so its counts are evened out.
    """
    sizes = counts.sum(axis=1)
    folds = rng.multinomial(counts, np.full(_FOLDS, 1 / _FOLDS))
    others = counts[..., None] - folds
    is_in = side * (others[1] * float(sizes[0]) - others[0] * float(sizes[1])) > 0
    inside = (folds * is_in).sum(axis=(1, 2))
    if side * (inside[1] / sizes[1] - inside[0] / sizes[0]) < 0:
        return np.asarray(sizes * inside.sum() / sizes.sum())
    return np.asarray(inside * 1.0)


def _rare_pooled(counts: Ints) -> Ints:
    """Join the values with too few rows to be judged into the bin of unknown ones."""
    is_rare = counts.sum(axis=0) < FEWEST_ROWS
    is_rare[-2] = True
    return np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)])
