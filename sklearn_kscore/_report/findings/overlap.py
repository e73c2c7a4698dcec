"""Tell whether a candidate only repeats what other findings say."""

from collections.abc import Sequence

import numpy as np

from ..._features.rules import Rule
from .rows import Candidate, Compared
from .sizes import exclusive

# A finding is kept if the stronger ones leave this share of its gap unexplained. It
# only chooses the wording, and comes from benchmarks/findings.py.
_LEAST_LEFT = 0.5
# Two measures are twins from this correlation on, the usual mark of collinearity.
_TWINS = 0.9


def is_explained(
    candidate: Candidate,
    known: Sequence[Rule],
    rows: Compared,
    least: float,
    least_left: float = _LEAST_LEFT,
) -> bool:
    """Tell whether the `known` rules leave too little of a gap, or of its strength.

    What occurs in only one sample is explained only by its like: a mere change of the
    mix would leave some such rows in the other.
    """
    if exclusive(candidate.rule, rows):
        known = [rule for rule in known if exclusive(rule, rows)]
    left = share_left(candidate.rule, known, rows)
    rest = candidate.log_prior + candidate.evidence * left**2
    return bool(left < least_left or (left < 1 and rest < least <= candidate.strength))


def is_twin(rule: Rule, other: Rule, rows: Compared) -> bool:
    """Tell whether `other` measures nearly the same in every row, and moved alike."""
    if share_left(rule, [other], rows) >= _LEAST_LEFT:
        return False
    both = np.array([rows.values(rule), rows.values(other)])
    (first, shared), (_, second) = np.cov(both, aweights=rows.sides.sum(axis=0), ddof=0)
    return bool(shared**2 >= _TWINS**2 * first * second)


def share_left(rule: Rule, known: Sequence[Rule], rows: Compared) -> float:
    """Return the part of a gap that remains among rows alike in the `known` rules."""
    others = [values for values in map(rows.values, known) if values is not None]
    if not others or (own := rows.values(rule)) is None:
        return 1.0
    both = np.column_stack([own, *others])
    means = rows.sides @ both
    centred = both - means[rows.in_second.astype(np.intp)]
    covariance = centred.T @ (centred * rows.sides.sum(axis=0)[:, None])
    gaps = means[1] - means[0]
    if abs(gaps[0]) < 1e-12:
        return 1.0
    # Slopes come from within the samples: what merely separates them explains nothing.
    ridge = np.diag(1e-3 * (covariance.diagonal() + gaps**2)[1:] + 1e-15)
    slopes = np.linalg.solve(covariance[1:, 1:] + ridge, covariance[1:, 0])
    return float(np.clip(1 - gaps[1:] @ slopes / gaps[0], 0, 1))
