"""Choose what to say of one column: its main change, and any separate fault."""

from collections.abc import Sequence

import numpy as np

from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.slices.cuts import TailValues
from ..._features.tallies import FEWEST_ROWS
from .conversion import conversion_of
from .overlap import is_explained, share_left
from .rows import Candidate, Compared
from .sizes import MUCH, NEARLY, exclusive, size_of, total_variation

# The figures here only choose the wording, and come from benchmarks/findings.py.
# A plainer rule may stand for a tail or a trait if it has this share of the evidence.
# Perfect separation gives a shift just under half the evidence of the best tail.
_PLAIN_SHARE = 0.4
# A slice is broad if it holds this share of both samples.
_BROAD = 0.02
# A number is unlike the values around it if it has this many times the rows of each, or
# if their shares of the two samples differ by at most this factor.
_LONE_SPIKE, _ALIKE = 5, 2


def of_column(
    candidates: Sequence[Candidate], rows: Compared, least: float
) -> list[Candidate]:
    """Return the main change, and then the others. The strongest is given first."""
    candidates = _without_false_spread(candidates, rows)
    moves = [c for c in candidates if c.rule.is_shift or c.rule.is_span]
    if moves and conversion_of(moves[0].rule.subject, rows):
        whole = max(moves, key=lambda c: (c.rule.is_shift, size_of(c.rule, rows)))
        return [whole, *[c for c in candidates if _is_empty(c.rule)][:1]]
    chosen = [_main(candidates, rows, least)]
    main = chosen[0].rule
    for other in sorted(candidates, key=lambda c: not exclusive(c.rule, rows)):
        known = [c.rule for c in chosen]
        # Several words are of use only in a column that is judged by its traits.
        most = (
            other.rule if main.is_trait or _is_empty(main) else main
        ).most_per_column
        if (
            len(chosen) < most
            and other.rule not in known
            and _is_separate(other.rule, known, rows)
            and not is_explained(other, known, rows, least)
        ):
            chosen.append(other)
    return chosen


def _without_false_spread(
    candidates: Sequence[Candidate], rows: Compared
) -> Sequence[Candidate]:
    """Drop a spread that only shows a small sample lying far from the pooled centre."""
    shifts = {c.rule.kind: c for c in candidates if c.rule.is_shift}
    if len(shifts) < 2:
        return candidates
    scores = np.asarray(rows.values(shifts["location"].rule))
    whole, by_means = np.diff([rows.sides @ scores**2, (rows.sides @ scores) ** 2]).flat
    is_false = abs(by_means) > abs(whole - by_means)
    return [c for c in candidates if not (is_false and c is shifts["spread"])]


def _main(candidates: Sequence[Candidate], rows: Compared, least: float) -> Candidate:
    """Return the plainest of the changes that move nearly the most rows."""
    concrete = [c for c in candidates if not c.rule.is_vague]
    if not concrete:
        return candidates[0]
    head = next(
        (c for c in concrete[1:] if _is_plainer(c, concrete[0], rows)), concrete[0]
    )
    # Of a column's level and its spread, the one with more evidence is what changed.
    shifts = [c for c in concrete if c.rule.is_shift][:1]
    others = shifts + [c for c in candidates if not c.rule.is_shift]
    rivals = [head, *(c for c in others if _is_rival(c, head, rows, least))]
    sizes = {c.rule: size_of(c.rule, rows) for c in rivals}
    large = [c for c in rivals if sizes[c.rule] >= NEARLY * max(sizes.values())]
    large.sort(key=lambda c: (_intricacy(c.rule), -round(sizes[c.rule], 9)))
    faults = [c for c in large if exclusive(c.rule, rows)]
    if head in faults:
        return faults[0]
    if large[0].rule.is_point:
        # Where the usual value became rarer, it says more where the rows went.
        return next((c for c in faults if c is large[0] or c.rule.is_span), large[0])
    # Of bounds that move about as many rows, the strongest is the sharpest.
    is_alike = head in large and _intricacy(head.rule) == _intricacy(large[0].rule)
    plainer = (c for c in shifts if _is_plainer(c, large[0], rows))
    return next(plainer, head if is_alike else large[0])


