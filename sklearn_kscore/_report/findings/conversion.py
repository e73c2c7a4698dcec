"""Recognise a column that was rescaled or offset, as by a change of its unit.

The figures here only choose the wording. Those without a source are rules of thumb.
"""

from typing import NamedTuple

import numpy as np

from ..._core.columns import quantile_positions
from ..._format import format_count, format_value, time_unit
from ..._input.reading.tables import Schema
from ..._typing import Floats

# With fewer distinct values, some factor or offset would fit by accident.
_FEWEST_VALUES = 5
# This share at each end is pulled in, so that outliers do not sway the estimates.
_PULLED_IN = 0.05
# The change must be this many standard errors, six times its mean under chance, and
# the conversion must leave at most this part of it, or what chance would.
_CLEAR, _MOST_LEFT = 5, 0.1
# By chance, the Kolmogorov-Smirnov statistic exceeds so many errors one time in ten.
_CHANCE = 1.22
# An estimate may be off by this many of its standard errors. It is named only if that
# error is at most this part of it.
_ERRORS, _MOST_ERROR = 3, 0.15
# Nature also makes groups that differ by a mild factor or offset. Unless the factor is
# beyond 2, or the statistic shows the samples to lie apart, the fit must therefore be
# within chance, and on enough rows for it to have failed.
_APART, _ROWS_TO_REFUTE = 0.99, 400
# A small shift looks like a factor too, and any two bell curves differ by a factor and
# an offset. So these are named only from such Kolmogorov-Smirnov statistics on.
_LEAST_IF_UNSURE, _LEAST_FOR_BOTH = 0.5, 0.9


class Conversion(NamedTuple):
    """The second sample is about `factor` times the first, plus `offset`."""

    factor: float = 1.0
    offset: float = 0.0


class _Sample:
    """One sample's distinct numbers in order, their shares, and its effective size."""

    def __init__(self, numbers: Floats, weights: Floats) -> None:
        self.values, codes = np.unique(numbers, return_inverse=True)
        self.shares = np.bincount(codes, weights) / weights.sum()
        self.n = float(weights.sum() ** 2 / (weights**2).sum())
        self._reach = np.r_[0, self.shares.cumsum()]
        ends = quantile_positions(self.shares, [_PULLED_IN, 1 - _PULLED_IN])
        self.pulled: Floats = self.values.clip(*self.values[ends])
        self.step = float(np.diff(self.values).min())
        self.centre, self.centre_error = self._mean(self.pulled)
        self.level, self.level_error = self._mean(np.abs(self.pulled))
        self.spread, self.spread_error = self._mean(np.abs(self.pulled - self.centre))

    def _mean(self, values: Floats) -> tuple[float, float]:
        mean = float(self.shares @ values)
        return mean, float(np.sqrt(self.shares @ (values - mean) ** 2 / self.n))

    def gaps(
        self, other: "_Sample", to: Conversion, slack: Floats | float
    ) -> tuple[Floats, Floats]:
        """Return the gaps between the distribution functions, and their mean heights.

        This sample's values are converted, and may then be off by `slack`.
        """
        mapped = to.factor * self.values + to.offset
        ends = np.array([self.shares, mapped - slack, mapped + slack])
        shares, low, high = ends if to.factor > 0 else ends[:, ::-1]
        up_to = other._reach[np.searchsorted(other.values, high, "right")]
        below = other._reach[np.searchsorted(other.values, low)]
        reach = shares.cumsum()
        higher, lower = np.r_[reach, below], np.r_[up_to, reach - shares]
        return higher - lower, ((higher + lower) / 2).clip(0, 1)


def conversion_of(
    numbers: Floats, sides: Floats, *, is_date: bool
) -> Conversion | None:
    """Return the factor or the offset that accounts for a column's change, if any.

    `sides` has each sample's weights of the rows, which add up to 1.
    """
    if not np.nanmax(np.abs(numbers), initial=0) < 1e100:
        return None
    found, zeros = _fit(numbers, sides, is_date=is_date), sides @ (numbers == 0)
    # No factor moves a zero, so a column that is mostly zero is judged by the rest.
    if not found and zeros.min() > 0 and np.ptp(zeros) < np.linalg.norm(sides):
        found = _fit(np.where(numbers == 0, np.nan, numbers), sides, is_date=False)
        return found if found and not found.offset else None
    return found


