"""Set a column aside, and keep what does not follow from the sample's period.

Its cells are replaced by other rows' cells of the same form, so the column keeps its
type and every statistic and estimator can read it. The form is the pattern of a code,
or the hour of a time. Empty cells stay as they are.
"""

import re
from collections.abc import Mapping

import numpy as np
from scipy.stats import chi2_contingency

from .._core.columns import commonest, integer_codes
from .._input.reading.columns import as_narwhals
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints, TableLike

# Forms are compared only if their shares differ at this level. Otherwise the column is
# made constant, since it would only dilute the others.
_LEVEL = 0.001
# The rarer forms are merged. They are told from so many rows, a time budget.
_MOST_FORMS, _MOST_ROWS = 8, 20_000
# A value is a stray if it lies this many times the usual range from the usual ones.
_FAR = 3
_HOUR, _DAY = 3600, 86400
_RUNS = [
    (re.compile(runs), form)
    for runs, form in [(r"\d+", "9"), ("[A-Z]+", "X"), ("[a-z]+", "x")]
]


def donors_of(column: Table, labels: Ints, *, has_forms: bool = True) -> Ints:
    """Return, for each row of one column, the row whose cell takes its place."""
    # The seed is fixed, so that what is compared does not depend on random_state.
    rng, cells = np.random.default_rng(0), column.values[:, 0]
    donors, filled = np.arange(len(cells)), np.flatnonzero(~np.isnan(cells))
    donors[filled] = filled[:1]
    if has_forms and forms_differ(column, labels):
        forms = _forms(column.take(filled), labels[filled], rng)[0]
        shuffled = np.lexsort((rng.random(len(forms)), forms))
        donors[filled[np.argsort(forms, kind="stable")]] = filled[shuffled]
    return donors


def forms_differ(column: Table, labels: Ints) -> bool:
    """Tell whether the forms of a column's filled cells differ between the samples."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~np.isnan(column.values[:, 0])))[:_MOST_ROWS]
    labels = labels[rows]
    forms, is_own = _forms(column.take(rows), labels, rng)
    counts = np.zeros((forms.max() + 1, labels.max() + 1))
    np.add.at(counts, (forms, labels), is_own)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    return bool(chi2_contingency(counts).pvalue < _LEVEL)


def _forms(column: Table, labels: Ints, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """Return each cell's form, and whether that is its own and not another row's."""
    cells, schema = column.values[:, 0], column.schema
    hours: Ints = np.zeros(len(cells), np.intp)
    is_own: Bools = np.ones(len(cells), bool)
    if schema.levels:
        used, places = np.unique(integer_codes(cells), return_inverse=True)
        patterns = [_pattern(schema.levels[0][code]) for code in used]
        forms: Ints = np.unique(patterns, return_inverse=True)[1][places]
        is_common = np.isin(forms, commonest(np.bincount(forms), _MOST_FORMS))
        return np.where(is_common, forms + 1, 0), is_own
    if schema.dates:
        hours, is_own = _hours(cells, labels, rng)
    ends = [
        np.quantile(cells[labels == c] / 2, [0.25, 0.75]) for c in np.unique(labels)
    ]
    low, high = np.min(ends), np.max(ends)
    is_stray = np.abs(cells / 2 - (low / 2 + high / 2)) / _FAR > high - low
    return np.where(is_stray, 0, hours + 1), is_own | is_stray


def _pattern(text: str) -> str:
    """Turn ``INV-0150`` into ``X-9``. A number gains digits as it runs on."""
    for runs, form in _RUNS:
        text = runs.sub(form, text[:64])
    return text


def _hours(
    seconds: Floats, labels: Ints, rng: np.random.Generator
) -> tuple[Ints, Bools]:
    """Return each time's hour, and whether it is its own. A period's first and last day
    may be incomplete, so their rows take the hours of its other days.
    """
    hours, days = (seconds // _HOUR % 24).astype(np.intp), seconds // _DAY
    is_own = np.ones(len(hours), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        first, last = np.quantile(days[rows], [0.01, 0.99], method="nearest")
        is_own[rows] = is_whole = (first < days[rows]) & (days[rows] < last)
        if not is_whole.any():
            return 0 * hours, np.ones(len(hours), bool)
        hours[rows[~is_whole]] = rng.choice(hours[rows[is_whole]], np.sum(~is_whole))
    return hours, is_own


def with_donors(X: TableLike, donors: Mapping[int, Ints]) -> TableLike:
    """Return the user's own table with the cells of some columns replaced."""
    if (frame := as_narwhals(X)) is not None:
        return frame.with_columns(
            frame[:, j][rows] for j, rows in donors.items()
        ).to_native()
    cells = np.array(X)
    for j, rows in donors.items():
        cells[:, j] = cells[rows, j]
    return cells
