"""Choose what to measure in every window, from a history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle
from typing import Any, TypeAlias

import numpy as np

from .. import _limits as limits
from .._core.columns import commonest, quantile_grid
from .._core.equality import equalise, hash_rows, single_precision_columns
from .._features.bank import choose_slices
from .._features.cells import Cells
from .._features.rules import Correlation, LocationChange, Moment, Rule, SpreadChange
from .._features.slices.base import Slice, prior_weights
from .._features.slices.copies import Copies
from .._features.slices.relations import Relation, refitted
from .._features.slices.segments import Segment
from .._features.slices.tails import Tail, round_between
from .._features.slices.values import Empty, Value
from .._features.tallies import FEWEST_ROWS, Tallied, Tally
from .._input.audit.keys import could_name_rows, moves_on
from .._input.notes import add_note, note_left_out
from .._input.reading.alignment import align_tables, drop_unused_levels, stack_tables
from .._input.reading.tables import Table
from .._typing import Bools, Floats, Ints
from .forecast import Series
from .summaries import (
    GRID,
    KEPT_ROWS,
    MOST_KNOWN,
    SPARE,
    LevelWithin,
    LoneGap,
    Size,
    Sketches,
    SmallSegments,
    Summaries,
    Ties,
    Unseen,
)
from .timed import Stuck, Timed, course, trend_rules
from .windows import Window, Windows, find_time

# The size of the pilot, a budget of memory.
_PILOT_CELLS, _PILOT_ROWS = 2**21, 20_000
# In a column with no more values than this, ties are ordinary.
_FEWEST_VALUES = 20
# A common category has this share of the rows.
_COMMON = 0.02
# Relations are cross-fitted in so many folds of windows.
_FOLDS = 5


# Some rules, and their prior weights.
_Group: TypeAlias = tuple[Sequence[Any], Floats]


def choose_summaries(
    windows: Windows, keys: list[int], seed: int, by: int | None
) -> tuple[Summaries, Series, Sketches]:
    """Return the summaries, their values in each window, and the windows' sketches."""
    pilot, single, owners = pilot_of(windows, keys, seed)
    reference = drop_unused_levels(pilot.take(slice(KEPT_ROWS)))
    reader = Summaries(reference, single, np.empty(0))
    outlines = windows.map(partial(_outline, reader), keys)
    *ends, levels, n_times = zip(*outlines, strict=True)
    lows, highs = map(np.array, ends)
    ignored = _clocks(pilot.take(np.argsort(owners, kind="stable")), highs)
    timed = _trends(windows, keys, replace(reader, ignored=ignored), pilot)
    for values in pilot.values, reference.values, lows, highs:
        values[:, ignored] *= 0
    grid = quantile_grid(np.sort(pilot.values.T), GRID)
    grid[list(pilot.schema.levels)] = np.nan
    reader = Summaries(reference, single, grid, ignored, by=by)
    tallied = Tallied.of(pilot)
    listed = choose_slices(replace(tallied, with_absent=True), without=[Empty])
    unseen = _unseen_rules(levels)
    common = [rule for rule in _common_categories(tallied) if rule.subject != by]
    mean_size = sum(windows.sizes[key] for key in keys) / len(keys)
    segments = _segments(tallied, by, mean_size)
    if np.median(n_times) > _FEWEST_VALUES:
        graded = [j for j in tallied.numbers if len(tallied.tallies[j].values) > 2]
        timed += [Stuck((j,)) for j in graded]
    spare = list(unseen)[:1] * limits.MONITOR_NEW_CATEGORIES
    # The groups' weights come from benchmarks/monitor.py.
    counts = [
        _group([entry.rule for entry in listed], 1, prior_weights(listed)),
        _group(common, 0.4),
        _group(segments, 1),
        _group(_within_segments(tallied, segments, common), 0.5),
        _group(_lone_gaps(tallied.cells), 0.2),
        _group(_beyond(lows, highs, tallied.cells), 0.5),
        _group([Empty((j,)) for j in range(pilot.schema.n_columns)], 0.3),
        _group(list(unseen), 0.3),
        _group([Value(rule.columns, SPARE) for rule in spare], 0.1),
        _group([Copies.choose(tallied)[0].rule], 0.1),
    ]
    means = _means(reader, tallied, common, segments)
    size = [Size(())] if windows.clock.is_dated else []
    groups = [*counts, *means, _group(timed, 0.2), _group(size, 0.5)]
    tallied.covered("columns for new categories", len(unseen), len(levels[0]))
    note_left_out(tallied.left_out)
    rules = [rule for members, _ in groups for rule in members]
    priors = np.concatenate([weights for _, weights in groups])
    summaries = replace(
        reader,
        rules=rules,
        n_counts=sum(len(members) for members, _ in counts),
        log_priors=np.log(priors / priors.sum()),
        leaders=_leaders(rules),
    )
    past = {i: unseen[r] for i, r in enumerate(rules) if isinstance(r, Unseen)}
    blind = summaries.with_rules(past)
    # A relation fits its own rows better than later ones, so no window is measured by
    # one that was fitted to it. Later windows get that of the first fold.
    at = [i for i, rule in enumerate(rules) if isinstance(rule, Relation)]
    trainings = [owners % _FOLDS != fold for fold in range(_FOLDS)]
    fits = refitted([rules[i] for i in at], tallied.cells, trainings)
    relations = [dict(zip(at, fit, strict=True)) for fit in fits]
    by_key = dict(zip(keys, cycle(map(blind.with_rules, relations))))
    found = windows.map(lambda key, window: by_key[key].measure(window), keys)
    values, sketches = zip(*found, strict=True)
    series = Series.of(windows.clock, keys, [windows.sizes[k] for k in keys], values)
    return summaries.with_rules(relations[0]), series, np.array(sketches)


