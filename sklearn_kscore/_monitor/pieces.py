"""Add up the pieces in which a window arrives, and count repeated rows once.

While a window's rows are kept, it is measured anew with each piece. Otherwise the sums
are added, and the sketch estimates how much of a piece came before.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from .._features.cells import Cells
from .._features.slices.copies import Copies
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._storage import stored
from .._typing import Floats
from .calendar import LASTING
from .summaries import Size, Sketches, Summaries, sketch_of
from .windows import Window

# A monitor keeps the sums of so many windows, and rows of the latest within so many
# bytes. Both are budgets of memory.
SUMMED, ROW_BYTES = 28, 2**21
# Equal rows came twice unless chance gives as many this often.
_BY_CHANCE = 1e-3


@stored("Received")
@dataclass(frozen=True)
class Received:
    """What has arrived of a window. `prints` are the fingerprints of its pieces.

    With its `rows` go their `times`, and the `rules` as they were before it.
    """

    size: int
    values: Floats
    sketch: Sketches
    prints: frozenset[int] = frozenset()
    rows: Table | None = None
    times: Any = None
    rules: Any = None

    @property
    def window(self) -> Window | None:
        """Its rows, if they are kept."""
        rows = self.rows
        return None if rows is None else Window(rows.values, rows.schema, self.times)

    @property
    def sums(self) -> "Received":
        """The same without the rows."""
        return replace(self, rows=None, times=None, rules=None)


def row_hashes(window: Window, *, is_timed: bool = True) -> NDArray[np.uint64]:
    """Return a hash of each row with its time."""
    values = np.c_[window.values, window.times * is_timed]
    return Copies(()).hashes(Cells(Table(values, window.schema)))


def _is_repeat(is_known: Any, share_of_copies: float) -> bool:
    """Tell whether more rows are known than rows that are alike by nature explain."""
    chance = binom.sf(is_known.sum() - 1, len(is_known), min(share_of_copies, 1))
    return bool(chance < _BY_CHANCE)


def _numbered(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], float]:
    """Give each copy of a row a hash of its own. Also return the share of copies."""
    order, ranks = np.argsort(hashes), np.empty(len(hashes), np.uint64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
    return hashes + ranks, float((np.sum(ranks > 0) + np.sum(ranks == 1)) / len(ranks))


def add_piece(
    summaries: Summaries, old: Received | None, piece: Window
) -> tuple[Window, frozenset[int]] | None:
    """Return the rows to measure, and the fingerprints; None if nothing is new."""
    hashes = row_hashes(piece := summaries.matched(piece))
    prints = frozenset([int(hashes.sum())])
    if old is None:
        return piece, prints
    if prints <= old.prints:
        return None
    if (earlier := old.window) is None:
        has_news = _new_share(summaries, old, piece)
        return (piece, prints | old.prints) if has_news else None
    known = row_hashes(earlier)
    (before, copied), (now, copied_now) = _numbered(known), _numbered(hashes)
    is_new = np.ones(len(piece), bool)
    if _is_repeat(np.isin(hashes, known), max(copied, copied_now)):
        is_new = ~np.isin(now, before)
    if not is_new.any():
        return None
    total = int(np.r_[known, hashes[is_new]].sum())
    table = stack_tables([earlier, piece.take(is_new)])
    times = np.r_[earlier.times, piece.times[is_new]]
    order = np.argsort(times, kind="stable")
    rows = Window(table.values[order], table.schema, times[order])
    return summaries.matched(rows), prints | old.prints | {total}


def _new_share(summaries: Summaries, old: Received, piece: Window) -> float:
    """Estimate the share of a piece that a window's sums lack."""
    hashes, known = summaries.hashes(piece), old.sketch[1:][old.sketch[1:] > 0]
    if sketch_of(hashes)[0] == old.sketch[0] > 0:
        return 0
    copied = max(old.values[summaries.n_counts - 1] / old.size, _numbered(hashes)[1])
    is_known = np.isin(hashes[hashes <= known.max(initial=0)], known)
    if not _is_repeat(is_known, copied):
        return 1
    if np.isin(known, hashes).all() and len(piece) > old.size:
        return 1 - old.size / len(piece)
    return float(1 - is_known.mean())


def measured(
    summaries: Summaries, old: Received | None, rows: Window, prints: frozenset[int]
) -> Received:
    """Measure what `add_piece` gave, and add it to the sums if no rows were kept."""
    values, sketch = summaries.measure(rows)
    new = Received(len(rows), values, sketch, prints)
    if old is None or old.rows is not None:
        return replace(new, rows=Table(rows.values, rows.schema), times=rows.times)
    share = _new_share(summaries, old, rows)
    size = old.size + round(share * new.size)
    if size == new.size and share < 1:  # it holds all the earlier rows
        return new
    n = summaries.n_counts
    values = (old.values * old.size + values * (size - old.size)) / size
    values[:n] = np.minimum(old.values[:n] + share * new.values[:n], size)
    if isinstance(summaries.rules[-1], Size):
        values[-1] = np.log(size)
    hashes = np.r_[old.sketch[1:], summaries.hashes(rows)]
    return Received(size, values, sketch_of(hashes[hashes > 0]), prints)


def within_budget(received: dict[int, Received]) -> dict[int, Received]:
    """Keep the latest windows, with the rows of the last few while they fit."""
    kept, room = {}, ROW_BYTES
    for age, key in enumerate(sorted(received, reverse=True)[:SUMMED]):
        record = received[key]
        if record.rows is not None:
            texts = record.rows.schema.levels.values()
            room -= record.rows.values.nbytes + record.times.nbytes
            room -= sum(len(name) + 8 for names in texts for name in names)
        kept[key] = record if room >= 0 and age < LASTING else record.sums
    return kept
