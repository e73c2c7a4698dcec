"""Read a polars LazyFrame or a pyarrow dataset in chunks, as often as needed."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw

from ..._typing import TableLike

# The most rows and cells in a chunk, a memory budget. A source with no more cells than
# that is taken into memory.
CHUNK_ROWS, CHUNK_CELLS = 2**16, 2**22
# A pass shows its progress once it has taken so many seconds.
_PATIENCE = 10
ONLY_ONCE = (
    "A source that can be read only once must first be written to Parquet files, or "
    "be read into memory."
)


def is_stream(data: object) -> bool:
    """Tell whether `data` is a polars LazyFrame or a pyarrow dataset."""
    datasets = sys.modules.get("pyarrow.dataset")
    is_dataset = datasets is not None and isinstance(data, datasets.Dataset)
    return is_dataset or nw.dependencies.is_polars_lazyframe(data)


def as_stream(data: TableLike) -> TableLike:
    """Wrap a source that can be streamed. Any other table stays as it is."""
    kind = type(data).__name__
    if isinstance(data, Iterator) or kind in ("RecordBatchReader", "Scanner"):
        raise TypeError(f"Cannot take a {kind}. {ONLY_ONCE}")
    if nw.dependencies.is_polars_lazyframe(data):
        version = nw.dependencies.get_polars().__version__
        if [*map(int, version.split(".")[:2])] < [1, 37]:
            raise ImportError(
                f"Streaming needs polars 1.37 or later; {version} would skip a damaged "
                "file in silence. Upgrade it, or collect the LazyFrame."
            )
    return Stream(data) if is_stream(data) else data


class Stream:
    """The `columns` of a source. Its chunks begin at the same rows in every pass."""

    def __init__(self, source: Any, columns: Sequence[str] | None = None) -> None:
        self._source, self._is_polars = source, hasattr(source, "collect_schema")
        self._opened: Iterator[Any] | None = None
        with self._reading():
            schema = source.collect_schema() if self._is_polars else source.schema
        self._all = list(schema.names() if self._is_polars else schema.names)
        self.columns = self._all if columns is None else list(columns)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        kind = "LazyFrame" if self._is_polars else "dataset"
        polars = nw.dependencies.get_polars()
        panics = (polars.exceptions.PanicException,) if self._is_polars else ()
        try:
            yield
        except (Exception, *panics) as error:
            cause = "A file may be damaged or missing, or have other columns."
            cause = ONLY_ONCE if "OneShot" in str(error) else cause
            raise ValueError(f"The {kind} cannot be read: {error}\n{cause}") from error

    def drop(self, columns: Sequence[str]) -> "Stream":
        """Return the stream without some columns."""
        return self.select([name for name in self.columns if name not in columns])

    def select(self, columns: Sequence[str]) -> "Stream":
        """Return the stream of some columns. The others are not read."""
        return Stream(self._source, columns)

    def where(self, column: str, value: Any) -> "Stream":
        """Return the stream of the rows that have one value in a column."""
        library = sys.modules["polars" if self._is_polars else "pyarrow.dataset"]
        at = self._all.index(column)
        cells = library.nth(at) if self._is_polars else library.field(column)
        return Stream(self._source.filter(cells == value), self.columns)

    def _batches(self, size: int) -> Iterator[Any]:
        """Yield the library's own batches, after one that has no rows."""
        source = self._source
        if self._is_polars:
            polars = nw.dependencies.get_polars()
            source = source.select(polars.nth(*map(self._all.index, self.columns)))
            yield nw.from_native(polars.DataFrame(schema=source.collect_schema()))
            yield from map(nw.from_native, source.collect_batches(chunk_size=size))
            return
        # With threads, pyarrow reads hundreds of megabytes ahead of a slow consumer.
        ahead = {"batch_readahead": 1, "fragment_readahead": 1, "use_threads": False}
        datasets = sys.modules["pyarrow.dataset"]
        if isinstance(getattr(source, "format", None), datasets.ParquetFileFormat):
            # By default, the bytes of many row groups are read ahead.
            ahead["fragment_scan_options"] = datasets.ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True
            )
        batches = source.to_batches(columns=self.columns, batch_size=size, **ahead)
        yield nw.from_native(source.schema.empty_table().select(self.columns))
        yield from (nw.from_arrow(batch, backend="pyarrow") for batch in batches)

    def _chunks(self) -> Iterator[Any]:
        size = max(min(CHUNK_ROWS, CHUNK_CELLS // max(len(self.columns), 1)), 1)
        with self._reading():
            batches, n_held, is_first = self._batches(size), 0, True
            held = [next(batches)]
            for batch in batches:
                held, n_held = [*held, batch], n_held + len(batch)
                while n_held >= size:
                    rows, n_held, is_first = nw.concat(held), n_held - size, False
                    yield rows[:size].to_native()
                    held = [rows[size:]]
            if n_held or is_first:
                yield nw.concat(held).to_native()

    def __iter__(self) -> Iterator[TableLike]:
        """Yield at least one frame. All but the last have equally many rows."""
        chunks, self._opened = self._opened or self._chunks(), None
        return chunks

    def in_memory(self, most_cells: float | None = None) -> TableLike:
        """Return all rows as a frame if they are few, and else this stream itself.

        The next pass goes on from the chunks that were read to find that out.
        """
        chunks, first, n_cells = iter(self), [], 0
        for chunk in chunks:
            first.append(chunk)
            n_cells += len(chunk) * len(self.columns)
            if n_cells > (most_cells or CHUNK_CELLS):
                self._opened = chain(iter(first), chunks)
                return self
        return nw.concat(list(map(nw.from_native, first))).to_native()


def with_progress(
    chunks: Iterator[Any], what: str, n_rows: int | None, verbose: int = 0
) -> Iterator[Any]:
    """Yield the chunks, and count their rows on standard error if that takes long."""
    due, done, is_shown = time.monotonic() + (0 if verbose else _PATIENCE), 0, False
    total = f" of {n_rows:,}" if n_rows else ""
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        line = f"\r{what}: {done:,}{total} rows"
        if time.monotonic() >= due:
            due, is_shown = time.monotonic() + 1, True
            print(line, end="", file=sys.stderr, flush=True)
    if is_shown:
        print(line, file=sys.stderr)