def _group(rules: Sequence[Any], weight: float, shares: Any = None) -> _Group:
    """Divide a prior weight among some rules: equally, or by their `shares`."""
    shares = np.ones(len(rules)) if shares is None else shares
    return rules, weight * shares / max(shares.sum(), 1e-300)


def _common_categories(pilot: Tallied) -> list[Value]:
    """Return the categories whose loss or change would matter, the largest first."""
    least, most = max(_COMMON * len(pilot.cells), FEWEST_ROWS), 0.9 * len(pilot.cells)
    counts = {
        Value((j,), value): count
        for j, tally in pilot.tallies.items()
        if j in pilot.cells.schema.levels or len(tally.values) <= 2
        for value, count in zip(tally.values.tolist(), tally.counts, strict=True)
        if least <= count <= most
    }
    return sorted(counts, key=lambda rule: -counts[rule])


def _segments(pilot: Tallied, by: int | None, size: float) -> list[Slice]:
    """Return the segments that windows of this `size` show, and the rest as one."""
    if by is None:
        return []
    tally = pilot.tallies.get(by) or Tally.of(pilot.cells, by)
    least = max(FEWEST_ROWS * len(pilot.cells) / size, 2 * FEWEST_ROWS)
    at = commonest(tally.counts, limits.MONITOR_SEGMENTS, least)
    large = tally.values[at].tolist()
    name = pilot.cells.schema.name(by)
    if not large:
        raise ValueError(
            f"by={name!r} has no value with {FEWEST_ROWS} rows in a usual window. Name "
            "a column of categories, or choose a longer window."
        )
    segments: list[Slice] = [Value((by,), value) for value in large]
    if n_small := len(tally.values) - len(large):
        add_note(pooling_note(name, len(large)))
    return segments + [SmallSegments((by,), tuple(large))] * bool(n_small)


def pooling_note(name: str, n_large: int) -> str:
    """Say that the small segments are watched as one."""
    return (
        f"The {n_large:,} largest segments of {name!r} are watched one by one, and the "
        "smaller ones together."
    )


def _within_segments(
    pilot: Tallied, segments: list[Slice], common: list[Value]
) -> list[Segment]:
    """Return each segment's empty cells, and its rows in the commonest categories."""
    if not segments:
        return []
    columns = set(range(pilot.cells.schema.n_columns)) - {segments[0].subject}
    conditions = [*(Empty((j,)) for j in sorted(columns)), *common]
    most = limits.MONITOR_SHARES_WITHIN // len(segments)
    pilot.covered("shares within segments", most, len(conditions))
    return [Segment.of(one, other) for one in segments for other in conditions[:most]]


