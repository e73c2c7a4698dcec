"""Measure how far the dependence between ordered rows reaches.

The measure is the autocorrelation time in rows, from the spectrum of some features. It
is taken on each column, and on the tested features, which show dependence that no
column has by itself. Many short series that take turns in one table, such as one per
store, hide theirs until they are separated: by a column of codes, or else by a lag at
which the rows repeat themselves.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.signal import correlate

from .._core.columns import column_basis
from .._core.matrices import dense
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._features.bank import Bank, choose_slices
from .._features.cells import Cells
from .._features.maps import Encoded, FeatureMap, Pilot, Rows
from .._features.moments import (
    Location,
    Products,
    Ranks,
    RowSum,
    Spread,
    Whitened,
    WhitenedLength,
)
from .._features.slices.base import Units
from .._features.tallies import Tallied
from .._input.notes import add_detail
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._sources.chunks import encoded_width, pilot_capacity
from .._typing import Floats, Ints
from .spectrum import Spectrum, Time

# To bound the time, a column of text gives a series for this many of its commonest
# categories. The others are among the tested features.
_MOST_LEVELS = 4
# Features are summed in at most this many steps per shortest sample. That is five for
# the shortest block, so a quicker dependence could not lengthen the blocks.
_MOST_STEPS = 512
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
        for of_sample in codes:
            order = np.argsort(of_sample, kind="stable")
            is_same = of_sample[order][1:] == of_sample[order][:-1]
            starts = np.flatnonzero(np.r_[True, ~is_same])
            lengths = np.diff(np.r_[starts, len(of_sample)])
            wanted = np.unique(lengths[lengths >= _FEWEST_ROWS])
            rows.append([order[np.c_[:n] + starts[lengths == n]] for n in wanted])
            parts.append(np.diff(order)[is_same])
        steps = np.concatenate(parts)
        # Half of the rows must continue a series. The tested features already show
        # the dependence of series that are this long, or lie one after another.
        if 2 * len(steps) < sum(map(len, codes)):
            return None
        step = float(np.median(steps))
        if step <= max(min(map(len, codes)) / _MOST_STEPS, 1):
            return None
        return cls(words, step, float(steps.std() / steps.mean()), rows)

    def time(self, features: Sequence[Floats], n_searches: int) -> Time:
        """Return the longest time in rows, given each sample's features by column."""
        spectrum = Spectrum(features[0].shape[1])
        for values, by_length in zip(features, self.rows, strict=True):
            for rows in by_length:
                spectrum.add(values[rows])
        return spectrum.longest_time(self.step, n_searches)[0]


def times_of_column(
    tables: Sequence[Table],
    j: int,
    coded: Sequence[Interleaving] | None,
    n_columns: int,
) -> list[Time]:
    """Return one of `n_columns`' time, and then its times within interleaved series.

    Those are the `coded` ones, and any that a period shows. None looks for neither.
    """
    schema, subject = tables[0].schema, f"Column {tables[0].schema.name(j)!r}"
    # The k-th commonest category may differ between the samples. Pooling them is still
    # sound, because they are expected to have the same dependence.
    basis = partial(
        column_basis, most_levels=_MOST_LEVELS, least_rows=0, with_value=False
    )
    features = [
        np.array([*basis(Cells(table)[j], j in schema.levels)]).T for table in tables
    ]
    spectrum = Spectrum(features[0].shape[1])
    for values in features:
        spectrum.add(values[:, None])
    times = [spectrum.longest_time(1, n_columns)[0]._replace(subject=subject)]
    if coded is not None:
        by_form = zip(*(values.T for values in features), strict=True)
        ways = {way.words: way for way in (*coded, *map(_by_period, by_form)) if way}
        for words, way in ways.items():
            time = way.time(features, n_columns * len(ways))
            times.append(time._replace(subject=f"{subject}, {words},"))
    return times


def by_codes(tables: Sequence[Table], columns: Sequence[int]) -> list[Interleaving]:
    """Return the series that columns' repeated values mark, the most regular first."""
    name = tables[0].schema.name
    tried = (
        Interleaving.of(f"within each {name(j)!r}", [Cells(t)[j] for t in tables])
        for j in columns
    )
    found = sorted(filter(None, tried), key=lambda way: way.unevenness)
    if len(found) > _MOST_CODES:
        add_detail(
            f"{len(found)} columns could tell interleaved series apart. Only the "
            f"{_MOST_CODES} whose values take turns most regularly were tried."
        )
    return found[:_MOST_CODES]


