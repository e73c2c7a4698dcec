"""Find lasting changes in a history, by binary segmentation, and describe them.

A step is tested beside the season and a quadratic trend, which a growing column gives
its spread. The null distribution comes from a wild bootstrap of whole blocks of
residuals, since neighbouring windows may be alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtr

from .._features.rules import LocationChange
from .._input.reading.tables import Table
from .._report.findings.finding import USUAL_FINDINGS, Finding, largest
from .._storage import stored
from .._typing import Bools, Floats, Ints
from .calendar import LASTING, Clock
from .explain import Explainer, whole_window
from .forecast import Series, deviations
from .summaries import Size, Summaries
from .timed import Timed

# A step is reported at this level. It is strict because the bootstrap is approximate.
_LEVEL = 0.02
# These bound the time: the steps that are tried at first, and the bootstrap's draws.
_MOST_STEPS, _DRAWS = 40, 399
# The bootstrap gives its signs to about this many blocks.
_BLOCKS = 12
# A step must fit its summary better than a polynomial of this degree does.
_SMOOTH_DEGREE = 6
# A column rises steadily if it moves this many standard deviations in the history.
_RISE = 1
# A window that lies this many robust deviations from its neighbours is pulled in.
_FARTHEST = 3
# This much evidence shows a fault. It is empirical, from benchmarks/monitor.py.
CLEAR_EVIDENCE = 14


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

    @classmethod
    def at(cls, clock: Clock, key: int, pvalue: float, findings: Any) -> "Change":
        """Return the change that starts in the window `key`."""
        return cls(clock.starts(np.array([key]))[0], pvalue, findings, clock.name(key))

    def __str__(self) -> str:
        return f"Since {self._name}: {'; '.join(map(str, self.findings))}"


def describe(
    summaries: Summaries,
    rows: Sequence[Table],
    sizes: Sequence[float],
    evidence: Floats,
    pvalue: float,
) -> tuple[Finding, ...]:
    """Say what changed, from some `rows` and the windows' `sizes` before and after."""
    least = max(evidence.max() / 4, min(evidence.max(), CLEAR_EVIDENCE))
    explainer = Explainer(summaries, *rows)
    chosen = explainer.choose(evidence, evidence, least, USUAL_FINDINGS)
    rules = [c.rule for c in chosen if not isinstance(c.rule, Size)]
    findings = explainer.findings(rules, pvalue, ("the rows before", "the rows after"))
    if isinstance(summaries.rules[-1], Size) and evidence[-1] >= least:
        before, after = (f"{size:,.0f}" for size in sizes)
        text = f"a window has {after} rows on average, against {before} before"
        findings += (whole_window(text, "size", pvalue, 1 - min(sizes) / max(sizes)),)
    if isinstance(best := summaries.rules[evidence.argmax()], Timed) and not findings:
        schema = summaries.reference.schema
        text, name = f"{best.measure_name(schema)} changed", schema.name(best.subject)
        findings = (whole_window(text, best.kind, pvalue, columns=(name,)),)
    return largest(findings)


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
    if len(series.keys) < 2 * LASTING:
        return []
    n_counts, sizes = summaries.n_counts, series.sizes
    totals = series.values.astype(np.float64)
    totals[:, n_counts:] *= sizes[:, None]
    totals[0, :n_counts] += 0.5  # so that no share is 0 or 1
    means = totals.sum(axis=0) / (sizes.sum() + 1)
    # On this scale, chance gives a window of the mean size a variance of 1.
    roots = np.sqrt(sizes / sizes.mean())[:, None]
    y = deviations(series.values, sizes, means, n_counts) / roots
    y = _without_bursts(y, phases) * ~_bent_by_trends(summaries, series)

    def split(first: int, stop: int) -> Iterator[Step]:
        if stop - first >= 2 * LASTING:
            part = y[first:stop], roots[first:stop], phases[first:stop]
            at, pvalue, evidence = _best_step(summaries.log_priors, rng, *part)
            # The parts of a history share the level by their lengths.
            if (pvalue := min(pvalue * len(y) / (stop - first), 1)) <= _LEVEL:
                yield from split(first, first + at)
                yield Step(first + at, first, stop, pvalue, evidence)
                yield from split(first + at, stop)

    return list(split(0, len(y)))


