"""How many rows a test needs, from simulations of that test."""

import warnings
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, softmax
from sklearn.utils.parallel import Parallel, delayed

from .. import _limits as limits
from .._core.columns import quantile_positions
from .._format import format_count
from .._input.arguments.parameters import check_fraction, check_n_jobs, make_generator
from .._input.notes import collect_notes
from .._report.base import Report
from .._report.drawing.overviews import draw_power
from .._report.sections import Section, headline, picture
from .._report.settings import settings_of
from .._sources.chunks import track
from .._storage import stored
from .._two_sample.functions import rejects, two_sample_test
from .._typing import Floats, Ints, Seed, TableLike
from .population import Population

# The tests come in batches, at these multiples of the likeliest size. The first few
# batches only find the range, with one test each. The runs give a power to about 0.03.
_BATCH, _N_SCOUTS, _N_BATCHES = np.array([0.65, 1, 1, 1, 1, 1, 1.2, 1.4]), 24, 30
_SMALLEST, _FIRST_SIZE = 4, 5000
# On a probit scale, power rises with the log of the size. For a z-test the slope is 1.4
# at a power of 0.8, and it is steeper for a test that looks for many things.
_SLOPES = np.geomspace(0.5, 6, 25)
_SLOPE_PRIOR = -((np.log(_SLOPES / 1.7) / 0.4) ** 2) / 2