def _by_period(series: Sequence[Floats]) -> Interleaving | None:
    """Return the series that the sharpest peak of the autocorrelations marks.

    A peak counts by how far it exceeds the size of the lowest autocorrelation before
    it. That leaves out a smooth decay, and a wave, whose troughs match its peaks.
    """
    sizes = list(map(len, series))
    n_lags = min(sizes) // _FEWEST_ROWS
    varying = [
        (values - values.mean()) / values.std() for values in series if np.ptp(values)
    ]
    if n_lags < 2 or not varying:
        return None
    products = [correlate(z, z, method="fft")[len(z) :][:n_lags] for z in varying]
    lags = np.sum(products, axis=0) / sum(map(len, varying))
    # Bartlett's standard errors, and the universal threshold for that many lags.
    errors = np.sqrt((1 + 2 * np.cumsum(lags[:-1] ** 2)) / sum(sizes))
    peaks = (lags[1:] - np.abs(np.minimum.accumulate(lags[:-1]))) / errors
    if peaks.max() < np.sqrt(2 * np.log(sum(sizes))):
        return None
    period = int(peaks.argmax()) + 2
    codes = [np.arange(n) % period for n in sizes]
    return Interleaving.of(f"read in steps of {period:,} rows", codes)


def times_of_features(tables: Sequence[Table]) -> list[Time]:
    """Return the longest time of each kind of feature that the test uses.

    Each kind has a search of its own, so that many slices do not drown a few columns.
    """
    pilot, step = _pilot(tables), -(-min(map(len, tables)) // _MOST_STEPS)
    rules = [entry.rule for entry in choose_slices(Tallied.of(pilot.table))]
    maps, bank = _maps(pilot), Bank(rules)
    owners = [*maps.values(), [rules[i].columns for at in bank.places for i in at]]
    spectra, ends = (
        [Spectrum(len(sources)) for sources in owners],
        np.cumsum([*map(len, owners)]),
    )
    # A dependence may be too weak to show in any one direction, and yet add up.
    pooled, whitened = Spectrum(1), pilot.fitted(Whitened) if maps else None
    pilot.forget()
    sizes = np.zeros(len(rules))
    for table in tables if ends[-1] else ():
        sums = np.empty((len(table) // step, ends[-1]), np.float32)
        for cut in slices(len(sums), step * int(ends[-1]), 2**22):
            rows = Rows(table.take(slice(cut.start * step, cut.stop * step)))
            units = Units(np.arange(len(rows)) // step, len(rows) // step)
            adder = membership(units.of_rows, units.count)
            parts = [adder @ rows[features] for features in maps]
            parts += bank.blocks(Cells(rows.table), units)
            sums[cut] = np.hstack(list(map(dense, parts)))
        by_kind = np.split(sums, ends[:-1], axis=1)
        sizes += by_kind[-1].sum(axis=0)
        for kind, spectrum, part in zip([*maps, bank], spectra, by_kind, strict=True):
            spectrum.add(part[:, None])
            if kind is whitened:
                pooled.add(part[:, :, None])
    times = []
    for spectrum, sources in zip([*spectra, pooled], [*owners, [()]], strict=True):
        time, at = spectrum.longest_time(step)
        if spectrum is spectra[-1] and time.sure:
            # A small slice may be a single burst, whose spectrum suits any long time.
            time = time._replace(sure=min(time.sure, float(sizes[at])))
        columns = dict.fromkeys(sources[at] if time.likely else ())
        names = " with ".join(repr(tables[0].schema.name(j)) for j in columns)
        times.append(time._replace(subject=f"Column {names}" if names else "The table"))
    return times


def _pilot(tables: Sequence[Table]) -> Pilot:
    # The seed is fixed, so that the blocks do not depend on random_state.
    rng = np.random.default_rng(0)
    most = pilot_capacity(encoded_width(tables[0])) // len(tables)
    parts = [table.take(rng.permutation(len(table))[:most]) for table in tables]
    rows = stack_tables(parts)
    return Pilot(rows.take(rng.permutation(len(rows))), shape_terms=0)


def _maps(pilot: Pilot) -> dict[FeatureMap, list[tuple[int, ...]]]:
    """Return the panel's smooth features, with the columns behind each one."""
    sources = pilot.fitted(Encoded).encoder.sources
    if not len(sources):
        return {}
    maps: dict[FeatureMap, list[tuple[int, ...]]] = {
        pilot.fitted(Location): list(zip(sources.tolist())),
        pilot.fitted(Spread): list(zip(sources[pilot.fitted(Ranks).graded].tolist())),
    }
    if (products := pilot.fitted(Products)).applies:
        maps[products] = list(map(tuple, sources[products.correlations.pairs].tolist()))
        for kind in RowSum, Whitened, WhitenedLength:
            maps[pilot.fitted(kind)] = [()] * pilot.values(kind).shape[1]
    return {features: owners for features, owners in maps.items() if owners}
