"""Forecast each summary from its season and its recent level, and score the errors.

Each summary takes the simplest model that clearly forecasts it best. A past window is
left out of its own forecast, of that choice and of the errors' variance, and its recent
level comes from earlier windows. Its score is thus comparable with a new window's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, xlogy

from .._storage import stored
from .._typing import Bools, Floats, Ints
from .rules import Size
from .seasons import Season
from .summaries import Summaries
from .windows import Clock

# The recent level is a weighted mean of earlier windows, with one of these half-lives.
_HALF_LIVES = (6.0, 1.5)
# Each further part of a model must raise twice the log likelihood by this much, which
# chance does about once in a hundred. A summary within this factor of its sampling
# variance has nothing left to explain.
_PENALTY, _STEADY = 6.0, 1.15
# An error follows a t distribution, whose degrees of freedom fall as its variance grows
# beyond chance. The number of rows always does vary more, and gets fixed ones. These
# figures are empirical, from benchmarks/monitor.py.
_LEAST_DF, _MOST_DF, _FALL, _SIZE_DF = 3, 30, 4, 15


class Series(NamedTuple):
    """Windows in order: their keys, their numbers of rows, and their summaries."""

    keys: Ints
    sizes: Floats
    values: Floats

    def take(self, at: Any) -> "Series":
        """Return some of the windows."""
        return Series(self.keys[at], self.sizes[at], self.values[at])

    def per_duration(self, clock: Clock) -> "Series":
        """Correct the summary of the size for days of 23 and 25 hours."""
        values = self.values.copy()
        values[:, -1] -= np.log(clock.stretch(self.keys).clip(0.01))
        return self._replace(values=values)

    def then(self, later: "Series") -> "Series":
        """Append other windows."""
        return Series._make(map(np.concatenate, zip(self, later, strict=True)))


class ForecastErrors(NamedTuple):
    """For each window and summary: the forecast, its error, and the evidence.

    `gaps` are the errors in units of sampling alone, and `z` in those of past errors.
    """

    expected: Floats
    gaps: Floats
    z: Floats
    evidence: Floats

    def of(self, i: int) -> "ForecastErrors":
        """Return those of one window, without the first axis."""
        return ForecastErrors._make(part[i] for part in self)

    @property
    def scores(self) -> Floats:
        """Each window's evidence, pooled over the summaries."""
        return np.asarray(logsumexp(self.evidence, axis=-1))


@stored("Models")
@dataclass(frozen=True)
class Models:
    """The ways to forecast: each season with each level.

    `cuts` are the keys at which lasting changes began. No level reaches across one.
    """

    clock: Clock
    seasons: Sequence[Season]
    cuts: tuple[int, ...] = ()

    def forecasts(
        self, past: Series, keys: Ints, columns: Ints, n_counts: int
    ) -> Iterator[tuple[int, Floats]]:
        """Yield each model's number of parts, and its forecast of some summaries."""
        n_shares = int(np.searchsorted(columns, n_counts))
        totals = past.values[:, columns].astype(np.float64)
        totals[:, n_shares:] *= past.sizes[:, None]

        def rates(weights: Floats, sums: Floats) -> Floats:
            """Return odds for the counts, and means for the other summaries."""
            rows = (weights @ past.sizes)[:, None]
            own, counts = weights @ sums, slice(n_shares)
            own[:, counts] = (own[:, counts] + 0.5) / (
                (rows - own[:, counts]).clip(0) + 0.5
            )
            own[:, n_shares:] /= rows
            return np.asarray(own)

        def shares(odds: Floats) -> Floats:
            odds = odds.copy()
            odds[:, :n_shares] /= 1 + odds[:, :n_shares]
            return odds

        others = keys[:, None] != past.keys
        levels = [(w, rates(w, totals)) for w in self._levels(past.keys, keys, others)]
        for season in self.seasons:
            own, theirs = (season.phases(self.clock, k) for k in (keys, past.keys))
            usual = rates(_or_else(others & (own[:, None] == theirs), others), totals)
            yield season.n_phases > 1, shares(usual)
            present, places = np.unique(theirs, return_inverse=True)
            fitted = shares(rates(1.0 * (present[:, None] == theirs), totals))[places]
            for weights, seen in levels:
                # The level is how far those windows lay from their own seasons.
                due, moved = rates(weights, fitted * past.sizes[:, None]), usual.copy()
                moved[:, :n_shares] *= seen[:, :n_shares] / due[:, :n_shares]
                moved[:, n_shares:] += seen[:, n_shares:] - due[:, n_shares:]
                yield 1 + (season.n_phases > 1), shares(moved)

    def _levels(self, past: Ints, keys: Ints, others: Bools) -> Iterator[Floats]:
        own, theirs = (np.searchsorted(self.cuts, k, "right") for k in (keys, past))
        stretch = _or_else(others & (own[:, None] == theirs), others)
        if self.cuts:
            yield stretch
        ages = np.searchsorted(past, keys)[:, None] - np.arange(len(past))
        for half_life in _HALF_LIVES:
            # The first windows of a stretch look forwards, for want of earlier ones.
            earlier = stretch * (ages > 0)
            near = _or_else(earlier * (earlier.sum(axis=1, keepdims=True) > 1), stretch)
            weights = near * 0.5 ** (np.abs(ages).clip(0, 200) / half_life)
            yield weights / weights.max(axis=1, keepdims=True)


