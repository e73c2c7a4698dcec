"""Take in new rows whatever is wrong with their columns, and say what is."""

from collections.abc import Collection
from dataclasses import replace

import narwhals.stable.v2 as nw
import numpy as np

from .._core.columns import integer_codes
from .._format import format_share, quote
from .._input.reading.alignment import KIND_WORDS, readable_levels, select_columns
from .._input.reading.columns import as_narwhals
from .._input.reading.headers import find_names
from .._input.reading.tables import Schema
from .._report.findings.finding import Finding
from .._typing import TableLike
from .explain import whole_window
from .incidents import CERTAIN
from .windows import Window


def flattened(X: TableLike) -> TableLike:
    """Turn a frame's cells that hold several values, such as lists, into text."""
    if not isinstance(frame := as_narwhals(X), nw.DataFrame):
        return X
    backend, texts = nw.get_native_namespace(frame), []
    for name, dtype in frame.schema.items():
        may_nest = dtype.is_nested() or dtype == nw.Object
        cells = frame.get_column(name).to_list() if may_nest else []
        if any(isinstance(cell, list | dict) for cell in cells):
            words = [cell if cell is None else str(cell) for cell in cells]
            texts.append(nw.new_series(name, words, backend=backend))
    return frame.with_columns(*texts).to_native() if texts else X


def blanked(columns: Collection[int], window: Window) -> Window:
    """Return a window in which some columns are empty."""
    if not columns:
        return window
    schema, values, gone = window.schema, window.values.copy(), frozenset(columns)
    values[:, list(gone)] = np.nan
    levels = {j: names for j, names in schema.levels.items() if j not in gone}
    schema = replace(schema, levels=levels, empty=schema.empty | gone)
    return Window(values, replace(schema, dates=schema.dates - gone), window.times)


def conformed(
    window: Window, wanted: Schema, ignored: Collection[int]
) -> tuple[Window, list[Finding]]:
    """Return a window with the `wanted` columns, and findings on those that differ.

    A column that is gone is empty, and so is a cell that is not of its column's kind.
    """
    names, found = window.schema.names, []

    def notice(name: str, fault: str, share: float = 1.0) -> None:
        text = f"the column {name} {fault}"
        found.append(whole_window(text, "column", CERTAIN, share, (name,)))

    if names and wanted.names and names != wanted.names:
        order = find_names(wanted.names, names)
        for j in sorted(set(range(len(names))) - set(order)):
            if share := np.mean(~np.isnan(window.values[:, j])):
                notice(names[j], "is new", float(share))
        gone = [j for j, at in enumerate(order) if at < 0]
        for j in set(gone) - set(ignored):
            notice(wanted.names[j], "is missing")
        table = select_columns(window, order, wanted.names)  # -1 takes any cells
        window = blanked(gone, Window(table.values, table.schema, window.times))
    if window.schema.n_columns != wanted.n_columns:
        return window, found  # without names, reading it raises the error
    window = blanked(ignored, window)
    schema, values = window.schema, window.values.copy()
    levels, gone = dict(schema.levels), []
    for j in range(schema.n_columns):
        is_bad, what = np.isinf(values[:, j]), "infinity"
        if schema.kind(j) != wanted.kind(j) != "text" and j not in wanted.empty:
            is_bad, what = ~np.isnan(values[:, j]), KIND_WORDS[schema.kind(j)]
            if j in levels:
                read = np.array(readable_levels(j, schema, wanted), np.float64)
                is_bad = np.r_[np.isinf(read), False][integer_codes(values[:, j])]
                example = (
                    levels.pop(j)[int(np.isinf(read).argmax())] if len(read) else ""
                )
                what = f"text such as {quote(example[:40])}"
                values[:, j] = np.r_[read, np.nan][integer_codes(values[:, j])]
            gone.append(j)
        if is_bad.any():
            values[is_bad, j], share = np.nan, float(is_bad.mean())
            had = KIND_WORDS[wanted.kind(j)]
            fault = f"has {what} in {format_share(share)} of the rows, and had {had}"
            notice(wanted.name(j), fault, share)
    dates = (schema.dates - set(gone)) | (wanted.dates & set(gone))
    schema = replace(schema, levels=levels, dates=dates)
    return Window(values, schema, window.times), found
