"""Draw labelings in orbits, so that one matrix product serves several of them.

The units are in random order, and are cut into k equal blocks after a few that stay
fixed. An orbit holds a labeling, and those in which each block h has the labels of
block h XOR g. These moves form a group, and the observed labeling gets its orbit like
any other, so the test stays exact. In the basis of Hadamard's matrix, the labelings of
an orbit differ only in the signs of whole blocks.
"""

from functools import cached_property
from itertools import combinations_with_replacement, pairwise

import numpy as np
from scipy.linalg import hadamard

from ..._typing import Floats, Ints
from ..matrices import column_dots


class Orbits:
    """Orbits of `size` labelings, which is a power of 2, on `n_units` units."""

    def __init__(self, n_units: int, size: int) -> None:
        self.size, self._n_fixed = size, n_units % size
        ends = self._n_fixed + n_units // size * np.arange(1, size + 1)
        self._blocks = [slice(*pair) for pair in pairwise([0, *ends.tolist()])]
        self._signs: Floats = hadamard(size, np.float32)

    @cached_property
    def _moves(self) -> Ints:
        units, at = np.arange(self._blocks[-1].stop), np.arange(self.size)
        moved = units[self._n_fixed :].reshape(self.size, -1)[at[:, None] ^ at]
        fixed = np.tile(units[: self._n_fixed], (self.size, 1))
        return np.hstack([fixed, moved.reshape(self.size, -1)]).T

    def complete(self, labels: Ints) -> Ints:
        """Follow each column of `labels` by the rest of its orbit."""
        return np.asarray(labels[self._moves].swapaxes(1, 2).reshape(len(labels), -1))

    def transformed(self, by_unit: Floats) -> Floats:
        """Return a matrix whose rows are units in Hadamard's basis."""
        n, k = self._n_fixed, self.size
        if not by_unit.flags.f_contiguous:
            by_unit = np.ascontiguousarray(by_unit)
        result = np.empty_like(by_unit)
        result[:n] = by_unit[:n]
        # Either way, the cells are read in the order in which they are stored.
        cells: Floats
        out: Floats
        if by_unit.flags.c_contiguous:
            cells, out = (x[n:].reshape(k, -1) for x in (by_unit, result))
        else:
            cells, out = (x[n:].T.reshape(x.shape[1], k, -1) for x in (by_unit, result))
        np.matmul(self._signs, cells, out=out)
        return result

    def coordinates(self, contrasts: Floats) -> Floats:
        """Return the first contrast of each orbit in that basis."""
        found = self.transformed(contrasts[:, :: self.size])
        found[self._n_fixed :] /= self.size
        return found

    def products(self, sums: Floats, coordinates: Floats) -> Floats:
        """Return ``sums.T @ contrasts``, given the contrasts' `coordinates`."""
        n_features, transformed = sums.shape[1], self.transformed(sums)
        parts = np.empty((self.size, n_features, coordinates.shape[1]), sums.dtype)
        for part, block in zip(parts, self._blocks, strict=True):
            np.matmul(transformed[block].T, coordinates[block], out=part)
        del transformed  # it is as large as the result
        mixed = parts.reshape(self.size, -1).T @ self._signs
        return np.asarray(mixed.reshape(n_features, -1))

    def forms(self, matrix: Floats, coordinates: Floats) -> Floats:
        """Return v' M v for each contrast, given a symmetric M."""
        pairs = list(combinations_with_replacement(range(self.size), 2))
        half, terms = self.transformed(matrix), []
        for i, g in enumerate(self._blocks):
            strip = self.transformed(half[g].T)  # it fits the processor's cache
            terms += [
                column_dots(strip[h] @ coordinates[g], coordinates[h])
                for h in self._blocks[i:]
            ]
        signs = [self._signs[i] * self._signs[j] * (2 - (i == j)) for i, j in pairs]
        return np.asarray(np.transpose(terms) @ np.array(signs, np.float64)).ravel()
