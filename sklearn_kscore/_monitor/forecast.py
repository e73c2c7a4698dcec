"""Forecast each summary from its season and its recent level, and score the errors.

Each summary takes the simplest model that clearly forecasts it best. A past window is
left out of its own forecast, of that choice and of the errors' variance, and its recent
level comes from earlier windows. Its score is thus comparable with a new window's.

Moving sums of the errors show a change that is slight but lasts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, xlogy

from .._storage import stored
from .._typing import Bools, Floats, Ints
from .calendar import LASTING, Clock, Seasons
from .summaries import Size, Summaries

# The recent level is a weighted mean of earlier windows, with one of these half-lives.
_HALF_LIVES = (6.0, 1.5)
# Each further part of a model must raise twice the log likelihood by this much, which
# chance does about once in a hundred. A summary within this factor of its sampling
# variance has nothing left to explain.
_PENALTY, _STEADY = 6.0, 1.15
# After a lasting change, a model is chosen anew if its squared errors grew this much.
_MISFIT = 3
# An error follows a t distribution, whose degrees of freedom fall as its variance grows
# beyond chance. The number of rows always does vary more, and gets fixed ones. These
# figures are empirical, from benchmarks/monitor.py.
_LEAST_DF, _MOST_DF, _FALL, _SIZE_DF = 3, 30, 4, 15
# The numbers of windows in a moving sum.
_LENGTHS = (2, 4, 8)
# One window counts for at most this many standard deviations in a sum.
_MOST_Z = 3
# These bound the time: the summaries that are summed, and the draws of the sums' null.
_MOST_FOLLOWED, _DRAWS = 300, 2000


class Series(NamedTuple):
    """Windows in order: their keys, their numbers of rows, and their summaries."""

    keys: Ints
    sizes: Floats
    values: Floats

    @classmethod
    def of(cls, clock: Clock, keys: Any, sizes: Any, values: Any) -> "Series":
        """Correct the summary of the size for days of 23 and 25 hours."""
        series = cls(np.array(keys), np.array(sizes, np.float64), np.array(values))
        series.values[:, -1] -= np.log(clock.stretch(series.keys).clip(0.01))
        return series

    def take(self, at: Any) -> "Series":
        """Return some of the windows."""
        return Series(self.keys[at], self.sizes[at], self.values[at])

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

    @property
    def scores(self) -> Floats:
        """Each window's evidence, pooled over the summaries."""
        return np.asarray(logsumexp(self.evidence, axis=-1))