def _lone_gaps(cells: Cells) -> list[LoneGap]:
    """Pair columns with the one that was empty wherever they were, and least else."""
    is_empty = np.isnan(cells.table.values)
    sizes = is_empty.sum(axis=0)
    columns = np.flatnonzero((sizes >= FEWEST_ROWS) & (sizes < len(cells)))
    flags = is_empty[:, columns].astype(np.float32)
    is_partner = flags.T @ flags == sizes[columns, None]
    np.fill_diagonal(is_partner, False)
    costs = np.where(is_partner, sizes[columns], np.inf)
    return [
        LoneGap((j,), int(columns[row.argmin()]))
        for j, row in zip(columns.tolist(), costs, strict=True)
        if np.isfinite(row).any()
    ]


def _trends(
    windows: Windows, keys: list[int], reader: Summaries, pilot: Table
) -> list[Timed]:
    """Return the rules of the columns that keep rising, which the bank ignores."""
    if not reader.ignored:
        return []
    schema, clock, rules = pilot.schema, windows.clock, list[Timed]()
    time = windows.names[find_time(clock.time, windows.names)] if clock.is_dated else ""
    origins = {j: time * (j in schema.dates) for j in reader.ignored}

    def courses_in(_: int, window: Window) -> list[Sequence[float]]:
        rows = reader.matched(window)
        return [course(rows.values[:, j], rows.times, origins[j]) for j in origins]

    courses = np.array(windows.map(courses_in, keys))
    for i, (j, since) in enumerate(origins.items()):
        filled = pilot.values[~np.isnan(pilot.values[:, j]), j]
        # How fast an ID runs is a matter of the number of rows, which is watched.
        is_id = not since and could_name_rows(np.unique(filled), len(filled))
        has_level = clock.is_dated and not is_id
        rules += trend_rules(j, courses[:, i], since, has_level)
        how = f"by its distance from {since!r}" if since else "around its trend"
        how = how if has_level else "for empty and far-off values"
        add_note(
            f"Column {schema.name(j)!r} keeps rising or falling, and is watched {how}."
        )
    return rules


def _clocks(rows: Table, highs: Floats) -> tuple[int, ...]:
    """Return the columns that move on with the windows, such as timestamps and IDs.

    Dates may reach far back in every window, so their latest values count as well.
    """
    found, schema = [], rows.schema
    for j in sorted(set(range(schema.n_columns)) - set(schema.levels)):
        courses = [rows.values[:, j]] + ([highs[:, j]] if j in schema.dates else [])
        quarters = (np.array_split(course[~np.isnan(course)], 4) for course in courses)
        if any(len(parts[-1]) and moves_on(parts) for parts in quarters):
            found.append(j)
    return tuple(found)


def _means(
    reader: Summaries, pilot: Tallied, common: list[Value], segments: list[Slice]
) -> list[_Group]:
    """Return the summaries that are means of normal scores, and the spikes of ties."""
    cells, tallies = pilot.cells, pilot.tallies
    scores, most = reader.scores(cells.table), limits.MONITOR_CORRELATED_COLUMNS
    varying = np.flatnonzero(scores.std(axis=1) > 1e-6).tolist()
    graded = [j for j in varying if j not in tallies or len(tallies[j].values) > 2]

    def scaled(rule: Moment) -> Moment:
        values = rule.per_row(cells, scores.__getitem__)
        return replace(rule, scale=float(values.std()) + 1e-6)

    pilot.covered("columns for correlations", most, len(graded))
    ties = [
        Ties((j,), t.values[t.counts > 2], t.counts[t.counts > 2] / len(cells))
        for j, t in tallies.items()
        if j in graded and len(t.values) > _FEWEST_VALUES
    ]
    # Where one value fills half a column, a few rows would decide a category's level.
    spread = {j for j, t in tallies.items() if t.counts.max(initial=0) < len(cells) / 2}
    numbers = sorted(spread & set(graded))[:most]
    n_categories = limits.MONITOR_LEVELS_WITHIN // max(len(numbers), 1)
    pilot.covered("categories for levels", n_categories, len(common))

    def levels_within(categories: Sequence[Slice]) -> Iterator[LevelWithin]:
        for category in categories:
            rows = category.rows(cells)
            for j in (j for j in numbers if j != category.subject):
                inside = scores[j, rows & ~np.isnan(cells[j])]
                if len(inside) < FEWEST_ROWS:
                    continue
                centre = inside.mean()
                scale = np.sqrt(np.sum((inside - centre) ** 2) / len(cells))
                if scale > 0.01:
                    yield LevelWithin((category.subject, j), category, centre, scale)

    return [
        # `Summaries.measure` expects these first.
        _group(list(levels_within(common[:n_categories])), 0.6),
        _group(list(levels_within(segments)), 1),
        _group([scaled(LocationChange((j,))) for j in graded], 0.4),
        _group([scaled(SpreadChange((j,))) for j in graded], 0.15),
        _group([scaled(Correlation(p)) for p in combinations(graded[:most], 2)], 0.15),
        _group(ties, 0.3),
    ]


