"""Find out whether the samples are stretches of a series, whose neighbours are alike.

If the samples do not differ, they have the same dependence. So what only one of them
shows, such as a fault that begins halfway, is a change and no dependence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.stats import mode

from .. import _limits as limits
from .._core.columns import column_basis, evenly_spaced, normal_scores
from .._core.matrices import dense
from .._input.reading.tables import Table
from .._typing import Floats, Ints
from .dependence import times_of_column
from .spectrum import Spectrum
from .views import FEWEST_ROWS, View

# A sample must span this many autocorrelation times to be cut into blocks at all, and
# the second number for blocks that are long enough. Both are empirical: the series of
# benchmarks/designs.py and hard_designs.py check them.
TIMES_NEEDED, TIMES_WANTED = 6, 14
# A sample with fewer rows need not show a dependence by itself, if another is four
# times as long.
_ENOUGH_ROWS = 200
# The first look reads this many stretches of this many rows in each sample, in this
# many columns. The second reads this many rows. These are time budgets.
_STRETCHES, _STRETCH_ROWS, _SCREENED_COLUMNS, _MEASURED_ROWS = 4, 512, 32, 20_000
# The first look is held to a hundredth of the level of one search of a spectrum.
_SEARCHES = 100
# A column's course is its mean in each of so many parts of a sample. Two courses are
# the same if they have this correlation, which chance reaches once in 400 times.
_PARTS, _SAME_COURSE = 12, 0.75
# A series whose neighbours correlate by r has a time of about 2 / (1 - r). A column has
# steps if its time is this many times as long, unless r is at least the second number.
_STEPPED, _SMOOTH = 3, 0.9
# From one of so many parts to the next, a level that rests moves by a median of 0.67
# standard errors. In two samples, chance gives the second number once in 500 times.
_FINE_PARTS, _WANDERING = 24, 1.1
# A column that sorts the rows takes this share of its steps in one direction.
_ONE_WAY = 0.9
# A time that is this many times as long as in some sample alone is owed to a change.
_UNEVEN = 6
# A straight trend moves the mean by 3.5 standard deviations of its course from one
# stretch to the next, and a random walk seldom further. This many are a change.
_JUMP = 10
# Where the blocks are just too short, this many are about four standard errors. Chance
# reaches further in a shorter series, so the number grows in proportion.
_SMALL_JUMP = 2
# Any jump also has this many standard errors of independent rows.
_RARE_JUMP = 4


@dataclass(frozen=True)
class Order:
    """The columns of a series that are too `slow` to tell a trend from a change.

    The length of the blocks must not follow from the `unmeasured` ones.
    """

    slow: list[int]
    unmeasured: list[int]


def find_order(views: Sequence[View], has_clock: bool) -> Order | None:
    """Judge the samples' rows in the order given. None means exchangeable.

    Any view may show that neighbours are alike. The first shows the columns' course.
    Without a clock, the file may merely be sorted, which leaves its rows exchangeable.
    """
    tables, rows, _ = views[0]
    if views[0].shortest < FEWEST_ROWS or not any(map(_has_alike_neighbours, views)):
        return None
    n_columns, long = tables[0].schema.n_columns, _long_samples(views[0])
    step = -(-min(map(len, rows)) // _MEASURED_ROWS)
    thinned = [t.take(at[::step]) for t, at in zip(tables, rows, strict=True)]
    columns = evenly_spaced(n_columns, limits.INTERLEAVED_COLUMNS)
    if not has_clock and _likeness_of_courses(thinned, columns) > _SAME_COURSE:
        return None
    order, is_shared, times = Order([], []), step > 1 or len(views) > 1, {}
    shortest = min(map(len, thinned))
    for j in columns.tolist():
        pooled = times_of_column(thinned, j, None, 1)[0]
        if not pooled.likely:
            continue
        alone = [
            (times_of_column([thinned[i]], j, None, 1)[0].likely, len(thinned[i]))
            for i in long
        ]
        # The likely time of a slow column is unsteady, and the sure one far too short.
        steady = max(pooled.likely * pooled.sure, 1) ** 0.5
        is_shared |= all(time for time, _ in alone)
        if any(_UNEVEN * t < pooled.likely and TIMES_WANTED * t < n for t, n in alone):
            order.unmeasured.append(j)
            continue
        times[j] = steady
        if is_too_slow := shortest < TIMES_NEEDED * steady:
            order.unmeasured.append(j)
        # In a short series even the likely time errs low, as the means are taken out.
        shortfall = TIMES_WANTED * pooled.likely / shortest
        jump = _JUMP if is_too_slow else _SMALL_JUMP * shortfall
        if shortfall > 1 and not _jumps(thinned, j, jump):
            order.slow.append(j)
    if times and not has_clock:
        slowest = max(times, key=times.__getitem__)
        scores = [normal_scores(dense(t.values[:, [slowest]]))[:, 0] for t in thinned]
        if _has_steps(scores, times[slowest]):
            is_shared &= _wanders(scores)
    return order if is_shared else None


def _long_samples(view: View) -> list[int]:
    enough = min(_ENOUGH_ROWS, max(map(len, view.rows)) // 4)
    return [i for i, at in enumerate(view.rows) if len(at) >= enough]


def _has_alike_neighbours(view: View) -> bool:
    screened = evenly_spaced(view.tables[0].schema.n_columns, _SCREENED_COLUMNS)
    features = [
        _features(table.take(_stretches(at)), screened)
        for table, at in zip(view.tables, view.rows, strict=True)
    ]
    return _is_dependent(features, _SEARCHES) and all(
        _is_dependent([features[i]], 1) for i in _long_samples(view)
    )


def _has_steps(scores: Sequence[Floats], time: float) -> bool:
    """Tell whether a column is far slower than the likeness of its neighbours explains.

    So is a file that is sorted by a class, whose rows are independent within each.
    `scores` are the column's normal scores in each sample.
    """
    likeness = sum(z[1:] @ z[:-1] for z in scores) / (sum(z @ z for z in scores) or 1)
    is_slow = TIMES_WANTED * time > min(map(len, scores))
    return bool(is_slow and likeness < _SMOOTH and time * (1 - likeness) > 2 * _STEPPED)


def _wanders(scores: Sequence[Floats]) -> bool:
    """Tell whether a column's level keeps moving. In a sorted file it mostly rests."""
    moves: list[float] = []
    for z in scores:
        course = _course(z, n_parts := min(_FINE_PARTS, len(z)))
        error = np.diff(z).std() * np.sqrt(n_parts / len(z))
        moves += list(np.abs(np.diff(course)) / (error or 1))
    return bool(np.median(moves) > _WANDERING)


