"""Bring tables to one schema, with each column's kind decided on the pooled column."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ..._core.columns import integer_codes
from ..._core.matrices import dense, stack_rows
from ..._typing import Floats, Ints
from .cells import Kind, is_long, read_text, value_name, without_spelling
from .columns import CATEGORY, LONG, as_categories, has_long
from .headers import loosely, order_of
from .tables import Schema, Table, read_table

KIND_WORDS = {"number": "numbers", "date": "dates", "text": "text or categories"}
# By rules of thumb, a column with more distinct numbers than the first limit holds
# measurements and not codes. Up to the second limit, its words, such as "n/a" or
# "<0.1", then count as empty cells, so that the numbers keep their order.
MOST_CODES = 20
MOST_BLANK_WORDS = 3
# Long whole numbers are measurements only if this share stays distinct as doubles.
_KEPT_APART = 0.9


def match_columns(table: Table, wanted: Schema) -> Table:
    """Put `table`'s columns in the order of `wanted`, and read them as its kinds."""
    table = _in_order(table, wanted)
    schema = table.schema
    respelled = (schema.spelled ^ wanted.spelled) & wanted.levels.keys()
    changed = [
        j
        for j in sorted({*schema.levels, *schema.dates, *wanted.levels, *wanted.dates})
        if (schema.kind(j) != wanted.kind(j) or j in respelled)
        and j not in schema.empty | wanted.empty
    ]
    if not changed:
        return table
    values, levels = dense(table.values).astype(np.float64), dict(schema.levels)
    for j in changed:
        if j in wanted.levels:
            codes, names = _names_of(values[:, j], j, schema)
            if j in respelled:
                names = _spelled_as(names, wanted.levels[j])
            column = as_categories(codes, [*names, None])
            values[:, j], levels[j] = column.values, column.levels
        else:
            lookup = _values_of_levels(j, schema, wanted)
            values[:, j] = lookup[integer_codes(values[:, j])]
            del levels[j]
    dates = (schema.dates - set(changed)) | (wanted.dates & set(changed))
    spelled = schema.spelled - (set(changed) - wanted.spelled)
    return Table(
        values,
        replace(schema, levels=levels, dates=dates, is_parsed=True, spelled=spelled),
    )


def _names_of(cells: Floats, j: int, schema: Schema) -> tuple[Ints, Sequence[str]]:
    """Return any column as codes and their names. An empty cell has the code -1."""
    if j in schema.levels:
        return integer_codes(cells), schema.levels[j]
    distinct, codes = np.unique(cells, return_inverse=True)
    names = [value_name(schema.kind(j), v) for v in distinct.tolist() if v == v]
    return np.where(np.isnan(cells), -1, codes), names


