"""Keep the few candidates worth stating, by forward selection.

The strongest candidate that the findings so far leave unexplained points at the next
change. Of the candidates that show the same, the strongest after a discount for its
kind states that change. This repeats until nothing is left.

Only candidates that are significant come here, and each keeps its own strength. No
choice among them can therefore make a p-value invalid. The figures here only choose
the wording, and come from benchmarks/findings.py.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._features.slices.tails import TailValues
from ..._features.tallies import FEWEST_ROWS
from .finding import MUCH, NEARLY, USUAL_FINDINGS, kept, weight_in_order
from .rows import Candidate, ComparedRows
from .within import narrowed

# The part of its strength that counts for each kind: the plainer, the more. A single
# value counts in full. A shift is well ahead of a tail, since samples that lie wholly
# apart give it under half the evidence of the best tail.
_PLAINNESS = {"location": 0.9, "spread": 0.6, "rare": 0.2, "shape": 0.1, "levels": 0.1}
_PLAINNESS |= dict.fromkeys(["tail", "range", "round"], 0.35)
_OTHER_KINDS = 0.25
# These kinds all say where a column's values lie, so one of them is enough.
_PLACING = {"location", "spread", "shape", "levels"}
_PLACING |= {"value", "tail", "range", "set", "rare", "unseen"}
# Two measures are twins from this correlation on, the usual mark of collinearity.
_TWINS = 0.9
# A candidate is explained if the findings leave less than this share of its gap.
_LEAST_LEFT = 0.5
# The total variation between equal distributions seldom has this many standard errors.
_CHANCE_VARIATION = 1.5
# A number is unlike the values around it if it has this many times the rows of each, or
# if their shares of the two samples differ by at most this factor.
_LONE_SPIKE, _ALIKE = 5, 2
# These bound the time. Of each kind of rule in a column, the shortlist has the
# strongest and the oddest. It has those of the strongest columns, the oddest of all
# others, and the strongest that are not about one column alone.
_MOST_ALIKE, _MOST_ODD = 12, 3
_MOST_COLUMNS, _MOST_OTHERS, _MOST_JOINT = 30, 40, 100


def shortlist(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return those that could be large or could be faults, the strongest first."""
    groups: defaultdict[object, list[Candidate]] = defaultdict(list)
    for candidate in _by_strength(candidates):
        groups[type(candidate.rule), candidate.rule.columns].append(candidate)
    some: list[Candidate] = []
    for alike in groups.values():
        if alike[0].rule.is_relation:
            some.append(alike[0])
            continue
        rest = sorted(alike[_MOST_ALIKE:], key=lambda c: -c.log_prior)
        some += alike[:_MOST_ALIKE] + rest[:_MOST_ODD]
        some += _by_lean(rest[_MOST_ODD:])[:_MOST_ODD]
    some = _by_strength(some)
    alone = [c for c in some if c.rule.is_alone]
    columns = list(dict.fromkeys(c.rule.subject for c in alone))[:_MOST_COLUMNS]
    return _by_strength(
        [c for c in alone if c.rule.subject in columns]
        + _by_lean(c for c in alone if c.rule.subject not in columns)[:_MOST_OTHERS]
        + [c for c in some if not c.rule.is_alone][:_MOST_JOINT]
    )


def _by_strength(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: -c.strength)