def _is_rival(other: Candidate, head: Candidate, rows: Compared, least: float) -> bool:
    """Tell whether a candidate shows more than the strongest one, `head`, does."""
    rule, ratio = other.rule, other.evidence / head.evidence
    if rule.is_vague:
        if rule.subject in rows.cells.schema.levels:
            return ratio > 1
        # Single numbers are named only if they moved by more than any range did.
        if rule.covers_column:
            return NEARLY * total_variation(rule.subject, rows) > size_of(rule, rows)
        return ratio > 1 / _PLAIN_SHARE
    if rule.is_shift and ratio < _PLAIN_SHARE:
        return False  # it would be credited with whatever else moved the column
    return not is_explained(other, [head.rule], rows, least, 1 - NEARLY)


def _intricacy(rule: Rule) -> int:
    """Rank the sorts of rule, from the one that is easiest to act on."""
    sorts = rule.is_point, rule.is_shift, rule.is_span, not rule.is_vague, True
    return sorts.index(True)


def _is_plainer(other: Candidate, head: Candidate, rows: Compared) -> bool:
    """Tell whether `other` says more plainly what the strongest candidate shows."""
    rule, ratio = other.rule, other.evidence / head.evidence
    if head.rule.is_trait:
        return (
            not rule.is_trait
            and ratio >= _PLAIN_SHARE
            and share_left(head.rule, [rule], rows) < 1 - NEARLY
        ) or (
            _intricacy(rule) < _intricacy(head.rule) and ratio >= 1 - 1e-6  # a tie
        )
    if head.rule.is_span and rule.is_shift:
        # A shift fills a tail in both samples, and a fault in only one.
        low, high = np.sort(rows.shares(head.rule))
        return ratio >= _PLAIN_SHARE and (low >= min(_BROAD, high / 8) or high > 0.5)
    if not rule.is_point or ratio < NEARLY:
        return False
    if head.rule.is_span:
        return share_left(head.rule, [rule], rows) < 1 - NEARLY
    return head.rule.is_shift


def _is_empty(rule: Rule) -> bool:
    return rule.is_point and not rule.quoted(rule.subject)


def _is_separate(rule: Rule, known: Sequence[Rule], rows: Compared) -> bool:
    """Tell whether a rule may be another change than those that are `known`."""
    slices = [other for other in known if isinstance(other, Slice)]
    if any(rows.shares(other).max() > 1 - 1e-9 for other in slices if other.is_point):
        return False  # one sample has a single value, so it lacks all the others
    if _is_empty(rule) or all(map(_is_empty, known)):
        return not rule.is_vague
    if rule.is_shift:  # digits and traits say nothing of where the values lie
        return not any(r.is_point or r.is_span or r not in slices for r in known)
    main, is_text = known[0], rule.subject in rows.cells.schema.levels
    if rule.is_trait and (main.is_trait or not is_text):
        return True
    if not exclusive(rule, rows):
        return False
    # A column that moved as a whole also leaves some of its values to one sample.
    has_moved = main.is_vague or size_of(main, rows) >= MUCH
    if is_text:
        _, shares, codes = rows.distribution(rule.subject)
        is_unshared = (shares.min(axis=0) == 0) & (np.bincount(codes) >= FEWEST_ROWS)
        unshared = shares[:, is_unshared].sum()
        return not has_moved or size_of(rule, rows) >= NEARLY * unshared
    if rule.is_point:
        return _stands_apart(rule, rows)
    if rule.is_gradual:
        return not (has_moved or main.is_shift)
    return rule.is_span or not has_moved


def _stands_apart(rule: Rule, rows: Compared) -> bool:
    """Tell whether a number lies far beyond the others, or is unlike those near it."""
    j, tally = rule.subject, rows.tally(rule.subject)
    at = int(np.searchsorted(tally.values, rule.quoted(j)[0]))
    if len(tally.values) <= 2 or at == len(tally.values):
        return True
    low, high = TailValues({j: tally}, rows.cells.schema).isolated()
    if not low <= at < len(tally.values) - high:
        return True
    counts, shares = tally.counts, rows.distribution(j).shares[:, : len(tally.values)]
    side = int(shares[:, at].argmax())
    # The values around it are the nearest that hold twice its rows on each side.
    distances = np.abs(
        counts.cumsum() - counts / 2 - counts[:at].sum() - counts[at] / 2
    )
    is_near = distances - counts / 2 <= 2.5 * counts[at]
    is_near[at] = False
    near = shares[:, is_near].sum(axis=1)
    is_lone = counts[at] >= _LONE_SPIKE * counts[is_near].max()
    return bool(is_lone or near[side] <= _ALIKE * near[1 - side])
