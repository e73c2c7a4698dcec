"""The terms that a propensity model can have: curves, categories and their products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtr
from sklearn.preprocessing import SplineTransformer

from .. import _limits as limits
from .._core.columns import normal_scores
from .._core.permutation.sums import chi2_as_z
from .._input.reading.tables import Table
from .._typing import Floats, Ints

# Numbers may be codes if their values have this many rows on average. With fewer,
# most rows have a value of their own, which says nothing of any other row.
_ROWS_PER_CODE = 1.5
# A number is cut into this many ranges for a step, and the second number for a product.
# Both are conventions.
_FINE_RANGES, _COARSE_RANGES = 40, 5
# To bound the time, products of three are formed among this many factors.
_MOST_TRIPLED = 12
# The variance of one row's label, at its largest.
_ROW_VARIANCE = 0.25
_HOUR, _DAY = 3600, 86400
_RANGES = "ranges of "


@dataclass(frozen=True, eq=False)
class Factor:
    """One reading of a covariate: as a number, or as categories.

    Each row has a code and a value. A number has one code, and categories have the
    value 1. `source` names the covariate or the part of it that is read, and `form` how
    it is read. A factor that `is_remote` enters the model only if the rows call for it.
    """

    source: str
    codes: Ints
    values: Floats | float = 1.0
    form: str = ""
    is_remote: bool = False

    @classmethod
    def of(
        cls, source: str, cells: Floats, form: str = "", *, is_remote: bool = False
    ) -> "Factor":
        """Take each distinct value for a category. Empty cells form one too."""
        codes = np.unique(cells, return_inverse=True)[1]
        return cls(source, codes, 1.0, form, is_remote)

    @cached_property
    def size(self) -> int:
        """The number of codes."""
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class Product:
    """The terms of one factor, or of the product of several: one for each cell."""

    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        """How messages refer to it."""
        return " by ".join(factor.form + factor.source for factor in self.factors)

    @property
    def is_remote(self) -> bool:
        """Whether it enters the model only if the rows call for it."""
        return len(self.factors) > 2 or any(f.is_remote for f in self.factors)

    @property
    def is_rough(self) -> bool:
        """Whether it can only approximate a shape, by a few ranges of a number."""
        return len(self.factors) > 1 and any(f.form == _RANGES for f in self.factors)

    @cached_property
    def size(self) -> int:
        """The most terms that it has."""
        return int(np.prod([float(factor.size) for factor in self.factors]))

    def _cells(self) -> tuple[Ints, Floats]:
        codes, values = self.factors[0].codes, np.ones(len(self.factors[0].codes))
        for factor in self.factors[1:]:
            codes = codes.astype(np.int64) * factor.size + factor.codes
        for factor in self.factors:
            values *= factor.values
        if self.size > len(codes):
            codes = np.unique(codes, return_inverse=True)[1]
        return codes, values

    def terms(self) -> Floats:
        """Return the terms, with shape (rows, cells that have rows)."""
        codes, values = self._cells()
        return np.asarray((codes[:, None] == np.unique(codes)) * values[:, None])

    def score(
        self, residuals: Floats, variances: Floats, known: Sequence["Product"]
    ) -> tuple[float, float]:
        """Test whether it predicts what a model with the `known` products leaves.

        Return the score test's z, and the gain in Akaike's criterion.
        """
        codes, values = self._cells()
        sums = np.array([np.bincount(codes, row * values) for row in residuals])
        squares = np.array([np.bincount(codes, row * values**2) for row in variances])
        # One more row in each cell keeps a single unlikely label from deciding.
        chi2 = (sums**2 / (squares + _ROW_VARIANCE)).sum(axis=1).max()
        shares = squares[0] / (squares[0] + _ROW_VARIANCE)
        if not shares.any():
            return 0.0, 0.0
        # Satterthwaite's scale and degrees of freedom, for a sum of unequal squares.
        scale = shares @ shares / shares.sum()
        chi2, df = chi2 / scale, shares.sum() / scale
        # The cells of a coarser product have been fitted already.
        fitted = (p.size for p in known if set(p.factors) < set(self.factors))
        if all(np.isscalar(factor.values) for factor in self.factors):
            df = max(df - max(fitted, default=0), df / 2)
        return float(chi2_as_z(chi2, df)), float(chi2 - 2 * df)


def read_factors(covariates: Table, j: int) -> Iterator[Factor]:
    """Yield the readings of a number or a date, the plain one first."""
    name, cells = repr(covariates.schema.name(j)), covariates.values[:, j]
    scores, n_values = normal_scores(cells), len(np.unique(cells))
    yield Factor(name, np.zeros(len(cells), np.intp), scores)
    if _ROWS_PER_CODE * n_values <= len(cells):
        yield Factor.of(name, cells, "the values of ")
    for n_ranges in _COARSE_RANGES, _FINE_RANGES:
        if n_ranges < n_values:
            ranges = np.floor(n_ranges * ndtr(scores))
            yield Factor.of(name, ranges, _RANGES, is_remote=True)
    if j in covariates.schema.dates:
        yield from _calendar(name, cells)


def _calendar(name: str, seconds: Floats) -> Iterator[Factor]:
    """Yield a timestamp's hour, weekday, month and so on."""
    days = np.nan_to_num(seconds // _DAY).astype("datetime64[D]")
    months, gaps = days.astype("datetime64[M]"), 0 * seconds
    usual = {
        "weekday": seconds // _DAY % 7,
        "hour": seconds // _HOUR % 24,
        "month": months.astype(np.int64) % 12 + gaps,
    }
    remote = {
        "day of the month": (days - months).astype(np.int64) + gaps,
        "date": seconds // _DAY,
    }
    for part, cells in (usual | remote).items():
        yield Factor.of(f"the {part} of {name}", cells, is_remote=part in remote)


def local_weekdays(covariates: Table) -> Iterator[Product]:
    """Yield each timestamp's weekday in every zone, since times may be held in UTC."""
    for j in covariates.schema.dates:
        seconds = covariates.values[:, j]
        name = f"the local weekday of {covariates.schema.name(j)!r}"
        for hours in range(1, 24) if np.nansum(seconds % _DAY) else ():
            weekdays = (seconds + hours * _HOUR) // _DAY % 7
            yield Product((Factor.of(name, weekdays, is_remote=True),))


def products_of(factors: Sequence[Factor]) -> Iterator[Product]:
    """Yield the products of two and of three of the first factors."""
    for order, most in (2, limits.PAIRED_COVARIATES), (3, _MOST_TRIPLED):
        for chosen in combinations(factors[:most], order):
            if len({factor.source for factor in chosen}) == order:
                yield Product(chosen)


def curves(scores: Floats, n_knots: int) -> Floats:
    """Return quadratic splines of normal scores, with evenly spaced knots."""
    knots = np.linspace(-2.5, 2.5, n_knots)[:, None].repeat(scores.shape[1], axis=1)
    splines = SplineTransformer(
        degree=2, knots=knots, extrapolation="linear", include_bias=False
    )
    # Scaling the splines up weakens the ridge penalty on them. The factor is empirical.
    return np.asarray(3 * splines.fit_transform(scores))