def _by_lean(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Sort by the evidence per row, which is highest if one sample has all the rows."""
    return sorted(candidates, key=lambda c: -c.evidence / max(c.share, 1e-12))


def choose(
    candidates: Sequence[Candidate],
    rows: ComparedRows,
    least: float,
    *,
    narrow: bool = True,
    simplify: bool = True,
    most: int = USUAL_FINDINGS,
    moved: Collection[int] = (),
) -> list[Candidate]:
    """Choose from a shortlist, and return the strongest first.

    What others partly explain must still have the `least` strength. Without `simplify`,
    the strongest candidate is kept as it is. `most` is the usual number of findings.
    `moved` has columns that are known to differ, beyond those of the candidates.
    """
    fixed = [] if simplify else list(candidates[:1])
    selection = _Selection(rows, least, fixed)
    for head in sorted(candidates, key=lambda c: -_priority(c, rows)):
        selection.consider(head, candidates)
    chosen = selection.chosen
    sizes = [weight_in_order(c.rule, rows.size(c.rule)) for c in chosen]
    exclusives = [rows.is_exclusive(c.rule) for c in chosen]
    chosen = [chosen[i] for i in kept(sizes, exclusives, most)]
    if narrow:
        moved = {*moved, *(c.rule.subject for c in candidates if c.rule.is_alone)}
        chosen = [c._replace(rule=narrowed(c.rule, rows, moved)) for c in chosen]
    return fixed + _by_strength(c for c in chosen if c not in fixed)


def _is_pinpoint(rule: Rule) -> bool:
    """Tell whether a rule names one value, or a cluster that lies by itself."""
    return rule.is_point or (rule.is_span and not rule.is_gradual)


def _merit(candidate: Candidate, rows: ComparedRows) -> float:
    """Return a candidate's strength after the discount. A conversion beats all else."""
    rule = candidate.rule
    if rule.kind == "location" and rows.conversion(rule.subject):
        return np.inf
    plainness = 1 if _is_pinpoint(rule) else _PLAINNESS.get(rule.kind, _OTHER_KINDS)
    return plainness * candidate.strength


def _priority(candidate: Candidate, rows: ComparedRows) -> float:
    """Put one condition before two, and any exact account of numbers before a vague."""
    rule = candidate.rule
    if rule.is_vague and rule.subject not in rows.cells.schema.levels:
        return _merit(candidate, rows)
    return weight_in_order(rule, candidate.strength)


class _Selection:
    """The candidates `chosen` so far, and the first one passed over in any columns."""

    def __init__(
        self, rows: ComparedRows, least: float, fixed: Sequence[Candidate]
    ) -> None:
        self._rows, self._least, self.chosen = rows, least, list(fixed)
        self._passed_over: dict[tuple[int, ...], list[Rule]] = {}

    def consider(self, head: Candidate, candidates: Sequence[Candidate]) -> None:
        """State the change that `head` points at, unless it has been stated."""
        if not self._is_new(head):
            if all(c.rule.columns != head.rule.columns for c in self.chosen):
                self._passed_over.setdefault(head.rule.columns, [head.rule])
            return
        inside = [c for c in candidates if c.columns and c.columns <= head.columns]
        ranked = sorted([head, *inside], key=lambda c: -_merit(c, self._rows))
        rivals = (c for c in ranked if c is head or self._shows(c.rule, head.rule))
        self.chosen.append(next(filter(self._is_new, rivals)))

    def _shows(self, rival: Rule, rule: Rule) -> bool:
        """Tell whether a rival accounts for most of a rule's change."""
        rows = self._rows
        # Too little of a large or a vague change is linear for a regression to see it.
        is_broad = rule.is_vague or _differs_much(rule, rows)
        if is_broad and rows.size(rival) >= NEARLY * rows.size(rule):
            return True
        return _share_left(rule, [rival], rows) < 1 - NEARLY

    def _is_new(self, candidate: Candidate) -> bool:
        """Tell whether the findings leave enough of a gap, and of its strength."""
        rule, rows, known = candidate.rule, self._rows, [c.rule for c in self.chosen]
        related = [k for k in known if _overlap(rule, k)]
        largest = max(map(rows.size, known), default=0)
        if rule in known or not _may_follow(rule, related, rows):
            return False
        if _differs_much(rule, rows):  # it is worth stating, whatever moved with it
            known = [k for k in related if k.is_alone]
        elif not _may_follow(rule, self._passed_over.get(rule.columns, []), rows):
            return False
        elif rule.is_alone and rows.size(rule) >= largest / 2:
            # One of the larger changes gives way only to its twin, or to repeated rows.
            twins = [k for k in known if rows.correlation(rule, k) >= _TWINS]
            known = [k for k in known if k in related + twins or not k.columns]
        elif rule.parts[1:] and _share_left(rule, rule.parts, rows) < 1 - NEARLY:
            return False  # two conditions must say more than that each of them changed
        left = _share_left(rule, known[:USUAL_FINDINGS], rows)
        strength = candidate.log_prior + candidate.evidence * left**2
        is_too_weak = left < 1 and strength < self._least <= candidate.strength
        return left >= _LEAST_LEFT and not is_too_weak


def _overlap(one: Rule, other: Rule) -> bool:
    """Tell whether two rules have a column in common, or are both about whole rows."""
    return one.columns == other.columns or bool({*one.columns} & {*other.columns})


def _share_left(rule: Rule, known: Sequence[Rule], rows: ComparedRows) -> float:
    """Return the part of a rule's gap that the `known` rules leave.

    What occurs in only one sample is explained only by its like: a mere change of the
    mix would leave some such rows in the other.
    """
    like = list(filter(rows.is_exclusive, known)) if rows.is_exclusive(rule) else known
    left = rows.share_left(rule, like)
    if not isinstance(rule, Slice):
        return left
    # A slice may also count again the rows that others in its column have named.
    others = like if _is_pinpoint(rule) else known
    named = [k for k in others if isinstance(k, Slice) and k.columns == rule.columns]
    return min(left, rows.share_outside(rule, named)) if named else left


def _may_follow(rule: Rule, earlier: Sequence[Rule], rows: ComparedRows) -> bool:
    """Tell whether a rule can be another change than `earlier` ones in its columns.

    A regression cannot tell, because it sees only what is linear in their values.
    """
    if not rule.is_alone:  # whatever changes a column changes how it goes with others
        return not earlier or all(r.is_correlation for r in (rule, *earlier))
    same = [r for r in earlier if r.is_alone]
    if not same or rule.kind == "empty":
        return all(r.kind != "empty" for r in same)
    if len(same) >= rule.most_per_column or _says_all(same[0], rows):
        return False
    placed = [r for r in same if r.kind in _PLACING or rule.is_vague]
    if rule.kind not in _PLACING or not placed:
        return True
    size = rows.size(rule) - _CHANCE_VARIATION * rows.noise * (rule.kind == "levels")
    if size > 2 * rows.size(placed[0]):  # then that was not the main change
        return True
    if not rows.is_exclusive(rule):
        # It may have taken the rows of a value that is gone.
        is_pair = rule.is_point and placed[0].is_point and rows.is_exclusive(placed[0])
        return is_pair and rows.size(rule) >= NEARLY * rows.size(placed[0])
    # A column that moved as a whole also leaves some of its values to one sample.
    has_moved = not isinstance(placed[0], Slice) or _differs_much(placed[0], rows)
    return not has_moved or _stands_apart(rule, rows)


def _says_all(rule: Rule, rows: ComparedRows) -> bool:
    """Tell whether a column was converted, or has a single value in one sample."""
    if rule.is_point:
        return bool(rows.means(rule).max() > 1 - 1e-9)
    return rule.kind in _PLACING and rows.conversion(rule.subject) is not None


def _differs_much(rule: Rule, rows: ComparedRows) -> bool:
    # A share's standard deviation is at most a half, so this takes off two errors.
    return rule.is_alone and rows.size(rule) - rows.noise >= MUCH


def _stands_apart(rule: Rule, rows: ComparedRows) -> bool:
    """Tell whether values lie far beyond the others, or are unlike those near them."""
    if not rule.is_point:
        return _is_pinpoint(rule)
    if rule.subject in rows.cells.schema.levels:
        _, shares, codes = rows.distribution(rule.subject)
        is_unshared = (shares.min(axis=0) == 0) & (np.bincount(codes) >= FEWEST_ROWS)
        # A category that was renamed is gone from one sample, and new in the other.
        unshared = shares[rows.means(rule).argmax(), is_unshared].sum()
        return bool(rows.size(rule) >= NEARLY * unshared)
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
    middles = counts.cumsum() - counts / 2
    distances = np.abs(middles - middles[at])
    is_near = distances - counts / 2 <= 2.5 * counts[at]
    is_near[at] = False
    near = shares[:, is_near].sum(axis=1)
    is_lone = counts[at] >= _LONE_SPIKE * counts[is_near].max()
    return bool(is_lone or near[side] <= _ALIKE * near[1 - side])
