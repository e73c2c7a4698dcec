"""Every set of one column's values, whether they are texts or repeated numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..._features.cells import Cells
from ..._features.slices.base import Slice
from ..._features.tallies import FEWEST_ROWS, Tallied
from ..._format import format_some
from ..._input.reading.tables import Schema
from ..._storage import stored
from ..._typing import Bools, Floats, Ints
from ..._witnesses.bins import count_keys, places_among
from ..variation import cross_fitted, effective_number, excess, upper_bound
from .base import (
    CROSS_FIT_VARIANCE,
    Found,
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
# With more values, the bound on all sets could keep equal tables from being close. It
# then counts only where a test at this level finds that the values differ.
_LEVEL = 0.01
# Each row is counted in a set that nine tenths of the rows chose.
_FOLDS = 10
# A description names this many values, or columns.
_NAMED = 3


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
        n_others, sort = len(self.keys) - len(words), "other" if words else "rare"
        words += [f"one of {n_others:,} {sort} values"] * (n_others > 1)
        words += [f"one {sort} value"] * (n_others == 1) + ["empty"] * self.has_empty
        listed = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
        return f"{schema.name(self.subject)} is {listed}"

    def quoted(self, j: int) -> list[float | str]:
        return list(self.examples) * (j in self.columns)


class SetSearch:
    """Finds the best set in each column, which is the values that one table favours."""

    def __init__(
        self, pilot: Tallied, is_whole: bool, margin: float, seed: int
    ) -> None:
        self._schema, self._margin, self._seed = pilot.cells.schema, margin, seed
        self._keys: dict[int, Floats] = {}
        self._quotable: dict[int, tuple[Any, Any]] = {}
        for j, tally in pilot.tallies.items():
            (keys, counts), is_text = (
                count_keys(pilot.cells, j),
                j in self._schema.levels,
            )
            # A value that a pilot has only once may repeat in the other rows.
            may_repeat = not is_whole and (is_text or counts.max(initial=1) > 1)
            self._keys[j] = keys if may_repeat else keys[counts > 1]
            common = np.argsort(-tally.counts, kind="stable")
            common = common[tally.counts[common] >= FEWEST_ROWS]
            own = pilot.cells.checksums(j) if is_text else tally.values
            self._quotable[j] = own[common], tally.values[common]

    def count(self, cells: Cells, labels: Ints) -> Ints:
        return np.hstack(
            [
                histogram(places_among(keys, cells, j), labels, len(keys) + 2)
                for j, keys in self._keys.items()
            ]
        )

    def find(self, sums: Ints, sizes: Floats, z: float) -> Found:
        ends = np.cumsum([len(keys) + 2 for keys in self._keys.values()])
        parts = zip(self._keys, np.split(sums, ends, axis=1), strict=False)
        counts = {j: own for j, own in parts if own.any(axis=0).sum() > 1}
        many = [j for j, own in counts.items() if effective_number(own) > _FEW_VALUES]
        rng, ceiling, unbounded = np.random.default_rng(self._seed), 0.0, []
        rules, shares, log_tries, variances = [], [], [], []
        for j, own in counts.items():
            leads = own[1] * sizes[0] - own[0] * sizes[1]
            # No rule can list the unknown values, so it takes the side without them.
            side = -1 if leads[-2] > 0 else 1
            is_in = side * leads > 0
            if j in many:
                share = cross_fitted(own, side, _FOLDS, rng) / sizes[:, 0]
                ceiling = max(ceiling, ceiling_of(share[:, None], sizes, z, _FOLDS))
            else:
                share = own[:, is_in].sum(axis=1) / sizes[:, 0]
            pooled = _rare_pooled(own) if j in many else own
            bound = upper_bound(pooled, z * largest_error(pooled / sizes, sizes))
            bound = max(bound, float(gaps_of(share))) + step_of(sizes)
            if j not in many or excess(pooled) > -ndtri(_LEVEL / len(many)):
                ceiling = max(ceiling, bound)
            elif (
                bound >= self._margin or (pooled[:, -1:] / sizes).max() >= self._margin
            ):
                unbounded.append(repr(self._schema.name(j)))
            if is_in.any():
                rules.append(self._rule(j, is_in))
                shares.append(share)
                n_choices = 0 if j in many else own.any(axis=0).sum() - 1
                log_tries.append(np.log(len(counts)) + n_choices * np.log(2))
                variances.append(CROSS_FIT_VARIANCE if j in many else 1)
        tries, variance = np.array(log_tries), np.array(variances)
        doubts = [_too_many_values(unbounded)] if unbounded else []
        return Found(rules, stacked(shares), sizes, ceiling, tries, variance, doubts)

    def _rule(self, j: int, is_in: Bools) -> ValueSet:
        keys, (own, values) = self._keys[j][is_in[:-2]], self._quotable[j]
        examples = values[np.isin(own, keys)][:_NAMED].tolist()
        return ValueSet((j,), keys, bool(is_in[-1]), tuple(examples))


def _rare_pooled(counts: Ints) -> Ints:
    """Join the values with too few rows to be judged into the bin of unknown ones."""
    is_rare = counts.sum(axis=0) < FEWEST_ROWS
    is_rare[-2] = True
    return np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)])


def _too_many_values(names: list[str]) -> str:
    return (
        f"There are too few rows per value to bound every set of values in "
        f"{format_some(names, _NAMED)}. Only the set that these rows suggest was "
        "counted, so many values could each be slightly off."
    )