class Models(NamedTuple):
    """The ways to forecast the summaries: each season with each level.

    `cuts` are the keys at which lasting changes began. No level reaches across one.
    The `muted` summaries are not judged, since their new normal is still being learned.
    """

    summaries: Summaries
    clock: Clock
    seasons: Seasons
    cuts: tuple[int, ...] = ()
    muted: tuple[int, ...] = ()

    def forecasts(
        self, past: Series, keys: Ints, columns: Ints
    ) -> Iterator[tuple[int, Floats]]:
        """Yield each model's number of parts, and its forecast of some summaries."""
        n_counts = int(np.searchsorted(columns, self.summaries.n_counts))
        counts, means = np.s_[:, :n_counts], np.s_[:, n_counts:]
        totals = past.values[:, columns].astype(np.float64)
        totals[means] *= past.sizes[:, None]

        def pooled(weights: Floats, totals: Floats) -> Floats:
            """Pool the past windows, into odds for counts and into means for others."""
            n_rows, sums = (weights @ past.sizes)[:, None], weights @ totals
            odds = (sums[counts] + 0.5) / ((n_rows - sums[counts]).clip(0) + 0.5)
            return np.hstack([odds, sums[means] / n_rows])

        def as_shares(rates: Floats) -> Floats:
            return np.hstack([rates[counts] / (1 + rates[counts]), rates[means]])

        others = keys[:, None] != past.keys
        levels = [(w, pooled(w, totals)) for w in self._levels(past.keys, keys, others)]
        for season in self.seasons.values():
            phases = self.clock.phases(season, past.keys)
            is_like = others & (self.clock.phases(season, keys)[:, None] == phases)
            usual, n_parts = pooled(_or_else(is_like, others), totals), len(season) > 1
            yield n_parts, as_shares(usual)
            present, places = np.unique(phases, return_inverse=True)
            by_phase = as_shares(pooled(1.0 * (present[:, None] == phases), totals))
            for weights, seen in levels:
                # The level is how far those windows lay from their own seasons.
                due = pooled(weights, by_phase[places] * past.sizes[:, None])
                odds = usual[counts] * seen[counts] / due[counts]
                moved = np.hstack([odds, usual[means] + seen[means] - due[means]])
                yield n_parts + 1, as_shares(moved)

    def _levels(self, past: Ints, keys: Ints, others: Bools) -> Iterator[Floats]:
        """Yield the weights of the past windows in each kind of level."""
        regimes, before = (np.searchsorted(self.cuts, k, "right") for k in (keys, past))
        regime = _or_else(others & (regimes[:, None] == before), others)
        if self.cuts:
            yield regime
        ages = np.searchsorted(past, keys)[:, None] - np.arange(len(past))
        # The first windows of a regime look forwards, for want of earlier ones.
        earlier = regime * (ages > 0)
        near = np.where(earlier.sum(axis=1, keepdims=True) > 1, earlier, regime)
        for half_life in _HALF_LIVES:
            weights = near * 0.5 ** (np.abs(ages).clip(0, 200) / half_life)
            yield weights / weights.max(axis=1, keepdims=True)

    def gaps(self, series: Series, expected: Floats, columns: Ints) -> Floats:
        """Return how far some summaries are from a forecast, in units of chance."""
        rules, n_counts = self.summaries.rules, self.summaries.n_counts
        n_here = int(np.searchsorted(columns, n_counts))
        gaps = deviations(series.values[:, columns], series.sizes, expected, n_here)
        gaps[:, columns == n_counts - 1] /= np.sqrt(2)  # copies come in pairs
        if len(columns) and isinstance(rules[columns[-1]], Size):
            # Chance is set by the rows that were due, however few arrived.
            gaps[:, -1] *= np.sqrt(np.exp(expected[:, -1]) / series.sizes)
        return gaps

    def standardised(
        self,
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
        dispersion = np.maximum(excess, excess[..., self.summaries.leaders])
        df = _LEAST_DF + min(_MOST_DF, n_others) / (1 + _FALL * dispersion)
        if isinstance(self.summaries.rules[-1], Size):
            due = np.exp(expected[:, -1]) / usual_size
            spreads[:, -1] = np.sqrt(1 + excess[..., -1] * due)
            df[..., -1] = min(_SIZE_DF, n_others)
        z = gaps / spreads
        z[:, list(self.muted)] = 0
        evidence = (df + 1) / 2 * np.log1p(z**2 / df) + self.summaries.log_priors
        return ForecastErrors(expected, gaps, z, evidence)


def _or_else(weights: Any, fallback: Any) -> Floats:
    has_any = weights.any(axis=1, keepdims=True)
    return np.asarray(np.where(has_any, weights, fallback), dtype=np.float64)


def deviations(values: Floats, sizes: Floats, means: Floats, n_counts: int) -> Floats:
    """Return signed roots of the binomial deviance for counts, and z for the means."""
    n, p = sizes[:, None], means[..., :n_counts]
    k = values[:, :n_counts].astype(np.float64)
    deviance = 2 * (xlogy(k, k / (n * p)) + xlogy(n - k, (n - k) / (n * (1 - p))))
    roots = np.sign(k - n * p) * np.sqrt(np.maximum(deviance, 0))
    z = (values[:, n_counts:] - means[..., n_counts:]) * np.sqrt(n)
    return np.hstack([roots, z])


@stored("Forecast")
@dataclass(frozen=True)
class Forecast:
    """Each summary's `choice` of model, and the centre and variance of its errors.

    `means` are the forecasts of the first model, which has no season and no level.
    `scores` are those of the past windows in order, and `size` is their mean size.
    """

    choice: Ints
    means: Floats
    centres: Floats
    variances: Floats
    size: float
    scores: Floats

    @classmethod
    def of(
        cls, models: Models, series: Series, is_used: Bools
    ) -> tuple["Forecast", ForecastErrors]:
        """Learn from the windows that are used. Return the errors of all windows."""
        past, n = series.take(is_used), int(is_used.sum())
        every = np.arange(series.values.shape[1])

        def left_out(expected: Floats, columns: Ints) -> list[Floats]:
            """Return the forecast, its gaps, and their moments without each window."""
            gaps = models.gaps(series, expected, columns)
            # A last row, which leaves no window out, is for the future.
            used = np.vstack([gaps * is_used[:, None], np.zeros(len(columns))])
            count = n - np.r_[is_used, False][:, None]
            centres = (used.sum(axis=0) - used) / count
            squares = (used**2).sum(axis=0) - used**2 - count * centres**2
            return [expected, gaps, centres, squares.clip(0) / (count - 1)]

        best = left_out(next(models.forecasts(past, series.keys, every))[1], every)
        expected, gaps, centres, variances = best
        unsteady = np.flatnonzero(variances[-1] > _STEADY)
        losses, choice = variances[:, unsteady], np.zeros(len(every), np.intp)
        richer = islice(models.forecasts(past, series.keys, unsteady), 1, None)
        for i, (n_parts, forecast) in enumerate(richer, 1):
            tried = left_out(forecast, unsteady)
            loss = tried[-1] * np.exp(_PENALTY * n_parts / n)
            is_better, losses = loss < losses, np.minimum(loss, losses)
            choice[unsteady[is_better[-1]]] = i
            for kept, new in zip(best, tried, strict=True):
                old = kept[:, unsteady]
                kept[:, unsteady] = np.where(is_better[: len(new)], new, old)
        for cut in models.cuts:
            # A change may also end a season, and then the older windows chose wrongly.
            is_after = series.keys >= cut
            is_new, is_old = is_used & is_after, is_used & ~is_after
            if is_new.sum() < LASTING or not is_old.any():
                continue
            misfit = (gaps[is_new] ** 2).mean(axis=0)
            usual = (gaps[is_old] ** 2).mean(axis=0)
            lost = np.flatnonzero(misfit > _MISFIT * np.maximum(usual, 1))
            rivals = models.forecasts(past, series.keys, lost)
            for i, (_, forecast) in enumerate(rivals):
                loss = (models.gaps(series, forecast, lost)[is_new] ** 2).mean(axis=0)
                at = lost[is_better := loss < misfit[lost]]
                choice[at], misfit[at] = i, loss[is_better]
                expected[np.ix_(is_after, at)] = forecast[np.ix_(is_after, is_better)]
            expected, gaps, centres, variances = left_out(expected, every)
        size = float(past.sizes.mean())
        errors = models.standardised(
            series.sizes, size, expected, gaps - centres[:-1], variances[:-1], n - 1
        )
        scores = np.sort(errors.scores[is_used])
        (means,) = next(models.forecasts(past, series.keys[-1:] + 1, every))[1]
        return cls(choice, means, centres[-1], variances[-1], size, scores), errors

    def expect(self, models: Models, past: Series, keys: Ints, columns: Ints) -> Floats:
        """Forecast some summaries in any windows, each by the model that it chose."""
        choice = self.choice[columns]
        n_needed = choice.max(initial=0) + 1
        needed = islice(models.forecasts(past, keys, columns), n_needed)
        return np.asarray(np.choose(choice, [forecast for _, forecast in needed]))

    def errors(self, models: Models, past: Series, window: Series) -> ForecastErrors:
        """Return the errors of one new window, given the ordinary ones before it."""
        expected, columns = self.means[None].copy(), np.flatnonzero(self.choice)
        expected[:, columns] = self.expect(models, past, window.keys, columns)
        gaps = models.gaps(window, expected, np.arange(len(self.choice))) - self.centres
        errors = models.standardised(
            window.sizes, self.size, expected, gaps, self.variances, len(self.scores)
        )
        return ForecastErrors._make(part[0] for part in errors)

    def season(self, models: Models) -> str:
        """Name the season that most prior weight chose; "" if hardly any did."""
        n_levels = 1 + len(_HALF_LIVES) + bool(models.cuts)
        weights = np.exp(models.summaries.log_priors)
        votes = np.bincount(self.choice // n_levels, weights, len(models.seasons))
        votes[0] = 0.02  # chance gives less than this
        return list(models.seasons)[votes.argmax()]


@stored("MovingSums")
@dataclass(frozen=True)
class MovingSums:
    """The `followed` summaries, their sums' `scales` by length, and the sums' null."""

    followed: Ints
    scales: Floats
    null: Floats
    in_history: Floats

    @classmethod
    def of(cls, summaries: Summaries, z: Floats, seed: int) -> "MovingSums":
        """Calibrate on the past windows' z-scores: in their order, and shuffled."""
        is_followed = np.array([rule.is_followed for rule in summaries.rules])
        order = np.argsort(-summaries.log_priors, kind="stable")
        followed = order[is_followed[order]][:_MOST_FOLLOWED]
        z, n = np.clip(z[:, followed], -_MOST_Z, _MOST_Z), len(z)
        drawn = np.random.default_rng(seed).integers(n, size=(_LENGTHS[-1], _DRAWS))
        null, in_history, scales = np.zeros(_DRAWS), np.zeros(n), []
        for length in _LENGTHS:
            root = np.sqrt(length)
            sums = sum(np.roll(z, lag, axis=0) for lag in range(length)) / root
            # Where neighbouring windows are alike, their sums reach further.
            scale = np.maximum(np.sqrt((sums**2).mean(axis=0)), 1)
            in_history = np.maximum(in_history, np.abs(sums / scale).max(axis=1))
            shuffled = sum(z[rows] for rows in drawn[:length]) / root
            null = np.maximum(null, np.abs(shuffled).max(axis=1))
            # New windows also share the error of the history's mean.
            scales.append(scale * np.sqrt(length * (1 + length / n)))
        return cls(followed, np.array(scales), np.sort(null), in_history)

    def extended(self, recent: Floats, z: Floats) -> Floats:
        """Add a window's z-scores to those of the latest ones."""
        latest = np.clip(z[self.followed], -_MOST_Z, _MOST_Z)
        return np.vstack([recent, latest])[-_LENGTHS[-1] :]

    def judge(self, recent: Floats) -> tuple[float, int, int, bool]:
        """Return the p-value, the summary, the sum's length, and whether it rose."""
        sums = np.array([recent[-n:].sum(axis=0) for n in _LENGTHS]) / self.scales
        sums[np.greater(_LENGTHS, len(recent))] = 0
        i, j = np.unravel_index(np.abs(sums).argmax(), sums.shape)
        top, null = abs(sums[i, j]), self.null
        pvalue = (1 + np.count_nonzero(null >= top)) / (1 + len(null))
        pvalue *= np.exp(-max(top**2 - null[-1] ** 2, 0) / 2)
        pvalue = np.maximum(pvalue, np.mean(self.in_history >= top))
        return float(pvalue), int(self.followed[j]), _LENGTHS[i], bool(sums[i, j] > 0)
