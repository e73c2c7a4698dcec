"""How much each row counts when the samples are described."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from .._input.reading.tables import Table
from .._typing import Floats, Ints
from .bins import BinAssignment
from .chunks import Sums, chunk_labels
from .layout import ChunkTask, Layout
from .samples import Samples

# Gives the labels and the weights of one chunk's rows.
_Reader = Callable[[], tuple[Ints, Floats]]


@dataclass(frozen=True)
class Balance:
    """The `labels` and `weights` of the pilot's rows, and readers for all other rows.

    With strata, the weights give both samples the same mix of them.
    """

    layout: Layout
    labels: Ints
    weights: Floats
    _readers: Sequence[_Reader]

    @classmethod
    def of(cls, samples: Samples, layout: Layout, second: int = 1) -> "Balance":
        """Weigh the rows by the design. Sample `second` is set against the rest."""
        labels, weights = (layout.design.labels == second) * 1, layout.weights
        by_unit = np.ones(len(labels))
        if weights is None and samples.strata is not None:
            by_unit = np.abs(layout.design.contrasts(labels[:, None] * 1.0))[:, 0]
        sizes = list(chain(*samples.source.chunk_sizes))
        readers: Iterable[_Reader]
        if weights is not None or samples.strata is not None:
            readers = (partial(_binned, labels, by_unit, a) for a in layout.assignments)
        elif samples.labels is None:
            chunks = zip(chunk_labels(samples.source), sizes, strict=True)
            readers = (partial(_of_rows, int(c == second), n) for c, n in chunks)
        else:
            parts = np.split(samples.labels, np.cumsum(sizes)[:-1])
            readers = (partial(_of_rows, part, len(part)) for part in parts)
        weights = by_unit[layout.units] if weights is None else weights
        return cls(layout, labels[layout.units], weights, list(readers))

    def add_up(self, function: Callable[[Table, Ints, Floats], Sums]) -> Sums:
        """Add up a function of rows, their labels and their weights, over all rows."""
        if not self.layout.scores_other_rows:
            return function(self.layout.pilot, self.labels, self.weights)
        return self.layout.add_up(partial(_apply, function), self._readers)

    def take_along(self, function: Callable[[Table, Ints, Floats], Sums]) -> ChunkTask:
        """Let the next pass over the rows add up such a function too."""
        self.layout.pending.append(ChunkTask(partial(_apply, function), self._readers))
        return self.layout.pending[-1]


def _of_rows(labels: Ints | int, n_rows: int) -> tuple[Ints, Floats]:
    return np.broadcast_to(labels, n_rows), np.ones(n_rows)


def _binned(labels: Ints, by_bin: Floats, rows: BinAssignment) -> tuple[Ints, Floats]:
    bins, used = rows()
    return labels[bins], by_bin[bins] * used if rows.weights is None else rows.weights


def _apply(
    function: Callable[[Table, Ints, Floats], Sums], chunk: Table, read: _Reader
) -> Sums:
    return function(chunk, *read()) if len(chunk) else {}