def _spelled_as(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Match text with real numbers, which have no spelling, by their values."""
    spellings = {without_spelling(name): name for name in sorted(known, key=len)[::-1]}
    return [spellings.get(plain, plain) for plain in map(without_spelling, names)]


def pick_columns(table: Table, wanted: Schema) -> Table:
    """Do as `match_columns`, but let a table with names have further columns."""
    names = table.schema.names
    if wanted.n_columns == table.schema.n_columns == 1:
        table = Table(table.values, replace(table.schema, names=wanted.names))
    elif names and wanted.names and len(names) > len(wanted.names):
        kept = [j for j, name in enumerate(names) if name in wanted.names]
        if len(kept) < len(wanted.names):
            loose = set(map(loosely, wanted.names))
            kept = [j for j, name in enumerate(names) if loosely(name) in loose]
        table = select_columns(table, kept, tuple(names[j] for j in kept))
    return match_columns(table, wanted)


def readable_levels(j: int, schema: Schema, wanted: Schema) -> list[float]:
    """Read a column's levels as the kind that is wanted, or else as infinity."""
    kind, blanks = wanted.kind(j), wanted.blanks.get(j, ())
    levels = schema.levels.get(j, ())
    values = [np.nan if v in blanks else _exact_value(v, kind) for v in levels]
    return [math.inf if value is None else value for value in values]


def _values_of_levels(j: int, schema: Schema, wanted: Schema) -> Floats:
    """Read a column's levels as the kind that is wanted. The last value is NaN."""
    kind, levels = wanted.kind(j), schema.levels.get(j, ())
    values = readable_levels(j, schema, wanted)
    if j not in schema.levels or math.inf in values:
        first, second = sorted([schema.kind(j), kind])
        example = f", such as {levels[values.index(math.inf)]!r}" if levels else ""
        raise ValueError(
            f"Column {(wanted if wanted.names else schema).name(j)!r} holds "
            f"{KIND_WORDS[first]} in one table and {KIND_WORDS[second]} in another"
            f"{example}. Give it one type in both."
        )
    return np.array([*values, np.nan], np.float64)


def _exact_value(level: str, kind: Kind) -> int | float | None:
    """Read a level as a number or a date, if it is one. Long numbers stay whole."""
    if kind == "number" and is_long(level) and math.isfinite(float(level)):
        return int(level)
    cell = read_text(level)
    return cell.value if cell.kind == kind else None


def _in_order(table: Table, wanted: Schema) -> Table:
    schema = table.schema
    if not (schema.names and wanted.names) or schema.names == wanted.names:
        if schema.n_columns != wanted.n_columns:
            raise ValueError(
                "The samples must have the same columns; one has "
                f"{wanted.n_columns} and another has {schema.n_columns}."
            )
        return table
    return select_columns(table, order_of(wanted.names, schema.names), wanted.names)


def select_columns(
    table: Table, columns: Sequence[int], names: tuple[str, ...] | None
) -> Table:
    """Return some columns of a table, in the order given and under new names."""
    schema, new = table.schema, {j: at for at, j in enumerate(columns)}
    selected = Schema(
        len(columns),
        names,
        {new[j]: levels for j, levels in schema.levels.items() if j in new},
        frozenset(new[j] for j in schema.dates if j in new),
        frozenset(new[j] for j in schema.empty if j in new),
        {new[j]: style for j, style in schema.styles.items() if j in new},
        {new[j]: words for j, words in schema.blanks.items() if j in new},
        schema.is_parsed,
        frozenset(new[j] for j in schema.spelled if j in new),
    )
    return Table(table.values[:, list(columns)], selected)


def dense_columns(table: Table, columns: Sequence[int]) -> Table:
    """Return some columns in double precision, under the names that they have."""
    part = select_columns(table, columns, tuple(map(table.schema.name, columns)))
    return Table(dense(part.values).astype(np.float64, copy=False), part.schema)


def read_pooled(data: object) -> Table:
    """Read one table that holds all the rows there are."""
    return data if isinstance(data, Table) else align_tables([read_table(data)])[0]


def align_tables(
    tables: Sequence[Table], *, is_settled: bool = False, is_partial: bool = False
) -> list[Table]:
    """Return the tables with one schema, in the first one's column order.

    `is_settled` says that they are parts of tables whose kinds have been decided. If
    `is_partial`, numbers that could be names stay text, for `match_columns` to decide.
    """
    first = next((t.schema for t in tables if t.schema.names), tables[0].schema)
    tables = [_in_order(table, first) for table in tables]
    schemas = [table.schema for table in tables]
    common = Schema(
        first.n_columns,
        first.names,
        {j: () for schema in schemas for j in sorted(schema.levels)},
        empty=frozenset.intersection(*(schema.empty for schema in schemas)),
        styles=dict(sorted(item for s in schemas for item in s.styles.items())),
        blanks={j: words for s in schemas for j, words in s.blanks.items()},
        spelled=frozenset.intersection(*(s.spelled | s.empty for s in schemas)),
    )
    dates = {j for schema in schemas for j in schema.dates} - set(common.levels)
    for j in [] if is_settled else list(common.levels):
        style = common.styles.get(j, "")
        # Digits with leading zeros are codes, unless another table has real numbers.
        if style == CATEGORY or (style.isdigit() and j in common.spelled):
            continue
        if (numbers := _long_numbers(tables, j)) is not None:
            if not is_partial and _is_measured(tables, j, numbers):
                del common.levels[j]
                common.styles.pop(j, None)
        elif (found := _measurement(tables, j)) and (found[1] or not is_partial):
            del common.levels[j]
            if found[1]:
                common.blanks[j] = found[1]
            if found[0] == "date":
                dates.add(j)
    parsed = {j for schema in schemas for j in schema.levels} - common.levels.keys()
    common = replace(common, dates=frozenset(dates), spelled=common.spelled - parsed)
    tables = [match_columns(table, common) for table in tables]
    levels = {
        j: tuple(sorted({v for t in tables for v in t.schema.levels.get(j, ())}))
        for j in sorted(common.levels)
    }
    is_parsed = any(table.schema.is_parsed for table in tables)
    common = replace(common, levels=levels, is_parsed=is_parsed)
    return [_recode(table, common) for table in tables]


def words_among(levels: Sequence[str]) -> list[int]:
    """Return the levels that are words, up to one more than `MOST_BLANK_WORDS`."""
    found = (i for i, v in enumerate(reversed(levels)) if read_text(v).kind == "text")
    return [len(levels) - 1 - i for i in islice(found, MOST_BLANK_WORDS + 1)]


def _long_numbers(tables: Sequence[Table], j: int) -> Counter[int | float] | None:
    """If a column's only words are long whole numbers, count its exact values."""
    schemas = [table.schema for table in tables]
    levels = chain(*(schema.levels.get(j, ()) for schema in schemas))
    # A few rows of a column may lack the long numbers that gave it its style.
    is_typed = any(s.styles.get(j) == LONG and j in s.levels for s in schemas)
    has_dates = any(j in schema.dates for schema in schemas)
    if has_dates or not (is_typed or any(map(is_long, levels))):
        return None
    numbers: Counter[int | float] = Counter()
    for table in tables:
        cells = dense(table.values[:, [j]])
        filled = cells[~np.isnan(cells)]
        if j in table.schema.levels:
            exact = [_exact_value(v, "number") for v in table.schema.levels[j]]
            if None in exact:
                return None
            filled = np.array(exact, object)[filled.astype(np.intp)]
        numbers.update(filled.tolist())
    return numbers


def _is_measured(tables: Sequence[Table], j: int, counts: Counter[int | float]) -> bool:
    """Tell whether long whole numbers are quantities, such as nanoseconds, or codes."""
    typed = [t.values[:, [j]] for t in tables if j not in t.schema.levels]
    if any(has_long(dense(cells)) for cells in typed):
        return True  # one table has floats, so the last digits are lost already
    if len(set(map(float, counts))) < _KEPT_APART * len(counts):
        return False
    if 2 * sum(isinstance(number, int) for number in counts) <= len(counts):
        return True  # a few extremes among ordinary numbers
    is_typed = all(
        t.schema.styles.get(j) == LONG for t in tables if j in t.schema.levels
    )
    n_single = sum(count == 1 for count in counts.values())
    is_spread = 2 * n_single > counts.total() or all(float(v) == v for v in counts)
    return is_typed and len(counts) > MOST_CODES and is_spread


def _measurement(
    tables: Sequence[Table], j: int
) -> tuple[Kind, tuple[str, ...]] | None:
    """If a column is numbers or dates but for a few words, return kind and words."""
    all_levels = [table.schema.levels.get(j, ()) for table in tables]
    words = {levels[i] for levels in all_levels for i in words_among(levels)}
    if len(words) > MOST_BLANK_WORDS:
        return None
    cells = {
        read_text(v)[:2] for levels in all_levels for v in levels if v not in words
    }
    for table in tables:
        if j not in table.schema.levels:
            values = np.unique(dense(table.values[:, [j]]))
            some = values[~np.isnan(values)][: MOST_CODES + 1].tolist()
            cells |= {(table.schema.kind(j), value) for value in some}
    kinds = {kind for kind, _ in cells}
    is_measured = len(kinds) == 1 and (len(cells) > MOST_CODES or not words)
    return (kinds.pop(), tuple(sorted(words))) if is_measured else None


def _recode(table: Table, common: Schema) -> Table:
    levels = table.schema.levels
    stale = [j for j in levels if levels[j] != common.levels[j]]
    values = table.values.copy() if stale else table.values
    for j in stale:
        position = {level: i for i, level in enumerate(common.levels[j])}
        lookup = np.array([*map(position.get, levels[j]), np.nan])
        values[:, j] = lookup[integer_codes(values[:, j])]
    return Table(values, common)


def stack_tables(tables: Sequence[Table]) -> Table:
    """Join the rows of tables, after aligning them."""
    aligned = align_tables(tables, is_settled=True)
    return Table(stack_rows([table.values for table in aligned]), aligned[0].schema)


def drop_unused_levels(table: Table) -> Table:
    """Return a table whose schema lists only the categories that its rows hold."""
    if not table.schema.levels:
        return table
    values, levels = table.values.copy(), {}
    for j, names in table.schema.levels.items():
        filled = ~np.isnan(values[:, j])
        used, values[filled, j] = np.unique(values[filled, j], return_inverse=True)
        levels[j] = tuple(names[int(code)] for code in used)
    return Table(values, replace(table.schema, levels=levels))