def _bent_by_trends(summaries: Summaries, series: Series) -> Bools:
    """Mark the summaries that a column's steady rise moves by fits and starts."""
    rules, n = summaries.rules, len(series.keys)
    levels = [i for i, rule in enumerate(rules) if type(rule) is LocationChange]
    rises = series.values[LASTING:, levels] - series.values[:-LASTING, levels]
    # A step is in few of these differences, so their median ignores it.
    is_rising = np.abs(np.median(rises, axis=0) * n / LASTING) > _RISE
    rising = [rules[i].subject for i in compress(levels, is_rising)]
    is_plain = [rule.is_point or type(rule) is LocationChange for rule in rules]
    return np.asarray(summaries.naming(rising) & ~np.array(is_plain))


def _without_bursts(y: Floats, phases: Ints) -> Floats:
    """Remove the season, and apply Hampel's filter, which keeps steps as they are."""
    y = y.copy()
    for phase in np.unique(phases):
        y[phases == phase] -= y[phases == phase].mean(axis=0)
    local = median_filter(y, (LASTING, 1), mode="mirror")
    reach = _FARTHEST * np.maximum(1.5 * np.median(np.abs(y - local), axis=0), 1)
    return np.asarray(np.clip(y, local - reach, local + reach))


def _best_step(
    log_priors: Floats, rng: np.random.Generator, y: Floats, roots: Floats, phases: Ints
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
    df = n - basis.shape[1] - 1
    errors = np.sqrt(np.maximum(squares / df, 1) * (1 + lag) / (1 - lag))
    # A steady rise bends a summary, such as a tail's share. That is no step.
    degree = min(_SMOOTH_DEGREE, n // LASTING)
    curves = np.linspace(-1, 1, n)[:, None] ** np.arange(1, max(degree, 2) + 1)
    smooth = np.linalg.qr(np.hstack([groups, curves]) * roots)[0]
    effects *= squares < ((y - smooth @ (smooth.T @ y)) ** 2).sum(axis=0)
    evidence = (effects / errors) ** 2 / 2 + log_priors
    at, leader = np.unravel_index(evidence.argmax(), evidence.shape)

    residuals = (y - np.outer(steps[:, at], effects[at])) / errors
    null = _bootstrap(steps, residuals.astype(np.float32), log_priors, rng)
    pvalue = (1 + np.count_nonzero(null >= evidence.max())) / (1 + _DRAWS)
    # With few blocks the bootstrap knows little of the tail, so the step must also pass
    # Student's test, corrected for the places and by the summary's prior.
    tail = 2 * stdtr(df, -abs(effects[at, leader]) / errors[leader])
    bound = min(tail * np.sqrt(len(places)) / np.exp(log_priors[leader]), 1)
    return int(places[at]), float(max(pvalue, bound)), evidence[at]


def _bootstrap(
    steps: Floats, residuals: Floats, log_priors: Floats, rng: np.random.Generator
) -> Floats:
    """Draw the largest evidence for a step, with a random sign for each block."""
    tried = steps[:, :: -(-steps.shape[1] // _MOST_STEPS)].T.astype(np.float32)
    blocks = np.array_split(np.arange(len(steps)), min(_BLOCKS, len(steps) // 3))
    sums = np.array([(tried[:, rows] @ residuals[rows]).ravel() for rows in blocks])
    draws = rng.choice(np.array([-1, 1], np.float32), (_DRAWS, len(blocks)))
    tops = (np.abs(signs @ sums).reshape(len(tried), -1).max(axis=0) for signs in draws)
    return np.array([(top**2 / 2 + log_priors).max() for top in tops])