@stored("SampleSizeResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class SampleSizeResult(Report):
    """How many rows each sample needs. Print it for a summary.

    Results come from :func:`sample_size`; do not build one yourself.

    Attributes
    ----------
    n_rows : int or None
        The rows per sample, or the subjects if there are `groups`. It is None if no
        size that can be simulated has the power.
    n_rows_interval : tuple of float
        Its 95% interval, for the errors of the simulation and of the pilot's variances.
    sizes, powers : ndarray of shape (n_sizes,)
        The fitted curve of power, over the sizes that were simulated near the answer.
    power, alpha : float
        The power that was asked for, and the test's level.
    notes : tuple of str
        What limits the answer.
    """

    n_rows: int | None
    n_rows_interval: tuple[float, float]
    sizes: Ints = field(repr=False)
    powers: Floats = field(repr=False)
    power: float = field(repr=False)
    _unit: str = field(repr=False)
    # The size of each simulated test, and whether it rejected.
    _runs: Ints = field(repr=False)

    _omitted_fields = ("feature_table",)

    def _sections(self) -> list[Section]:
        low, high = self.n_rows_interval
        aim = f"a power of {self.power:g} at alpha = {self.alpha:g}"
        if not self._runs.size:
            return [
                headline("No size is enough", "the change leaves the table as it is.")
            ]
        if self.n_rows is None:
            most = format_count(self._runs[0].max(), self._unit)
            verdict = headline(
                "No feasible size is enough", f"{most} per sample do not give {aim}."
            )
        else:
            verdict = headline(
                f"{format_count(self.n_rows, self._unit)} per sample",
                f"that gives {aim}. The 95% interval is {low:,.0f} to {high:,.0f}.",
            )
        caption = f"Power in {self._runs.shape[1]} simulated tests"
        return [verdict, Section(items=[picture(caption, self._draw)])]

    def _draw(self, ax: Any) -> None:
        curve = self.sizes, self.powers
        draw_power(ax, curve, self._runs, self.power, self.n_rows_interval, self._unit)


class _Curve:
    """The posterior of a curve of power, by its slope and the size that is needed."""

    def __init__(self, power: float, alpha: float, largest: int) -> None:
        self._alpha, self._probit = alpha, ndtri((power - alpha) / (1 - alpha))
        self._answers = np.geomspace(_SMALLEST, 16 * largest, 1500)
        self._logs = np.tile(_SLOPE_PRIOR[:, None], len(self._answers))

    def _powers(self, size: float) -> Floats:
        probits = self._probit + _SLOPES[:, None] * np.log(size / self._answers)
        powers = self._alpha + (1 - self._alpha) * ndtr(probits)
        # A test may always fail now and then, so no single run rules a curve out.
        return np.asarray(np.minimum(powers, 0.999))

    def update(self, size: int, is_rejected: bool) -> None:
        powers = self._powers(size)
        self._logs += np.log(powers if is_rejected else 1 - powers)

    def power_at(self, size: float) -> float:
        return float(np.vdot(softmax(self._logs), self._powers(size)))

    def answer(self, share: float) -> int:
        """Return a quantile of the size that has the power."""
        at = quantile_positions(softmax(self._logs).sum(axis=0), share)
        return int(np.ceil(self._answers[at]))


def sample_size(
    pilot: TableLike,
    change: Any,
    *,
    power: float = 0.8,
    alpha: float = 0.05,
    n_jobs: int | None = None,
    random_state: Seed = None,
    **test_arguments: Any,
) -> SampleSizeResult:
    """Find how many rows :func:`two_sample_test` needs to detect a change.

    About 260 times, it draws two samples like the pilot, changes one, and tests them.

    Parameters
    ----------
    pilot : array or data frame of shape (n_rows, n_columns)
        At least 20 rows like those that will be collected, without the change.
    change : dict or callable
        The shifts of numeric columns in their own units, by name or position. Or a
        function that takes a table like the pilot, and returns it changed.
    power : float, default=0.8
        The chance of detecting the change that is wanted.
    alpha : float, default=0.05
        The level of the test.
    n_jobs : int, default=None
        The number of tests at once.
    random_state : int, RandomState, Generator or None, default=None
        Makes the result reproducible, unless `change` draws at random.
    **test_arguments
        Any other arguments of :func:`two_sample_test`. Those that go by row describe
        the pilot. With `groups`, subjects are drawn and counted. ``verbose=1`` shows a
        progress bar.

    Returns
    -------
    SampleSizeResult
        The rows per sample, their interval, and the curve of power.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import sample_size
    >>> pilot = np.random.default_rng(0).normal(size=(200, 2))
    >>> sample_size(pilot, {0: 0.0}).n_rows is None
    True
    """
    check_fraction("alpha", alpha)
    if not alpha < check_fraction("power", power):
        raise ValueError(f"power must exceed alpha={alpha}; got {power}.")
    check_n_jobs(n_jobs)
    given: dict[str, Any]
    given = {"power": power, "alpha": alpha, "random_state": random_state}
    given |= {"change": change} if isinstance(change, dict) else {}
    bound = signature(two_sample_test).bind(None, None, alpha=alpha, **test_arguments)
    bound.apply_defaults()
    verbose = bound.arguments["verbose"]
    if bound.arguments["by"] is not None:
        raise ValueError(
            "by does not apply: the pilot is one sample, without the change."
        )
    rng = make_generator(random_state)
    with collect_notes() as notes:
        population = Population(pilot, change, bound.arguments | {"verbose": 0})
    largest = min(limits.SIMULATED_ROWS, limits.SIMULATED_CELLS // population.n_cells)
    largest = max(largest, population.n_units)
    # A wrong argument gets its own error here, and a faulty column its warning.
    with collect_notes():
        first = min(population.n_units // 2, _FIRST_SIZE)
        rejects(*population.draw(first, rng))

    curve, runs = _Curve(power, alpha, largest), list[tuple[int, bool]]()
    n_steps = 0 if population.is_unchanged else _N_SCOUTS + _N_BATCHES
    with Parallel(n_jobs) as parallel:
        for step in track(range(n_steps), n_steps, "Simulations", verbose):
            # Large tests are slow, so the sizes grow step by step.
            reach = 4 * max((size for size, _ in runs), default=_SMALLEST)
            multiples = _BATCH if step >= _N_SCOUTS else np.ones(1)
            sizes = min(curve.answer(0.5), reach) * multiples
            tried = sizes.round().clip(_SMALLEST, largest).astype(int).tolist()
            seeds = rng.integers(2**63, size=len(tried))
            tasks = map(delayed(_simulate), [population] * len(tried), tried, seeds)
            for run in zip(tried, parallel(tasks), strict=True):
                curve.update(*run)
                runs.append(run)
            if curve.answer(0.025) > largest:
                break

    answer = curve.answer(0.5) if runs else None
    low, high = curve.answer(0.025), float(curve.answer(0.975))
    if answer is None or answer > largest:
        answer, low, high = None, min(low, largest) if runs else largest, np.inf
    middle = answer or largest
    ends = max(middle / 2, _SMALLEST), min(1.6 * middle, largest)
    shown = np.unique(np.geomspace(*ends, 20).astype(int))
    if answer:
        # The size is proportional to a variance, which the pilot only estimates.
        error = 1.96 * np.sqrt(2 / population.n_units)
        below, above = np.hypot(np.log([low / answer, high / answer]), error)
        low, high = int(answer / np.exp(below)), float(np.ceil(answer * np.exp(above)))
    return SampleSizeResult(
        n_rows=answer,
        n_rows_interval=(low, high),
        sizes=shown,
        powers=np.array([curve.power_at(size) if runs else alpha for size in shown]),
        power=power,
        alpha=alpha,
        notes=tuple(notes),
        _unit=population.unit,
        _runs=np.array(runs, np.intp).reshape(-1, 2).T,
        _settings=settings_of(
            "sample_size(pilot,{})", given | test_arguments, len(pilot)
        ),
    )


def _simulate(population: Population, size: int, seed: int) -> bool:
    drawn = population.draw(size, np.random.default_rng(seed))
    try:
        with warnings.catch_warnings(action="ignore"), collect_notes():
            return rejects(*drawn)
    except ValueError:
        if size >= min(population.n_units // 2, _FIRST_SIZE):
            raise
        return False  # the test refuses so few rows
