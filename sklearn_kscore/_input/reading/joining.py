"""Stack the user's samples for the user's own estimator, in the type that they have."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..._core.columns import integer_codes
from ..._core.matrices import is_sparse, stack_rows
from ..._typing import TableLike
from .cells import FIRST_LONG, MICROSECONDS_END
from .columns import as_narwhals, is_pandas_vector
from .headers import order_of
from .tables import Table, read_table


def join_samples(given: Sequence[TableLike], pooled: Table) -> TableLike:
    """Return all rows. `pooled` is how the test reads them."""
    first = given[0]
    if all(map(is_sparse, given)) and len(first.shape) == 2:
        return first if len(given) == 1 else type(first)(sparse.vstack(list(given)))
    frames = [as_narwhals(sample) for sample in given]
    libraries = {None if frame is None else frame.implementation for frame in frames}
    if len(libraries) == 1 and None not in libraries:
        return _join_frames(first, frames, pooled)
    tables = [read_table(sample, literal=True) for sample in given]
    if not any(table.schema.levels or table.schema.dates for table in tables):
        is_named = len(libraries) > 1
        return pooled.values if is_named else stack_rows([t.values for t in tables])
    if len(libraries) > 1:
        raise ValueError(
            "With your own estimator, samples that hold text or dates must all be of "
            "one type: pandas, polars, pyarrow or arrays."
        )
    is_typed = all(isinstance(s, np.ndarray) and s.dtype == first.dtype for s in given)
    return stack_rows(
        [np.asarray(s, dtype=None if is_typed else object) for s in given]
    )


def _join_frames(first: TableLike, frames: list[Any], pooled: Table) -> TableLike:
    if len(frames) == 1 and isinstance(frames[0], nw.DataFrame):
        return first
    is_vector = all(isinstance(frame, nw.Series) for frame in frames)
    frames = [
        f.alias(pooled.schema.name(0)).to_frame() if isinstance(f, nw.Series) else f
        for f in frames
    ]
    names = frames[0].columns
    for i, frame in enumerate(frames):
        if frame.columns != names:
            frame = frame[:, order_of([*map(str, names)], [*map(str, frame.columns)])]
            frames[i] = frame.rename(dict(zip(frame.columns, names, strict=True)))
    frames = [nw.maybe_reset_index(frame) for frame in frames]
    dtypes = zip(*(frame.schema.dtypes() for frame in frames), strict=True)
    for j, types in enumerate(dtypes):
        if len(set(types)) > 1 or types[0] == nw.Categorical:
            parts = [frame[:, j] for frame in frames]
            parts = _in_one_type(parts) or _as_read(parts, pooled, j)
            frames = [f.with_columns(p) for f, p in zip(frames, parts, strict=True)]
    if frames[0].implementation.is_pyarrow():
        # Some types are one to narwhals, such as string and large_string.
        tables = [frame.to_native() for frame in frames]
        fields = [field.with_nullable(True) for field in tables[0].schema]
        schema = nw.dependencies.get_pyarrow().schema(fields)
        frames = [nw.from_native(table.cast(schema)) for table in tables]
    joined = nw.maybe_reset_index(nw.concat(frames))
    dtype = joined.schema.dtypes()[0]
    # A vector of documents stays a vector, but one of numbers becomes a table.
    is_number = dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean
    if not is_vector or is_number:
        return joined.to_native()
    series = joined[:, 0].to_native()
    if is_pandas_vector(first):
        is_index = isinstance(first, nw.dependencies.get_pandas().Index)
        return type(first)(series, name=first.name) if is_index else series.array
    return series


def _in_one_type(parts: list[Any]) -> list[Any] | None:
    """Cast each sample's part of a column to a type that holds them all, if any."""
    dtypes = [part.dtype for part in parts]
    if _is_categorical(parts) and parts[0].implementation.is_pandas_like():
        # Only pandas has categories that are not text, and it compares them by value.
        natives = [part.to_native().astype("category").cat for part in parts]
        lists = [native.categories for native in natives]
        if len({names.inferred_type for names in lists if len(names)}) != 1:
            return None
        shared, is_ordered = lists[0].append(lists[1:]).unique(), natives[0].ordered
        recoded = [n.set_categories(shared, ordered=is_ordered) for n in natives]
        return [nw.from_native(native, series_only=True) for native in recoded]
    if all(dtype == nw.Enum for dtype in dtypes):
        union = nw.Enum(list(dict.fromkeys(c for t in dtypes for c in t.categories)))
        return [part.cast(nw.String).cast(union) for part in parts]
    if all(dtype in (nw.Categorical, nw.Enum, nw.String) for dtype in dtypes):
        return [part.cast(nw.String).cast(nw.Categorical) for part in parts]
    if all(dtype.is_numeric() for dtype in dtypes):
        is_whole = all(p.dtype.is_integer() and not p.null_count() for p in parts)
        filled = [p for p in parts if p.dtype.is_integer() and p.null_count() < len(p)]
        size = max((abs(int(e)) for p in filled for e in (p.min(), p.max())), default=0)
        if size < (2**63 if is_whole else FIRST_LONG):
            return [part.cast(nw.Int64 if is_whole else nw.Float64) for part in parts]
    return None


def _is_categorical(parts: list[Any]) -> bool:
    return any(part.dtype in (nw.Categorical, nw.Enum) for part in parts)


def _as_read(parts: list[Any], pooled: Table, j: int) -> list[Any]:
    """Rebuild each sample's part of column `j` from what the test read."""
    schema, library = pooled.schema, parts[0].implementation
    cells, dtype = pooled.values[:, j], None
    if j in schema.levels:
        shown = [schema.show(j, level) for level in schema.levels[j]]
        cells = np.array([*shown, None])[integer_codes(cells)].tolist()
        dtype = None if library.is_pandas_like() else nw.String
    elif j in schema.dates:
        is_far = (np.abs(cells) >= MICROSECONDS_END).any()
        factor, unit = (1e3, "ms") if is_far else (1e6, "us")
        cells = np.round(cells * factor).astype(f"M8[{unit}]")
    whole = nw.new_series(parts[0].name, cells, dtype, backend=library)
    if j in schema.levels and _is_categorical(parts):
        whole = whole.cast(nw.Categorical)
    starts = np.cumsum([0, *map(len, parts)]).tolist()
    return [nw.maybe_reset_index(whole[i:k]) for i, k in pairwise(starts)]
