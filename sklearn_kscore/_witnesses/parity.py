"""The strongest interaction among the halves of up to four columns.

Such a change may show in no single split, so a greedy tree finds it only by luck. Here
each column is cut in half, and all products of the halves' signs are tested.
"""

from dataclasses import dataclass

import numpy as np

from .._core.memory import slices
from .._storage import stored
from .._typing import Floats
from .trees import Codes

# Products of four are tested among this many columns, and of three among more.
_FOURFOLD, _CELLS_AT_ONCE = 30, 2**21


@stored("Parity")
@dataclass(frozen=True, eq=False)
class Parity:
    """A `sign` times the product of some columns' signs, which are 1 above a cut.

    `cuts` has each column with the last bin of its lower half.
    """

    cuts: list[tuple[int, int]]
    sign: float

    @classmethod
    def fit(cls, codes: Codes, contrast: Floats) -> "Parity":
        """Choose the best product. If none is beyond chance, every score is 0."""
        n_columns, n_rows = codes.shape
        cuts = [np.abs(np.bincount(c).cumsum() - n_rows / 2).argmin() for c in codes]
        # With a row of ones, the products of two rows include the single columns.
        is_high = np.vstack([codes > np.c_[cuts], np.ones(n_rows, bool)])
        signs = is_high * np.float32(2) - 1
        left = np.array(np.triu_indices(len(signs), 1))
        right = left if n_columns <= _FOURFOLD else left[:, left[1] == n_columns]
        unit = (contrast / np.linalg.norm(contrast)).astype(np.float32)
        z = np.zeros((left.shape[1], right.shape[1]), np.float32)
        for rows in slices(n_rows, left.shape[1], _CELLS_AT_ONCE):
            one, other = (signs[i, rows] * signs[k, rows] for i, k in (left, right))
            z += one @ (other * unit[rows]).T
        clear = np.flatnonzero(np.abs(z) > np.sqrt(2 * np.log(z.size)))
        for at in clear[np.argsort(-np.abs(z.flat[clear]), kind="stable")]:
            i, k = divmod(at, right.shape[1])
            # The square of a sign is 1, so a column that occurs twice drops out.
            columns = sorted((set(left[:, i]) ^ set(right[:, k])) - {n_columns})
            if len(columns) > 1:
                chosen = [(int(j), int(cuts[j])) for j in columns]
                return cls(chosen, float(np.sign(z[i, k])))
        return cls([], 0.0)

    def scores(self, codes: Codes) -> Floats:
        """Return 1 for a row that favours the second sample, and else -1."""
        scores = np.full(codes.shape[1], self.sign)
        for j, cut in self.cuts:
            scores[codes[j] <= cut] *= -1
        return scores
