"""The distinct training rows, and random draws from them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._core.equality import hash_rows
from .._input.reading.tables import Table
from .._typing import Floats, Ints


@dataclass(frozen=True)
class Target:
    """Each row's class, as a code below `n_classes`, or its number if that is None."""

    values: Floats | Ints
    n_classes: int | None

    def take(self, rows: Ints) -> "Target":
        """Return the target of some rows."""
        return Target(self.values[rows], self.n_classes)


@dataclass(frozen=True)
class DistinctRows:
    """Rows with equal cells, merged into one that has their weight and mean target.

    Without merging, repeated rows would suggest that the target has no noise. The rows
    come in the order of their hashes, so the order of the input does not matter.

    Attributes
    ----------
    positions : where each distinct row first occurs in the table.
    weights : the sum of the weights of its copies.
    outputs : the mean of their class indicators, or of their target, centred and
        scaled to a total variance of 1. Two classes need only one indicator.
    draw_weights : each row's weight in a random draw that balances the classes.
    spreads : each output's standard deviation among the rows as they were given.
    """

    positions: Ints
    weights: Floats
    outputs: Floats
    draw_weights: Floats
    spreads: Floats

    @classmethod
    def of(cls, table: Table, target: Target, weights: Floats | None) -> "DistinctRows":
        """Merge the rows that have any weight."""
        weights = np.ones(len(table)) if weights is None else weights
        kept = np.flatnonzero(weights)
        weights, values = weights[kept], target.values[kept]
        _, first, merged = np.unique(
            hash_rows(table.values)[kept], return_index=True, return_inverse=True
        )
        totals = np.bincount(merged, weights).astype(np.float64)
        shares = weights / weights.sum()
        if target.n_classes is None:
            # Dividing first keeps the squares of any finite target within range.
            values = values / max(np.abs(values).max(), np.finfo(float).tiny)
            values -= shares @ values
            outputs = (np.bincount(merged, weights * values) / totals)[:, None]
            variances = np.array([shares @ values**2])
            draw_weights = np.ones(len(totals))
        else:
            shape = len(totals), target.n_classes
            outputs = sparse.coo_array((weights, (merged, values)), shape).toarray()
            outputs /= totals[:, None]
            draw_weights = outputs @ (1 / outputs.sum(axis=0))
            priors = np.bincount(values, shares)
            compared = slice(1 if target.n_classes == 2 else 0, None)
            outputs = (outputs - priors)[:, compared]
            variances = (priors * (1 - priors))[compared]
        unit = np.sqrt(variances.sum()) or 1.0
        spreads = np.sqrt(np.where(variances > 0, variances, 1)) / unit
        return cls(kept[first], totals, outputs / unit, draw_weights, spreads)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def presence(self) -> Floats:
        """The fraction of a whole row that each row counts as, from 0 to 1.

        Weights of 1 or more are whole rows. If all are small, as when they add up to
        1, the weight of a typical heavy row stands for a whole one.
        """
        shares = self.weights / self.weights.sum()
        return np.minimum(self.weights / min(1.0, shares @ self.weights), 1)

    @property
    def precisions(self) -> Floats:
        """The weights, scaled so that the geometric mean of the rows present is 1."""
        logs = np.log(self.weights)
        return np.asarray(np.exp(logs - np.average(logs, weights=self.presence)))

    @property
    def inclusion(self) -> Floats:
        """Inclusion probabilities, which follow the weights and are 1 for heavy rows.

        The top 2% of the weights are capped, or one often repeated row would crowd out
        the rest.
        """
        capped = np.minimum(self.weights, np.quantile(self.weights, 0.98))
        capped /= capped.max()
        return np.asarray(capped * (capped.sum() / (capped @ capped)) + 1e-9)

    def take(self, rows: Ints) -> "DistinctRows":
        """Return some of the rows."""
        return DistinctRows(
            self.positions[rows],
            self.weights[rows],
            self.outputs[rows],
            self.draw_weights[rows],
            self.spreads,
        )

    def sample(self, size: int, rng: np.random.Generator) -> Ints:
        """Draw up to `size` rows, each of which takes part with its `presence`."""
        present = np.flatnonzero(rng.random(len(self)) < self.presence + 1e-9)
        return present[draw(self.draw_weights[present], size, rng)]


def draw(draw_weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Draw `size` positions without replacement, or all, and return them in order."""
    if size >= len(draw_weights):
        return np.arange(len(draw_weights))
    keys = rng.exponential(size=len(draw_weights)) / draw_weights
    return np.sort(np.argpartition(keys, size)[:size])
