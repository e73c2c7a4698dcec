"""Run tasks on the chunks of streams, one after the other in this process."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import count
from operator import add
from typing import Any, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._input.reading.columns import is_dask
from .._input.reading.streams import ONLY_ONCE, Stream, with_progress
from .._typing import Floats, TableLike
from .chunks import Task

T = TypeVar("T")


class StreamChunks:
    """The `Chunks` of LazyFrames and datasets. A table in memory is one chunk."""

    keeps_order = True
    changed = (
        "A sample gave other rows, or another order, when it was read again. Its files "
        "must not change, and a query with a join, a grouping or a random step must "
        f"end with a sort. {ONLY_ONCE}"
    )

    def __init__(
        self, samples: Sequence[TableLike], owners: Sequence[str], verbose: int
    ) -> None:
        if any(map(is_dask, samples)) and any(isinstance(s, Stream) for s in samples):
            raise TypeError(
                "A Dask collection cannot be compared with a streamed table."
            )
        self._samples, self._owners, self._verbose = samples, owners, verbose
        # The rows of each sample's chunks, which the first pass finds.
        self._sizes: list[list[int]] = [[] for _ in samples]

    def select(self, tables: Sequence[int]) -> "StreamChunks":
        owners = [self._owners[i] for i in tables]
        chunks = StreamChunks([self._samples[i] for i in tables], owners, self._verbose)
        chunks._sizes = [self._sizes[i] for i in tables]
        return chunks

    def _read(self, i: int) -> Iterator[TableLike]:
        sample, known, sizes = self._samples[i], self._sizes[i], []
        if not isinstance(sample, Stream):
            yield sample
            return
        what = f"{'Comparing' if known else 'Reading'} {self._owners[i]}"
        for chunk in with_progress(iter(sample), what, sum(known), self._verbose):
            sizes.append(len(chunk))
            if known and len(sizes) > len(known):
                break
            yield chunk
        if known and sizes != known:
            raise ValueError(self.changed)
        self._sizes[i] = sizes

    def fold(
        self, task: Task[T], arguments: Sequence[Any] | None, join: Callable[[T, T], T]
    ) -> list[T]:
        given = iter(arguments or count())
        return [
            reduce(join, map(task, self._read(i), given))
            for i in range(len(self._samples))
        ]

    def per_row(
        self, task: Task[Any], arguments: Sequence[Any], sizes: list[int]
    ) -> Any:
        return LazyScores(partial(self._joined, task, arguments), sum(sizes))

    def _joined(self, task: Task[Any], arguments: Sequence[Any]) -> Floats:
        parts = self.fold(lambda *pair: [task(*pair)], arguments, add)
        return np.concatenate(reduce(add, parts))


class LazyScores(NDArrayOperatorsMixin):
    """One number per row, which is computed when it is first used as an array."""

    ndim, dtype = 1, np.dtype(np.float64)

    def __init__(self, make: Callable[[], Floats], size: int) -> None:
        self._make, self.shape, self.size = make, (size,), size

    @cached_property
    def _array(self) -> Floats:
        return self._make()

    def compute(self) -> Floats:
        """Return the numbers. The first call reads all rows once more."""
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._array.astype(dtype or self.dtype, copy=bool(copy))

    def __array_ufunc__(
        self, ufunc: Any, method: str, *inputs: Any, **options: Any
    ) -> Any:
        arrays = (x.compute() if isinstance(x, LazyScores) else x for x in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self._array, name)

    def __getitem__(self, at: Any) -> Any:
        return self._array[at]

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"<{self.size:,} scores, which are computed when they are used>"
