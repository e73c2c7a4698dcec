"""Keep the few candidates worth stating: each large change once, and each fault once.

Only candidates that are significant come here, and each keeps its own strength. No
choice among them can therefore make a p-value invalid.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from .columns import of_column
from .narrowing import narrowed
from .overlap import is_explained, is_twin, share_left
from .rows import Candidate, Compared
from .sizes import (
    MUCH,
    NEARLY,
    USUAL_FINDINGS,
    exclusive,
    kept,
    size_of,
    weight_in_order,
)

# These bound the time. Of each kind of rule in a column, the shortlist has the
# strongest and the oddest. It has those of the strongest columns, the oddest of all
# others, and the strongest that are not about one column alone.
_MOST_ALIKE, _MOST_ODD = 12, 3
_MOST_COLUMNS, _MOST_OTHERS, _MOST_JOINT = 30, 40, 100
# After so many findings, the costlier rules on several columns are not measured.
_MOST_BEFORE_JOINT = 2 * USUAL_FINDINGS


def shortlist(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return those that could be large or could be faults, the strongest first."""
    groups: defaultdict[object, list[Candidate]] = defaultdict(list)
    for candidate in _by_strength(candidates):
        groups[type(candidate.rule), candidate.rule.columns].append(candidate)
    some: list[Candidate] = []
    for own in groups.values():
        if own[0].rule.is_relation:
            some.append(own[0])
            continue
        rest = sorted(own[_MOST_ALIKE:], key=lambda c: -c.log_prior)
        some += own[:_MOST_ALIKE] + rest[:_MOST_ODD]
        some += _by_lean(rest[_MOST_ODD:])[:_MOST_ODD]
    some = _by_strength(some)
    alone = [c for c in some if _is_alone(c)]
    columns = list(dict.fromkeys(c.rule.subject for c in alone))[:_MOST_COLUMNS]
    return _by_strength(
        [c for c in alone if c.rule.subject in columns]
        + _by_lean(c for c in alone if c.rule.subject not in columns)[:_MOST_OTHERS]
        + [c for c in some if not _is_alone(c)][:_MOST_JOINT]
    )


def _by_strength(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: -c.strength)


def _by_lean(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Sort by the evidence per row, which is highest if one sample has all the rows."""
    return sorted(candidates, key=lambda c: -c.evidence / max(c.share, 1e-12))


def _is_alone(candidate: Candidate) -> bool:
    return candidate.rule.is_alone


def has_plainer(candidate: Candidate, others: Iterable[Candidate]) -> bool:
    """Tell whether one of a rule's several columns has nearly its evidence alone."""
    return not _is_alone(candidate) and any(
        _is_alone(other)
        and other.columns <= candidate.columns
        and other.evidence >= NEARLY * candidate.evidence
        for other in others
    )


def choose(
    candidates: Sequence[Candidate],
    rows: Compared,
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
    by_column: defaultdict[int, list[Candidate]] = defaultdict(list)
    for candidate in filter(_is_alone, candidates):
        by_column[candidate.rule.subject].append(candidate)
    stated = {j: of_column(own, rows, least) for j, own in by_column.items()}
    fixed = [] if simplify else list(candidates[:1])
    for first in filter(_is_alone, fixed):
        others = stated[first.rule.subject][1:]
        stated[first.rule.subject] = [first, *(c for c in others if c is not first)]
    joint = [c for c in candidates if not _is_alone(c)]
    chosen = _without_repeats(stated, joint, by_column, rows, least)
    sizes = [weight_in_order(c.rule, size_of(c.rule, rows)) for c in chosen]
    exclusives = [exclusive(c.rule, rows) for c in chosen]
    chosen = [chosen[i] for i in kept(sizes, exclusives, most)]
    if narrow:
        moved = {*moved, *by_column}
        chosen = [c._replace(rule=narrowed(c.rule, rows, moved)) for c in chosen]
    return fixed + _by_strength(c for c in chosen if c not in fixed)


def _without_repeats(
    stated: dict[int, list[Candidate]],
    joint: Sequence[Candidate],
    by_column: dict[int, list[Candidate]],
    rows: Compared,
    least: float,
) -> list[Candidate]:
    """Drop what stronger candidates explain, since a cause is sharper than its effects.

    `stated` has what there is to say of each column alone, the main change first.
    """
    mains = {own[0].rule: size_of(own[0].rule, rows) for own in stated.values()}
    largest = max(mains.values(), default=0)
    # A share's standard deviation is at most a half, so this takes off two errors.
    much = {rule.subject for rule, size in mains.items() if size - rows.noise >= MUCH}
    # A column's main change counts as much as the strongest evidence on the column.
    pending = [(by_column[j][0].strength, own[0]) for j, own in stated.items()]
    pending += [(c.strength, c) for own in stated.values() for c in own[1:]]
    pending += [(c.strength, c) for c in joint]
    chosen: list[Candidate] = []
    for _, candidate in sorted(pending, key=lambda pair: -pair[0]):
        differs_much = bool(much & candidate.columns)
        if _is_alone(candidate):
            size = mains.get(candidate.rule, 0)
            is_new = (differs_much and size > 0) or _is_new(
                candidate, size, largest, chosen, rows, least
            )
        else:
            is_new = (
                len(chosen) < _MOST_BEFORE_JOINT
                and (not differs_much or exclusive(candidate.rule, rows))
                and _adds_to_columns(candidate, chosen, by_column, rows, least)
            )
        if is_new:
            chosen.append(candidate)
    return chosen


def _is_new(
    candidate: Candidate,
    size: float,
    largest: float,
    chosen: Sequence[Candidate],
    rows: Compared,
    least: float,
) -> bool:
    """Tell whether to state a change of one column, whose `size` is 0 unless main."""
    known = [other.rule for other in chosen[:USUAL_FINDINGS]]
    if not size or size < min(largest / 2, MUCH):
        return not is_explained(candidate, known, rows, least)
    # One of the larger changes gives way only to its twin, or to a sharper account.
    sharper = [c.rule for c in chosen if c.columns & candidate.columns or not c.columns]
    return not is_explained(candidate, sharper, rows, least) and not any(
        is_twin(candidate.rule, rule, rows) for rule in known
    )


def _adds_to_columns(
    candidate: Candidate,
    chosen: Sequence[Candidate],
    by_column: dict[int, list[Candidate]],
    rows: Compared,
    least: float,
) -> bool:
    """Tell whether to state a change of several columns, or of whole rows."""
    rule = candidate.rule
    if not rule.columns and any(type(other.rule) is type(rule) for other in chosen):
        return False
    # Whatever changes a column also changes how it goes with the others.
    same = [other.rule for other in chosen if other.columns & candidate.columns]
    if same and not all(other.is_correlation for other in (rule, *same)):
        return False
    alone = [c for j in rule.columns for c in by_column.get(j, ())]
    if has_plainer(candidate, alone):
        return False
    # Two conditions must say more than that each of them changed.
    if alone and rule.parts[1:] and share_left(rule, rule.parts, rows) < 1 - NEARLY:
        return False
    known = [other.rule for other in chosen[:USUAL_FINDINGS]]
    return not is_explained(candidate, known, rows, least)