def _leaders(rules: Sequence[Rule]) -> Ints:
    """Return the level that each rule's tail follows, or else the rule itself."""
    levels = {r.columns: i for i, r in enumerate(rules) if type(r) is LocationChange}
    leaders = np.arange(len(rules))
    for i, rule in enumerate(rules):
        for part in rule.parts:
            if part.is_gradual:
                leaders[i] = levels.get(part.columns, i)
    return leaders


def pilot_of(windows: Windows, keys: list[int], seed: int) -> tuple[Table, Bools, Ints]:
    """Return some rows of each window, shuffled, their precision and their windows."""
    tables = windows.map(partial(_some_rows, len(keys), seed), keys)
    pilot = stack_tables(align_tables(tables))
    single = single_precision_columns(pilot.values)
    order = np.random.default_rng(seed).permutation(len(pilot))
    owners = np.repeat(np.arange(len(keys)), list(map(len, tables)))[order]
    return Table(equalise(pilot.values[order], single), pilot.schema), single, owners


def _some_rows(n_windows: int, seed: int, key: int, window: Table) -> Table:
    most = min(_PILOT_ROWS, _PILOT_CELLS // window.schema.n_columns) // n_windows + 1
    # In the order of their hashes, the rows are the same however they came.
    hashes = hash_rows(equalise(window.values, np.zeros(window.schema.n_columns, bool)))
    rows = np.random.default_rng([seed, abs(key)]).permutation(np.argsort(hashes))
    return drop_unused_levels(window.take(rows[:most]))


def _outline(reader: Summaries, _: int, window: Window) -> Any:
    """Return the columns' ends and categories' checksums, and the number of times."""
    table = reader.read(window)
    cells, texts = Cells(table), reader.reference.schema.levels
    levels = {j: np.unique(cells.checksums(j))[: MOST_KNOWN + 1] for j in texts}
    lows, highs = np.fmin.reduce(table.values), np.fmax.reduce(table.values)
    return lows, highs, levels, len(np.unique(window.times))


def _unseen_rules(levels: Sequence[dict[int, Ints]]) -> dict[Unseen, Unseen]:
    """Return a rule per column of categories, each with its form for past windows.

    A past window's category is new if no other window has it.
    """
    rules = {}
    for j in levels[0]:
        seen = np.concatenate([window[j] for window in levels])
        known, counts = np.unique(seen, return_counts=True)
        if len(known) <= MOST_KNOWN:
            rules[Unseen((j,), known)] = Unseen((j,), known[counts > 1])
    return rules


def _beyond(lows: Floats, highs: Floats, cells: Cells) -> list[Tail]:
    """Return tails that few windows reach, and tails well beyond those."""
    rules: list[Tail] = []
    for j in set(range(lows.shape[1])) - set(cells.schema.levels):
        filled = ~np.isnan(lows[:, j])
        if not filled.any():
            continue
        low = np.quantile(lows[filled, j], 0.15, method="lower")
        high = np.quantile(highs[filled, j], 0.85, method="higher")
        # Halved, so that the widest range of floats cannot overflow.
        middle = np.nanmedian(np.r_[cells[j], low, high] / 2) * 2
        for side, end, ends in (-1, low, lows), (1, high, highs):
            with np.errstate(over="ignore"):
                step = abs(end - middle) or high - low
                far = max(step / 2, 4 * abs(end - np.nanmedian(ends[:, j] / 2) * 2))
                starts = side * end + np.array([0, far])
                starts, stops = np.nan_to_num([starts, starts + step / 50])
            bounds = side * round_between(starts, stops, j in cells.schema.dates)
            bounds = bounds if step else np.array([end, end])  # a constant column
            for bound, is_far in zip(bounds.tolist(), (False, True), strict=True):
                rules.append(Tail.beyond(j, bound, -side, is_far))
    return rules
