"""Bring tables to one schema: columns matched by name, categories by value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.matrices import stack_rows
from .tables import Schema, Table
from .warn import warn_user

_KIND_WORDS = {"number": "numbers", "date": "dates", "text": "text or categories"}


def match_columns(table: Table, wanted: Schema) -> Table:
    """Put `table`'s columns in the order of `wanted`, and check what they hold."""
    schema = table.schema
    if schema.names and wanted.names and schema.names != wanted.names:
        table = _reorder(table, wanted.names)
    elif schema.n_columns != wanted.n_columns:
        raise ValueError(
            "The samples must have the same columns; one has "
            f"{wanted.n_columns} and another has {schema.n_columns}."
        )
    schema = table.schema
    for j in sorted({*schema.levels, *schema.dates, *wanted.levels, *wanted.dates}):
        if schema.kind(j) != wanted.kind(j) and j not in schema.empty | wanted.empty:
            levels = schema.levels.get(j) or wanted.levels.get(j)
            example = f", such as {_telling_level(levels)!r}" if levels else ""
            first, second = sorted([schema.kind(j), wanted.kind(j)])
            raise ValueError(
                f"Column {(wanted if wanted.names else schema).name(j)!r} holds "
                f"{_KIND_WORDS[first]} in one table and {_KIND_WORDS[second]} in "
                f"another{example}. Give it one type in both."
            )
    return table


def _reorder(table: Table, names: tuple[str, ...]) -> Table:
    schema = table.schema
    position = {name: j for j, name in enumerate(schema.names or ())}
    if unmatched := sorted(set(names) ^ set(position)):
        more = f" and {len(unmatched) - 10} more" if len(unmatched) > 10 else ""
        raise ValueError(
            "The samples must have the same columns; these are not in all of them: "
            f"{', '.join(map(repr, unmatched[:10]))}{more}."
        )
    order = [position[name] for name in names]
    new = np.argsort(order).tolist()
    reordered = Schema(
        len(names),
        names,
        {new[j]: levels for j, levels in schema.levels.items()},
        frozenset(new[j] for j in schema.dates),
        frozenset(new[j] for j in schema.empty),
    )
    return Table(table.values[:, order], reordered)


def _is_number(level: str) -> bool:
    try:
        return bool(np.isfinite(float(level)))
    except ValueError:
        return False


def _telling_level(levels: tuple[str, ...]) -> str:
    """Return the value that most likely kept a column from being read as numbers."""
    return next((level for level in levels if not _is_number(level)), levels[0])


def align_tables(tables: Sequence[Table]) -> list[Table]:
    """Return the tables with one schema, in the first one's column order."""
    common = tables[0].schema
    matched = []
    for table in tables:
        matched.append(match_columns(table, common))
        own = matched[-1].schema
        common = Schema(
            common.n_columns,
            common.names or own.names,
            own.levels | common.levels,
            common.dates | own.dates,
            common.empty & own.empty,
        )
    levels = {
        j: tuple(
            sorted({v for table in matched for v in table.schema.levels.get(j, ())})
        )
        for j in common.levels
    }
    common = replace(common, levels=levels)
    return [_recode(table, common) for table in matched]


def _recode(table: Table, common: Schema) -> Table:
    own = table.schema.levels
    stale = [j for j in own if own[j] != common.levels[j]]
    values = table.values.copy() if stale else table.values
    for j in stale:
        position = {level: i for i, level in enumerate(common.levels[j])}
        lookup = np.array([*(position[level] for level in own[j]), np.nan])
        values[:, j] = lookup[np.nan_to_num(values[:, j], nan=-1).astype(np.intp)]
    return Table(values, common)


def stack_tables(tables: Sequence[Table]) -> Table:
    """Join the rows of tables, after aligning them."""
    aligned = align_tables(tables)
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


def warn_of_numbers_in_text(schema: Schema) -> None:
    """Warn of measurements that were read as text, where most of them would be lost."""
    for j, levels in schema.levels.items():
        if len(levels) <= 20:
            continue
        some = (*levels[:: len(levels) // 20], *levels[:3], *levels[-3:])
        numbers = [level for level in some if _is_number(level.replace(",", "."))]
        # Text that is all digits is a code or an ID, and rightly a category.
        if 2 * len(numbers) > len(some) and not all(map(str.isdigit, some)):
            warn_user(
                f"Column {schema.name(j)!r} looks numeric but holds text, such as "
                f"{_telling_level(levels)!r}, so its values count as unordered "
                "categories. Convert it to numbers."
            )