def _or_else(weights: Any, fallback: Any) -> Floats:
    has_any = weights.any(axis=1, keepdims=True)
    return np.asarray(np.where(has_any, weights, fallback), dtype=np.float64)


@stored("Forecast")
@dataclass(frozen=True)
class Forecast:
    """Each summary's `choice` of model, and the centre and variance of its errors.

    `means` are the forecasts of the first model, which has no season and no level.
    `scores` are those of the past windows in order, and `size` is their mean size.
    """

    models: Models
    choice: Ints
    means: Floats
    centres: Floats
    variances: Floats
    size: float
    scores: Floats

    @classmethod
    def of(
        cls, summaries: Summaries, models: Models, series: Series, is_used: Bools
    ) -> tuple["Forecast", ForecastErrors]:
        """Learn from the windows that are used. Return the errors of all windows."""
        past, n = series.take(is_used), int(is_used.sum())
        every, n_counts = np.arange(series.values.shape[1]), summaries.n_counts

        def errors_of(expected: Floats, columns: Ints) -> list[Floats]:
            """Return the errors, and their centre and variance without each window."""
            x = _gaps(summaries, series, expected, columns)
            # A last row, which leaves no window out, is for the future.
            own = np.vstack([x * is_used[:, None], np.zeros(len(columns))])
            count = n - np.r_[is_used, False][:, None]
            centres = (own.sum(axis=0) - own) / count
            squares = (own**2).sum(axis=0) - own**2 - count * centres**2
            return [expected, x, centres, squares.clip(0) / (count - 1)]

        plain = next(models.forecasts(past, series.keys, every, n_counts))[1]
        best = errors_of(plain, every)
        columns = np.flatnonzero(best[3][-1] > _STEADY)
        losses, choice = best[3][:, columns], np.zeros(len(every), np.intp)
        candidates = models.forecasts(past, series.keys, columns, n_counts)
        for i, (n_parts, expected) in enumerate(candidates):
            if n_parts:
                own = errors_of(expected, columns)
                loss = own[3] * np.exp(_PENALTY * n_parts / n)
                is_better, losses = loss < losses, np.minimum(loss, losses)
                choice[columns[is_better[-1]]] = i
                for kept, new in zip(best, own, strict=True):
                    kept[:, columns] = np.where(
                        is_better[: len(new)], new, kept[:, columns]
                    )
        expected, x, centres, variances = best
        size = float(past.sizes.mean())
        errors = standardised(
            summaries,
            series.sizes,
            size,
            expected,
            x - centres[:-1],
            variances[:-1],
            n - 1,
        )
        scores = np.sort(errors.scores[is_used])
        means = next(models.forecasts(past, series.keys[-1:] + 1, every, n_counts))[1][
            0
        ]
        return cls(
            models, choice, means, centres[-1], variances[-1], size, scores
        ), errors

    def errors(
        self, summaries: Summaries, past: Series, window: Series
    ) -> ForecastErrors:
        """Return the errors of one new window, given the ordinary ones before it."""
        expected, columns = self.means[None].copy(), np.flatnonzero(self.choice)
        others = self.models.forecasts(past, window.keys, columns, summaries.n_counts)
        for i, (_, own) in enumerate(others):
            is_chosen = self.choice[columns] == i
            expected[:, columns[is_chosen]] = own[:, is_chosen]
        gaps = self.gaps(summaries, window, expected)
        n = len(self.scores)
        return standardised(
            summaries, window.sizes, self.size, expected, gaps, self.variances, n
        )

    def gaps(self, summaries: Summaries, series: Series, expected: Floats) -> Floats:
        """Return how far all summaries are from their forecasts, less the usual."""
        every = np.arange(len(self.choice))
        return _gaps(summaries, series, expected, every) - self.centres

    def of_one(self, summaries: Summaries, past: Series, keys: Ints, i: int) -> Floats:
        """Forecast one summary in any windows."""
        every = self.models.forecasts(past, keys, np.array([i]), summaries.n_counts)
        return next(islice(every, self.choice[i], None))[1][:, 0]

    def season(self, summaries: Summaries) -> Season:
        """Return the season that most prior weight chose; none if hardly any did."""
        n_levels = 1 + len(_HALF_LIVES) + bool(self.models.cuts)
        seasons = self.models.seasons
        weights = np.exp(summaries.log_priors)
        votes = np.bincount(self.choice // n_levels, weights, len(seasons))
        votes[0] = 0.02  # chance gives less than this
        return seasons[int(votes.argmax())]


def deviations(values: Floats, sizes: Floats, means: Floats, n_counts: int) -> Floats:
    """Return how far each window's summaries are from `means`, in units of chance."""
    n, p = sizes[:, None], means[..., :n_counts]
    k = values[:, :n_counts].astype(np.float64)
    deviance = 2 * (xlogy(k, k / (n * p)) + xlogy(n - k, (n - k) / (n * (1 - p))))
    roots = np.sign(k - n * p) * np.sqrt(np.maximum(deviance, 0))
    return np.hstack(
        [roots, (values[:, n_counts:] - means[..., n_counts:]) * np.sqrt(n)]
    )


def _gaps(
    summaries: Summaries, series: Series, expected: Floats, columns: Ints
) -> Floats:
    """Return how far some summaries are from their forecasts, in units of chance."""
    n_shares = int(np.searchsorted(columns, summaries.n_counts))
    gaps = deviations(series.values[:, columns], series.sizes, expected, n_shares)
    gaps[:, columns == summaries.n_counts - 1] /= np.sqrt(2)  # copies come in pairs
    if len(columns) and isinstance(summaries.rules[columns[-1]], Size):
        # Chance is set by the rows that were due, however few arrived.
        gaps[:, -1] *= np.sqrt(np.exp(expected[:, -1]) / series.sizes)
    return gaps


def standardised(
    summaries: Summaries,
    sizes: Floats,
    usual_size: float,
    expected: Floats,
    gaps: Floats,
    variances: Floats,
    n_others: int,
) -> ForecastErrors:
    """Scale the gaps. The variance beyond chance grows with a window's rows."""
    excess = np.maximum(variances - 1, 0)
    spreads = np.sqrt(1 + excess * (sizes / usual_size)[:, None])
    # A tail of an overdispersed column may look steady, so its leader counts too.
    dispersion = np.maximum(excess, excess[..., summaries.leaders])
    df = _LEAST_DF + min(_MOST_DF, n_others) / (1 + _FALL * dispersion)
    if isinstance(summaries.rules[-1], Size):
        due = np.exp(expected[:, -1]) / usual_size
        spreads[:, -1] = np.sqrt(1 + excess[..., -1] * due)
        df[..., -1] = min(_SIZE_DF, n_others)
    z = gaps / spreads
    return ForecastErrors(
        expected, gaps, z, (df + 1) / 2 * np.log1p(z**2 / df) + summaries.log_priors
    )
