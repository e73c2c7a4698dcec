"""Find lasting changes in a history, by binary segmentation.

A step is tested beside the season and a quadratic trend, which a growing column gives
its spread. The null distribution comes from a wild bootstrap of whole blocks of
residuals, since neighbouring windows may be alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtr

from .._report.findings.finding import Finding
from .._storage import stored
from .._typing import Floats, Ints
from .forecast import Series, deviations
from .summaries import Summaries

# A change is lasting, and becomes the new normal, after this many windows.
LASTING = 7
# A step is reported at this level. It is strict because the bootstrap is approximate.
_LEVEL = 0.02
# These bound the time: the steps that are tried at first, and the bootstrap's draws.
_MOST_STEPS, _DRAWS = 40, 399
# The bootstrap gives its signs to about this many blocks.
_BLOCKS = 12
# A window that lies this many robust deviations from its neighbours is pulled in.
_FARTHEST = 3


@stored("Change")
@dataclass(frozen=True, eq=False)
class Change:
    """A lasting change within a monitor's history.

    Attributes
    ----------
    start : datetime64 or int
        The first window after the change, named as in a report.
    pvalue : float
        It is approximate, and adjusted for all summaries and starts that were tried.
    findings : tuple of Finding
        What changed, from the windows before `start` to those after.
    """

    start: Any
    pvalue: float
    findings: tuple[Finding, ...] = field(repr=False)
    _name: str = field(repr=False)

    def __str__(self) -> str:
        return f"Since {self._name}: {'; '.join(map(str, self.findings))}"


class Step(NamedTuple):
    """A change at the window `at`, between `first` and before `stop`."""

    at: int
    first: int
    stop: int
    pvalue: float
    evidence: Floats


def find_steps(
    summaries: Summaries, series: Series, phases: Ints, rng: np.random.Generator
) -> list[Step]:
    """Return the lasting changes, in their order."""
    n_counts, sizes = summaries.n_counts, series.sizes
    totals = series.values.astype(np.float64)
    totals[:, n_counts:] *= sizes[:, None]
    means = (totals.sum(axis=0) + 0.5 * (np.arange(totals.shape[1]) < n_counts)) / (
        sizes.sum() + 1
    )
    # On this scale, chance gives a window of the mean size a variance of 1.
    roots = np.sqrt(sizes / sizes.mean())[:, None]
    y = deviations(series.values, sizes, means, n_counts) / roots
    y = _without_bursts(y, phases)

    def split(first: int, stop: int) -> Iterator[Step]:
        if stop - first >= 2 * LASTING:
            own = slice(first, stop)
            at, pvalue, evidence = _best_step(
                y[own], roots[own], phases[own], summaries, rng
            )
            # The parts of a history share the level by their lengths.
            if (pvalue := min(pvalue * len(y) / (stop - first), 1)) <= _LEVEL:
                yield from split(first, first + at)
                yield Step(first + at, first, stop, pvalue, evidence)
                yield from split(first + at, stop)

    return list(split(0, len(y)))


def _without_bursts(y: Floats, phases: Ints) -> Floats:
    """Remove the season, and apply Hampel's filter, which keeps steps as they are."""
    y = y.copy()
    for phase in np.unique(phases):
        y[phases == phase] -= y[phases == phase].mean(axis=0)
    local = median_filter(y, (LASTING, 1), mode="mirror")
    reach = _FARTHEST * np.maximum(1.5 * np.median(np.abs(y - local), axis=0), 1)
    return np.asarray(np.clip(y, local - reach, local + reach))


def _best_step(
    y: Floats,
    roots: Floats,
    phases: Ints,
    summaries: Summaries,
    rng: np.random.Generator,
) -> tuple[int, float, Floats]:
    """Return the likeliest step's place, its p-value, and each summary's evidence."""
    n, places = len(y), np.arange(LASTING, len(y) - LASTING + 1)
    groups = phases[:, None] == np.unique(phases)
    groups = groups if 3 * groups.shape[1] <= n else np.ones((n, 1))
    trend = np.linspace(-1, 1, n)[:, None] ** [1, 2]
    basis = np.linalg.qr(np.hstack([groups, trend]) * roots)[0]
    steps, y = (np.arange(n)[:, None] >= places) * roots, y * roots
    steps, y = (v - basis @ (basis.T @ v) for v in (steps, y))
    steps /= np.linalg.norm(steps, axis=0)
    effects = steps.T @ y
    # Each summary is scaled by the long-run variance that its own best step leaves.
    best = np.abs(effects).argmax(axis=0)
    rest = y - steps[:, best] * effects[best, np.arange(len(best))]
    squares = (rest**2).sum(axis=0)
    lag = ((rest[1:] * rest[:-1]).sum(axis=0) / (squares + 1e-12)).clip(0, 0.9)
    variances = (
        np.maximum(squares / (n - basis.shape[1] - 1), 1) * (1 + lag) / (1 - lag)
    )
    evidence = effects**2 / variances / 2 + summaries.log_priors
    at, leader = np.unravel_index(evidence.argmax(), evidence.shape)

    null = ((y - np.outer(steps[:, at], effects[at])) / np.sqrt(variances)).astype(
        np.float32
    )
    tried = steps[:, :: -(-len(places) // _MOST_STEPS)].T.astype(np.float32)
    blocks = np.array_split(np.arange(n), min(_BLOCKS, n // 3))
    sums = np.array([(tried[:, rows] @ null[rows]).ravel() for rows in blocks])
    largest = np.empty(_DRAWS)
    for i, signs in enumerate(
        rng.choice(np.array([-1, 1], np.float32), (_DRAWS, len(blocks)))
    ):
        drawn = np.abs(signs @ sums).reshape(len(tried), -1).max(axis=0)
        largest[i] = (drawn**2 / 2 + summaries.log_priors).max()
    pvalue = (1 + np.count_nonzero(largest >= evidence.max())) / (1 + _DRAWS)
    # With few blocks the bootstrap knows little of the tail, so the step must also pass
    # Student's test, corrected for the places and by the summary's prior.
    t = abs(effects[at, leader]) / np.sqrt(variances[leader])
    tail = 2 * stdtr(n - basis.shape[1] - 1, -t) * np.sqrt(len(places))
    bound = min(float(tail / np.exp(summaries.log_priors[leader])), 1)
    return int(places[at]), max(float(pvalue), bound), evidence[at]
