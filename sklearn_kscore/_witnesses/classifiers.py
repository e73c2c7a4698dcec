"""The classifiers of the sample, which any question can fit to any training set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from .. import _limits as limits
from .._core.memory import slices
from .._core.screening import strongest_columns
from .._features.maps import Rows
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats
from .bins import ColumnBins
from .discriminants import discriminants
from .parity import Parity
from .trees import BoostedTrees, Codes

# A classifier needs this many rows of each sample.
FEWEST_TO_LEARN = 50
# Budgets of time and memory in finding the columns that matter: the fewest rows that
# are shuffled, and the cells that are scored in all and at once.
_FEWEST_SHUFFLED, _SHUFFLED_CELLS, _CELLS_AT_ONCE = 4, 2**22, 2**20


class Model(Protocol):
    """What was learned from the codes of some rows."""

    def scores(self, codes: Codes) -> Floats:
        """Return a score for each row, which is positive if it favours sample 1."""


@stored("Classifier")
@dataclass(frozen=True, eq=False)
class Classifier:
    """A `model` with the `bins` that it reads. It scores the rows of any table."""

    bins: ColumnBins
    model: Model

    def __call__(self, rows: Rows) -> Floats:
        return self.model.scores(rows[self.bins])

    def importances(self, table: Table) -> Floats:
        """Return how far the scores move if each column of the table is shuffled."""
        n_read = len(self.bins.columns)
        n_rows = max(_SHUFFLED_CELLS // n_read**2, _FEWEST_SHUFFLED)
        codes = Rows(table.take(slice(n_rows)))[self.bins]
        scores, moves = self.model.scores(codes), np.zeros(table.schema.n_columns)
        for cut in slices(n_read, codes.size, _CELLS_AT_ONCE):
            at = np.arange(n_read)[cut]
            copies = np.repeat(codes[:, None], len(at), axis=1)
            copies[at, np.arange(len(at))] = np.roll(codes[at], 1, axis=1)
            moved = self.model.scores(copies.reshape(n_read, -1)).reshape(len(at), -1)
            moves[self.bins.columns[cut]] = ((moved - scores) ** 2).mean(axis=1)
        return moves


class ClassifierWitness:
    """One way to learn a classifier of the pilot. It fits each training set once."""

    # The panel's own witnesses are simpler, and win a tie.
    complexity = 20

    def __init__(self, pilot: Rows, learn: Callable[[Floats], Classifier]) -> None:
        self._pilot, self._learn = pilot, learn
        self._known: dict[bytes, Classifier] = {}

    def fit(self, contrast: Floats) -> Classifier:
        """Return the classifier of one training set."""
        if (key := contrast.tobytes()) not in self._known:
            self._known[key] = self._learn(contrast)
        return self._known[key]

    def __call__(self, contrasts: Floats) -> Floats:
        """Return the pilot's scores under each training set."""
        return np.column_stack([self.fit(c)(self._pilot) for c in contrasts.T])

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        """Return the same scores as a function of other rows."""
        return partial(score_table, [self.fit(c) for c in contrasts.T])


def score_table(classifiers: list[Classifier], table: Table) -> Floats:
    """Return one column of scores for each classifier. They share the codes."""
    rows = Rows(table)
    return np.column_stack([classifier(rows) for classifier in classifiers])


class Witnesses:
    """The witnesses of a pilot, whose rows are in random order.

    Trees and parity find a change in a few columns together. Of a wide table they read
    the columns that differ most in the training rows. The discriminants read all.
    """

    def __init__(self, pilot: Table) -> None:
        self._pilot = Rows(pilot)
        self._screened: dict[bytes, ColumnBins] = {}
        self._bins: dict[tuple[int, ...], ColumnBins] = {}

    def trees(self, seed: int, **settings: float) -> ClassifierWitness:
        """Return boosted trees. `settings` go to scikit-learn."""

        def learn(contrast: Floats) -> Classifier:
            bins, codes, weights = self._training_rows(contrast)
            trees = BoostedTrees.fit(
                codes, weights, bins.empty_codes, bins.is_ordered, seed, **settings
            )
            return Classifier(bins, trees)

        return ClassifierWitness(self._pilot, learn)

    def parity(self) -> ClassifierWitness:
        """Return the product of halves, which alone sees an interaction of four."""

        def learn(contrast: Floats) -> Classifier:
            bins, codes, weights = self._training_rows(contrast)
            return Classifier(bins, Parity.fit(codes, weights))

        return ClassifierWitness(self._pilot, learn)

    def discriminants(self) -> Iterator[ClassifierWitness]:
        """Yield one at a time, since each holds the features of all rows."""
        bins = self._bins_of(list(range(self._pilot.table.schema.n_columns)))
        for discriminant in discriminants(self._pilot[bins], bins):
            learn = discriminant.learner(self._pilot[bins])
            yield ClassifierWitness(self._pilot, partial(_with_bins, bins, learn))

    def _bins_of(self, columns: list[int]) -> ColumnBins:
        if (key := tuple(columns)) not in self._bins:
            self._bins[key] = ColumnBins(columns)
            self._bins[key].fit(self._pilot)
        return self._bins[key]

    def _training_rows(self, contrast: Floats) -> tuple[ColumnBins, Codes, Floats]:
        """Screen the columns. Return their bins, and the codes and weights in use."""
        if (key := contrast.tobytes()) not in self._screened:
            table, most = self._pilot.table, limits.TREE_COLUMNS
            columns = strongest_columns(
                table.values, table.schema.levels, contrast, most
            )
            self._screened[key] = self._bins_of(columns.tolist())
        bins, rows = self._screened[key], np.flatnonzero(contrast)
        return bins, self._pilot[bins][:, rows], contrast[rows]


def _with_bins(
    bins: ColumnBins, learn: Callable[[Floats], Model], contrast: Floats
) -> Classifier:
    return Classifier(bins, learn(contrast))
