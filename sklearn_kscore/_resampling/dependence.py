"""Measure how far the dependence between ordered rows reaches.

Each measure is an autocorrelation time in rows. The columns' own autocorrelations are
the surest in a short series. The tested features show dependence that no column has by
itself. Interleaved series, such as one per store, show theirs once they are separated.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft

from .._core.matrices import dense
from .._core.memory import slices
from .._core.permutation.labelings import membership
from .._core.scores import normal_scores
from .._features.bank import Bank, choose_slices
from .._features.cells import Cells
from .._features.maps import FeatureMap, Pilot, Rows
from .._features.moments import Products, RowSum, Whitened, WhitenedLength
from .._features.ranks import Location, Ranks, Spread
from .._features.slices.base import Units
from .._features.tallies import Tallied
from .._features.views import Encoded
from .._input.reading.alignment import stack_tables
from .._input.reading.tables import Table
from .._sources.chunks import encoded_width
from .._sources.layout import pilot_capacity
from .._typing import Floats, Ints
from .spectrum import Spectrum, Time

# To bound the time, a column of text gives a series for this many of its commonest
# categories. The others are among the tested features.
_MOST_LEVELS = 4
# Features are summed in at most this many steps per shortest sample. That is five for
# the shortest block, so a quicker dependence could not lengthen the blocks.
MOST_STEPS = 512


def series_of(column: Floats, is_text: bool) -> Iterator[Floats]:
    """Yield the series in which a column's autocorrelation is measured.

    The first marks the filled cells. Text then gives an indicator for each common
    category, and numbers give their normal scores and the squares of those.
    """
    filled = ~np.isnan(column)
    yield filled * 1.0
    if is_text:
        counts: Ints = np.bincount(
            column[filled].astype(np.intp), minlength=_MOST_LEVELS
        )
        for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]:
            yield (column == code) * 1.0
        return
    scores = normal_scores(column)
    yield scores
    yield scores**2


def autocorrelations(series: Sequence[Floats]) -> Floats:
    """Return some series' mean autocorrelations from lag 0 on; 0 if none varies."""
    n_lags = min(map(len, series)) // 2 * 2
    sums, total = np.zeros(n_lags), 0
    for values in series:
        if np.ptp(values) > 0:
            size = fft.next_fast_len(len(values) + n_lags, real=True)
            spectrum = fft.rfft((values - values.mean()) / values.std(), size)
            sums += fft.irfft(np.abs(spectrum) ** 2, size)[:n_lags]
            total += len(values)
    return sums / max(total, 1)


def autocorrelation_time(series: Sequence[Floats]) -> float:
    """Estimate the integrated autocorrelation time that some series share."""
    return integrated_time(autocorrelations(series))


def integrated_time(correlations: Floats) -> float:
    """Sum `autocorrelations` by Geyer's initial monotone sequence.

    Independent noise on top of a slow process lowers that sum, but the dependence still
    reaches as far, and blocks must cover that distance. So the result is at least twice
    the mean lag, weighted by the autocorrelations. For an autoregressive series without
    added noise, the two estimates nearly agree.
    """
    pairs = np.minimum.accumulate(correlations.reshape(-1, 2).sum(axis=1))
    pairs = pairs[pairs > 0]
    integrated = max(2 * float(pairs.sum()) - 1, 1)
    mean_lag = 4 * float(np.arange(len(pairs)) @ pairs) / integrated
    return max(integrated, 2 * mean_lag)


def times_of_features(tables: Sequence[Table]) -> list[Time]:
    """Return the longest time of each kind of feature that the test uses.

    Each kind has a search of its own, so that many slices do not drown a few columns.
    """
    pilot, step = _pilot(tables), -(-min(map(len, tables)) // MOST_STEPS)
    rules = [entry.rule for entry in choose_slices(Tallied.of(pilot.table))]
    maps, bank = _maps(pilot), Bank(rules)
    owners = [*maps.values(), [rules[i].columns for at in bank.places for i in at]]
    spectra, ends = (
        [Spectrum(len(own)) for own in owners],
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
    for spectrum, own in zip([*spectra, pooled], [*owners, [()]], strict=True):
        time, at = spectrum.longest_time(step)
        if spectrum is spectra[-1] and time.sure:
            # A small slice may be a single burst, whose spectrum suits any long time.
            time = time._replace(sure=min(time.sure, float(sizes[at])))
        columns = dict.fromkeys(own[at] if time.likely else ())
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
