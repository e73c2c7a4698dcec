"""Find the column that names subjects, such as patients with several visits each.

A subject's rows do not fall into the samples by chance, and they are alike in other
columns. A category whose mix has changed has the first trait only weakly, and a code
that was replaced lacks the second. The constants are rules of thumb.
"""

import re
from collections.abc import Sequence

import numpy as np

from .. import _limits as limits
from .._core.columns import evenly_spaced, normal_scores
from .._core.matrices import dense, is_sparse
from .._core.permutation.labelings import membership
from .._input.audit.keys import MOST_PACE, is_even
from .._input.reading.tables import Schema, Table
from .._typing import Floats, Ints
from .units import pair_codes

# Fewer values than this are the categories of a column, and so is a value that has
# more than this share of the rows. This many subjects must be seen twice.
_FEWEST_SUBJECTS, _LARGEST_SHARE, _FEWEST_REPEATED = 20, 0.25, 10
# A subject's rows agree on their sample with at least this kappa, or else each subject
# has one row per sample. Among as many subjects as few columns have categories, half of
# that kappa is enough.
_LEAST_AGREEMENT, _MANY_SUBJECTS = 0.5, 100
# They have at least this mean intraclass correlation in the other columns, of which so
# many are read.
_LEAST_LIKENESS, _MOST_COMPARED = 0.1, 32
# A lenient search takes this correlation in one column for enough, and a column with at
# most this many rows per value, and at least so many values, for an ID.
_ONE_LIKENESS, _MOST_VISITS, _FEWEST_PLAIN = 0.5, 25, 40
# Agreement must lie this many standard errors from chance.
_ERRORS = 4
# Subjects with neighbouring IDs are at most this share as alike as one subject's rows.
_MOST_NEIGHBOURS = 0.25
# Signs, spaces and leading zeros do not make another code.
_SPELLING = re.compile(r"[\W_]|(?<!\d)0+")
# A column with such a name needs fewer values, and they need not be evenly spread.
_ID_WORDS = "id|no|nr|number|key|code|subject|patient|participant"
_ID_NAME = re.compile(rf"(?i:(^|[\W_])({_ID_WORDS}))$|[a-z]I[dD]$")


def likely_ids(schema: Schema) -> list[int]:
    """Return where keys and subjects are sought: text, dates and both ends."""
    half, n = limits.KEY_COLUMNS // 2, schema.n_columns
    ends = *range(min(half, n)), *range(max(n - half, 0), n)
    return sorted({*ends, *schema.levels, *schema.dates})


def say_subjects(name: str) -> str:
    """Say that a column was found to name subjects."""
    return f"Rows with the same {name!r} were taken for one subject."


def number_subjects(cells: Floats) -> Ints:
    """Number the subjects of a column. A row without one is a subject of its own."""
    return np.unique(cells, return_inverse=True, equal_nan=False)[1]


def subjects_in(table: Table, labels: Ints) -> Ints | None:
    """Return each row's subject, if some column names them."""
    columns = likely_ids(table.schema)
    j = find_subjects(table, labels, columns, columns)
    return None if j is None else number_subjects(table.values[:, j])


def find_subjects(
    table: Table,
    labels: Ints,
    columns: Sequence[int],
    measured: Sequence[int],
    *,
    is_strict: bool = True,
) -> int | None:
    """Return which of some `columns` names subjects, judged by the `measured` ones.

    Samples mostly keep a subject's rows together, but a target only tends to. So unless
    the search `is_strict`, a column with an ID's name or with few rows per value needs
    only to agree beyond chance, and to be alike in some other column.
    """
    if is_sparse(table.values) or not measured:
        return None
    found, scores = {}, None
    compared = np.array(measured)[evenly_spaced(len(measured), _MOST_COMPARED)]
    for j in columns:
        if (subjects := _repeated_values(table, j, labels)) is None:
            continue
        rows, codes = subjects
        is_plain = codes.max() + 1 >= max(len(codes) / _MOST_VISITS, _FEWEST_PLAIN)
        is_plain |= _is_named(table, j)
        is_lenient = is_plain and not is_strict
        if not (agreement := _agreement(codes, labels[rows], is_lenient)):
            continue
        is_text = j in table.schema.levels
        if is_text and _is_respelled(table, j, labels, is_lenient):
            continue
        if scores is None:
            # A difference between the samples must not make a subject's rows alike.
            scores = normal_scores(table.values[:, compared])
            for label in np.unique(labels):
                scores[labels == label] -= scores[labels == label].mean(axis=0)
        others = scores[rows][:, compared != j]
        singly = others.T[:, :, None] if is_lenient else ()
        if _are_alike(codes, others, is_text, _LEAST_LIKENESS) or any(
            _are_alike(codes, one, is_text, _ONE_LIKENESS) for one in singly
        ):
            found[j] = round(agreement, 1), -codes.max()
    # Where patients lie within clinics, and both within a sample, clinics are the unit.
    return max(found, key=found.__getitem__, default=None)


