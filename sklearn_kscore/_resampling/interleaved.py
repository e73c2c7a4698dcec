"""Find series that take turns in one table, such as one per store, and separate them.

Many short series hide their dependence from any measure that reads the rows in order.
A column of codes tells them apart, or else a lag at which the rows repeat themselves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._features.cells import Cells
from .._input.notes import add_note
from .._input.reading.tables import Table
from .._typing import Floats, Ints
from .dependence import MOST_STEPS
from .spectrum import Spectrum, Time

# The most columns that are tried as codes, a time budget.
_MOST_CODES = 8
# A series needs three rows to have a slow and a quick frequency.
_FEWEST_ROWS = 3


class Interleaving(NamedTuple):
    """Series within each sample's rows.

    `step` is the usual distance between a series' rows, and `unevenness` the relative
    spread of that distance. `rows` has, for each sample, one array of shape (steps,
    series) for each length that its series have.
    """

    words: str
    step: float
    unevenness: float
    rows: list[list[Ints]]

    @classmethod
    def of(cls, words: str, codes: Sequence[Floats | Ints]) -> "Interleaving | None":
        """Take rows with equal codes for a series; None if that shows nothing new."""
        rows, parts = [], []
        for own in codes:
            order = np.argsort(own, kind="stable")
            is_same = own[order][1:] == own[order][:-1]
            starts = np.flatnonzero(np.r_[True, ~is_same])
            lengths = np.diff(np.r_[starts, len(own)])
            wanted = np.unique(lengths[lengths >= _FEWEST_ROWS])
            rows.append([order[np.c_[:n] + starts[lengths == n]] for n in wanted])
            parts.append(np.diff(order)[is_same])
        steps = np.concatenate(parts)
        # Half of the rows must continue a series. The tested features already show
        # the dependence of series that are this long, or lie one after another.
        if 2 * len(steps) < sum(map(len, codes)):
            return None
        step = float(np.median(steps))
        if step <= max(min(map(len, codes)) / MOST_STEPS, 1):
            return None
        return cls(words, step, float(steps.std() / steps.mean()), rows)

    def time(self, features: Sequence[Floats], n_searches: int) -> Time:
        """Return the longest time in rows, given each sample's features by column."""
        spectrum = Spectrum(features[0].shape[1])
        for values, own in zip(features, self.rows, strict=True):
            for rows in own:
                spectrum.add(values[rows])
        return spectrum.longest_time(self.step, n_searches)[0]


def by_codes(tables: Sequence[Table], columns: Sequence[int]) -> list[Interleaving]:
    """Return the series that columns' repeated values mark, the most regular first."""
    name = tables[0].schema.name
    tried = (
        Interleaving.of(f"within each {name(j)!r}", [Cells(t)[j] for t in tables])
        for j in columns
    )
    found = sorted(filter(None, tried), key=lambda own: own.unevenness)
    if len(found) > _MOST_CODES:
        add_note(
            f"{len(found)} columns could tell interleaved series apart. Only the "
            f"{_MOST_CODES} whose values take turns most regularly were tried."
        )
    return found[:_MOST_CODES]


def by_period(correlations: Floats, sizes: Sequence[int]) -> Interleaving | None:
    """Return the series that the sharpest peak of the autocorrelations marks.

    A peak counts by how far it exceeds the size of the lowest autocorrelation before
    it. That leaves out a smooth decay, and a wave, whose troughs match its peaks.
    """
    lags = correlations[1 : len(correlations) // _FEWEST_ROWS + 1]
    if len(lags) < 2:
        return None
    # Bartlett's standard errors, and the universal threshold for that many lags.
    errors = np.sqrt((1 + 2 * np.cumsum(lags[:-1] ** 2)) / sum(sizes))
    peaks = (lags[1:] - np.abs(np.minimum.accumulate(lags[:-1]))) / errors
    if peaks.max() < np.sqrt(2 * np.log(sum(sizes))):
        return None
    period = int(peaks.argmax()) + 2
    codes = [np.arange(n) % period for n in sizes]
    return Interleaving.of(f"read in steps of {period:,} rows", codes)