def _stretches(rows: Ints) -> Ints:
    if len(rows) <= _STRETCHES * _STRETCH_ROWS:
        return rows
    starts = evenly_spaced(len(rows) - _STRETCH_ROWS, _STRETCHES)
    return rows.take(starts[:, None] + np.arange(_STRETCH_ROWS)).ravel()


def _features(table: Table, columns: Ints) -> Floats:
    scores = normal_scores(dense(table.values[:, columns]))
    return np.hstack([scores, scores**2])


def _is_dependent(features: Sequence[Floats], n_searches: int) -> bool:
    spectrum = Spectrum(features[0].shape[1])
    for values in features:
        spectrum.add(values[:, None])
    return bool(spectrum.longest_time(1, n_searches)[0].likely)


def _likeness_of_courses(tables: Sequence[Table], columns: Ints) -> float:
    """Return how the samples' courses correlate; 1 if one column sorts them all."""
    cells = [dense(table.values[:, columns]) * 1.0 for table in tables]
    for i, j in enumerate(columns):
        if all(_sorts(values[:, i], j in tables[0].schema.levels) for values in cells):
            return 1.0
    courses = [_course(normal_scores(values)).ravel() for values in cells]
    courses = [course / (np.linalg.norm(course) or 1) for course in courses]
    return float(min((a @ b for a, b in pairwise(courses)), default=0))


def _sorts(cells: Floats, is_category: bool) -> bool:
    """Tell whether each category has one run, or numbers run one way for long.

    Several sorted files may have been joined. A cycle such as the hour sorts nothing.
    """
    # The rows that lack a value, or have a stand-in for one, may come first or last.
    for marked in np.isnan(cells), cells == cells[0], cells == cells[-1]:
        if np.count_nonzero(np.diff(marked)) == 1 and _PARTS <= marked.sum():
            return True
    filled = cells[~np.isnan(cells)]
    steps = np.diff(filled / 2)
    n_steps, n_rising = np.count_nonzero(steps), np.count_nonzero(steps > 0)
    if not n_steps or len(filled) < _PARTS:
        return False
    if is_category:
        return bool(n_steps + 1 == len(np.unique(filled)) < len(filled) / 2)
    is_one_way = max(n_rising, n_steps - n_rising) >= _ONE_WAY * n_steps
    scores = normal_scores(filled)
    return bool(is_one_way and _course(scores).var() > scores.var() / 4)


def _jumps(tables: Sequence[Table], j: int, least: float) -> bool:
    """Tell whether a column differs by `least` times as much as its course varies."""
    cells = (
        np.concatenate([dense(table.values[:, [j]]).ravel() for table in tables]) * 1.0
    )
    ends = np.cumsum([len(table) for table in tables])[:-1]
    forms = [*column_basis(cells, j in tables[0].schema.levels, most_levels=_PARTS)]
    # No trend makes a column stick, unless at a floor or a ceiling.
    if np.nanmin(cells) < mode(cells, nan_policy="omit").mode < np.nanmax(cells):
        forms.append(np.r_[0.0, cells[1:] == cells[:-1]])
    for form in forms:
        courses = np.array([_course(part) for part in np.split(form, ends)])
        gap, spreads = np.ptp(courses.mean(axis=1)), courses.std(axis=1)
        # A few rare cells may all lie in one sample, and leave the other's course flat.
        error = form.std() * np.sqrt(2 / min(map(len, tables)))
        drift = least * np.sqrt(spreads.min() * spreads.max())
        if gap > max(drift, _RARE_JUMP * error) + 1e-9:
            return True
    return False


def _course(values: Floats, n_parts: int = _PARTS) -> Floats:
    return np.array([part.mean(axis=0) for part in np.array_split(values, n_parts)])