def _fit(numbers: Floats, sides: Floats, *, is_date: bool) -> Conversion | None:
    used = (sides > 0) & ~np.isnan(numbers)
    if min(len(np.unique(numbers[u])) for u in used) < 2:
        return None
    a, b = (_Sample(numbers[u], w[u]) for u, w in zip(used, sides, strict=True))
    noise, before = np.sqrt(1 / a.n + 1 / b.n), a.gaps(b, Conversion(), 0)[0].max()
    if before < min(_CLEAR * noise, 1 - 1e-9):
        return None
    if any(
        len(np.unique(s.pulled)) < _FEWEST_VALUES or s.spread < 1e-100 for s in (a, b)
    ):
        return None
    stretch = b.spread / a.spread
    stretch_error = np.hypot(a.spread_error / a.spread, b.spread_error / b.spread)
    leeway = max(_ERRORS * stretch_error, _MOST_LEFT)

    def fits(to: Conversion, slack: Floats | float) -> bool:
        # Either sample may have been rounded after the conversion.
        slack = slack + max(abs(to.factor) * a.step, b.step) / 2
        is_as_wide = abs(np.log(stretch / abs(to.factor))) <= leeway
        gaps, heights = a.gaps(b, to, slack)
        # Chance leaves less in the tails, where a natural change would show.
        scales = np.minimum(_ERRORS * np.sqrt(heights * (1 - heights)), 1)
        is_drastic = before >= _APART or not 0.5 < to.factor < 2
        if not is_drastic and min(a.n, b.n) < _ROWS_TO_REFUTE:
            return False
        most = max(_MOST_LEFT * before * is_drastic, _CHANCE * noise) * scales + 1e-9
        return bool(is_as_wide and (gaps <= most).all())

    def with_offset(factor: float) -> Conversion | None:
        error = float(np.hypot(factor * a.centre_error, b.centre_error))
        exact = Conversion(factor, b.centre - factor * a.centre)
        if error >= _MOST_ERROR * abs(exact.offset):
            return None
        unit = time_unit(abs(exact.offset) + error)[0] if is_date else 1
        to = Conversion(factor, _rounded(exact.offset / unit, error / unit) * unit)
        return to if fits(to, error) or fits(exact, error) else None

    offset, scaled = with_offset(1.0), None
    if is_date:
        return offset
    factor = b.level / a.level
    error = float(np.hypot(a.level_error / a.level, b.level_error / b.level))
    is_flipped = a.centre * b.centre < 0 and abs(a.centre) > _ERRORS * a.centre_error
    sign, slack = -1 if is_flipped else 1, error * np.abs(factor * a.values)
    to = Conversion(sign * _rounded_factor(factor, error))
    is_sure = error < _MOST_ERROR and to.factor != 1
    if is_sure and (fits(to, slack) or fits(Conversion(sign * factor), slack)):
        scaled = to
    # How far the spreads are from what an offset and a factor would make them.
    misses = np.abs(np.log([stretch, stretch / factor]))
    if offset and scaled:
        if abs(np.log(factor)) < leeway and not is_flipped:
            return offset if before >= _LEAST_IF_UNSURE else None
        return scaled if misses[1] < misses[0] or scaled.factor == -1 else offset
    if offset or scaled or before < _LEAST_FOR_BOTH:
        return offset or scaled
    if misses.min() < 1.5 * leeway or stretch_error > _MOST_ERROR:
        return None
    return with_offset(_rounded_factor(stretch, stretch_error / _ERRORS))


def _rounded(value: float, error: float) -> float:
    """Round an estimate to the fewest digits that its standard error allows."""
    power = np.sign(value) * 10 ** np.round(np.log10(abs(value)))
    if abs(power - value) <= min(_ERRORS * error, abs(value) / 4):
        return float(power)
    options = (float(f"{value:.{digits}g}") for digits in range(1, 17))
    return next((x for x in options if abs(x - value) <= error), value)


def _rounded_factor(factor: float, relative_error: float) -> float:
    """Round a factor or, if it is below 1, its reciprocal, which is what is read."""
    above = max(factor, 1 / factor)
    rounded = _rounded(above, above * relative_error)
    return rounded if factor >= 1 else 1 / rounded


def conversion_claim(j: int, to: Conversion, schema: Schema, sample: str) -> str:
    """Say ``income is about 1,000 times smaller in b, as if rescaled``."""
    name, where, size = schema.name(j), f"in {sample}", abs(to.factor)
    if j in schema.dates:
        unit, unit_name = time_unit(abs(to.offset))
        amount = format_count(float(f"{abs(to.offset) / unit:.3g}"), unit_name)
        words = "earlier", "later"
    else:
        amount, words = schema.show(j, abs(to.offset)), ("lower", "higher")
    if to.factor == 1:
        return f"{name} is about {amount} {words[to.offset > 0]} {where}, as if offset"
    if to.offset:
        factor = format_value(float(f"{size:.3g}"), "number", "")
        formula = f"{factor} times as large {'plus' if to.offset > 0 else 'minus'}"
        return f"{name} is about {formula} {amount} {where}, as if rescaled and offset"
    if size == 1:
        return f"{name} has the opposite sign {where}, as if multiplied by -1"
    times = float(f"{max(size, 1 / size):.6g}")
    change = f"about {times:,.15g} times {'larger' if size > 1 else 'smaller'}"
    sign = " and has the opposite sign" if to.factor < 0 else ""
    return f"{name} is {change}{sign} {where}, as if rescaled"