def _is_named(table: Table, j: int) -> bool:
    return _ID_NAME.search(table.schema.name(j)) is not None


def could_be_codes(table: Table, j: int, least_span: int = 0) -> bool:
    """Tell whether numbers are whole, and named like an ID or spread evenly and far."""
    cells = dense(table.values[:, [j]])[:, 0] * 1.0
    cells = cells[~np.isnan(cells)].clip(-1e300, 1e300)
    if j in table.schema.dates or (cells % 1).any() or not np.diff(cells).any():
        return False
    return _is_named(table, j) or (bool(np.ptp(cells) > least_span) and is_even(cells))


def _repeated_values(table: Table, j: int, labels: Ints) -> tuple[Ints, Ints] | None:
    """Return the rows whose value recurs, and its rank; None if it can be no ID."""
    if (table.values[:_FEWEST_SUBJECTS, j] * 1.0 % 1 > 0).any():
        return None
    rows = np.flatnonzero(~np.isnan(table.values[:, j] * 1.0))
    cells = table.values[rows, j] * 1.0
    values, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if (
        len(values) < (_FEWEST_REPEATED if _is_named(table, j) else _FEWEST_SUBJECTS)
        or counts.max() > _LARGEST_SHARE * len(rows)
        or np.count_nonzero(counts > 1) < _FEWEST_REPEATED
    ):
        return None
    if j not in table.schema.levels:
        # Amounts in two units also fall into one sample each, but at another pace. And
        # unlike IDs, measurements have some common values and some rare ones.
        by_sample = (np.unique(cells[labels[rows] == c]) for c in np.unique(labels))
        steps = [np.median(np.diff(v / 2)) if len(v) > 1 else 0 for v in by_sample]
        if not 0 < max(steps) <= MOST_PACE * min(steps):
            return None
        if not could_be_codes(table, j):
            return None
    is_repeated = counts[codes] > 1
    return rows[is_repeated], np.unique(codes[is_repeated], return_inverse=True)[1]


def _is_respelled(table: Table, j: int, labels: Ints, is_lenient: bool) -> bool:
    """Tell whether codes keep to their samples only by how they are spelled."""
    rows = np.flatnonzero(~np.isnan(table.values[:, j]))
    used, places = np.unique(table.values[rows, j].astype(np.intp), return_inverse=True)
    plain = [_SPELLING.sub("", table.schema.levels[j][i].casefold()) for i in used]
    codes = np.unique(plain, return_inverse=True)[1][places]
    is_repeated = np.bincount(codes)[codes] > 1
    codes = np.unique(codes[is_repeated], return_inverse=True)[1]
    return not _agreement(codes, labels[rows[is_repeated]], is_lenient)


def _agreement(codes: Ints, labels: Ints, is_lenient: bool) -> float:
    """Return the kappa of a subject's rows on their sample, or 0 if it is too weak.

    Pairs, whose rows are never in the same sample, count as the weakest that passes.
    """
    sizes, parts = np.bincount(codes), pair_codes(codes, labels)
    agreeing = (np.bincount(parts)[parts] - 1) / (sizes[codes] - 1)
    by_chance = np.sum((np.bincount(labels) / len(labels)) ** 2)
    # That is the error of a mean over pairs of rows, in which each row counts once.
    error = np.sqrt(2 * by_chance * (1 - by_chance) * (sizes / (sizes - 1)).sum())
    excess = agreeing.mean() - by_chance
    if abs(excess) * len(codes) <= _ERRORS * error or by_chance == 1:
        return 0.0
    if not agreeing.any():
        return _LEAST_AGREEMENT
    kappa = float(excess / (1 - by_chance))
    least = _LEAST_AGREEMENT / (2 if len(sizes) >= _MANY_SUBJECTS else 1)
    return kappa if kappa >= (0 if is_lenient else least) else 0.0


def _are_alike(codes: Ints, scores: Floats, is_text: bool, least: float) -> bool:
    """Tell whether a subject's rows are alike, unlike those of neighbouring numbers.

    Rows with the same measurement are alike too, but so are those with a similar one.
    """
    sizes = np.bincount(codes)
    scores = scores[:, scores.std(axis=0) > 0]
    if not scores.size:
        return False
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    by_subject = membership(codes, len(sizes), np.float64)
    sums, squares = by_subject @ scores, by_subject @ scores**2
    means = sums / sizes[:, None]
    within = ((sums**2 - squares) / (sizes * (sizes - 1))[:, None]).mean(axis=1)
    neighbours = (means[1:] * means[:-1]).mean(axis=1)
    error = np.sqrt((within.var() + neighbours.var()) / len(sizes))
    most = _MOST_NEIGHBOURS * within.mean() + 2 * neighbours.std() / np.sqrt(len(sizes))
    return bool(
        within.mean() > max(least, 2 * error) and (is_text or neighbours.mean() < most)
    )
