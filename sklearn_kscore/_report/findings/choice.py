"""Keep the few candidates that explain the rest, so that one fault gives one line."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..._typing import Floats
from .narrowing import narrowed
from .rows import Candidate, Compared

# A reader takes in only a few findings. The shortlist's limits bound the time.
MOST_FINDINGS, _MOST_PER_COLUMN = 8, 2
_MOST_CANDIDATES, _MOST_ALIKE = 200, 12
# The figures below only choose the wording, and come from benchmarks/findings.py.
# A finding is kept if the stronger ones leave this share of its gap unexplained.
_LEAST_LEFT = 0.5
# A plainer rule wins if it has this share of the strength. Perfect separation gives a
# shift just under half the strength of the best tail.
_SMOOTH_SHARE, _SINGLE_SHARE = 0.4, 0.7
# A slice is broad if it holds this share of both samples.
_BROAD = 0.02


def shortlist(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the strongest, without many of one kind on the same columns."""
    seen: Counter[object] = Counter()
    kept = []
    for candidate in sorted(candidates, key=lambda c: -c.strength):
        rule = candidate.rule
        seen[key := (type(rule), rule.columns)] += 1
        if seen[key] <= (1 if rule.is_relation else _MOST_ALIKE):
            kept.append(candidate)
    return kept[:_MOST_CANDIDATES]


def choose(
    candidates: Sequence[Candidate],
    rows: Compared,
    least: float,
    *,
    narrow: bool = True,
    simplify: bool = True,
) -> list[Candidate]:
    """Keep those of a shortlist that still have the `least` strength needed."""
    pending = list(candidates)
    chosen: list[Candidate] = []
    known: list[Floats] = []
    while pending and len(chosen) < MOST_FINDINGS:
        if _repeats(pending[0], chosen):
            pending.pop(0)
            continue
        head = pending.pop(_plainest(pending, rows) if simplify else 0)
        if _repeats(head, chosen):
            continue
        values = rows.values(head.rule)
        if values is not None:
            left = _share_left(values, known, rows)
            rest = head.log_prior + (head.strength - head.log_prior) * left**2
            if left < 1 and (left < _LEAST_LEFT or rest < least):
                continue
            known.append(values)
        chosen.append(head._replace(rule=narrowed(head.rule, rows)) if narrow else head)
    return sorted(chosen, key=lambda c: -c.strength)


def _plainest(pending: Sequence[Candidate], rows: Compared) -> int:
    """Return the place of the plainest account of what the first candidate shows."""
    head = pending[0]
    for at, other in enumerate(pending):
        if not (at and len(other.columns) == 1 and other.columns <= head.columns):
            continue
        ratio = (other.strength - other.log_prior) / max(
            head.strength - head.log_prior, 1e-9
        )
        if len(head.columns) > 1:
            is_plainer = ratio >= _SINGLE_SHARE and not other.rule.is_vague
        elif head.rule.is_span:
            is_plainer = (
                other.rule.is_shift
                and ratio >= _SMOOTH_SHARE
                and _is_gradual(rows.shares(head.rule))
            )
        elif head.rule.is_shift:
            is_plainer = other.rule.is_point and ratio >= _SINGLE_SHARE
        else:
            is_plainer = head.rule.is_vague and ratio >= 0.1
        if is_plainer:
            return at
    return 0


def _is_gradual(shares: Floats) -> bool:
    """Tell a tail that a shift has filled from one that holds a set of odd rows."""
    return bool(shares.min() >= min(_BROAD, shares.max() / 8) or shares.max() > 0.5)


def _repeats(candidate: Candidate, chosen: Sequence[Candidate]) -> bool:
    """Tell whether enough has been said of a candidate's columns."""
    rule = candidate.rule
    if not rule.columns:  # one finding about whole rows is enough
        return any(type(other.rule) is type(rule) for other in chosen)
    same = [other.rule for other in chosen if other.columns & candidate.columns]
    if not same:
        return False
    if len(candidate.columns) > 1 or rule.is_vague or rule.is_relation:
        # Whatever changes a column also changes how it goes with the others.
        return not all(other.is_correlation for other in (rule, *same))
    alone = [other for other in same if len(set(other.columns)) == 1]
    return (
        len(same) >= _MOST_PER_COLUMN
        or any(other.covers_column for other in alone)
        or (
            rule.is_gradual and any(other.is_shift or other.is_vague for other in alone)
        )
    )


def _share_left(values: Floats, known: Sequence[Floats], rows: Compared) -> float:
    """Return the part of a gap that remains among rows alike in the `known` values."""
    if not known:
        return 1.0
    both = np.column_stack([values, *known])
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
