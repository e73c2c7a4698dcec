"""Squared z-scores of summed features, for many labelings at once."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from ..._typing import Floats, Ints, Matrix
from ..matrices import column_dots, dense, is_sparse, quadratic_forms
from ..memory import LARGE_CELLS, slices
from .labelings import UnitDesign, membership
from .orbits import Orbits

T = TypeVar("T")
# The soft maximum adds up exp(softness * z^2). If a shift has a normal prior with v
# times the variance of the noise, its Bayes factor grows as exp(z^2 v / (2 (v + 1))).
# The wide prior v = 4, a convention, gives 0.4.
_SOFTNESS = 0.4
# From this many classes on, adding up each class's own units is quicker than a product
# with every class's contrast.
MANY_CLASSES = 24


class Labelings:
    """A batch of labelings of a design, and what its statistics share.

    `labels` has shape (units, labelings). Each of `design.compared` is set against
    the rest; with two classes that is only the second.
    """

    def __init__(self, design: UnitDesign, labels: Ints) -> None:
        self.design, self.labels = design, labels
        self._known: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return int(self.labels.shape[1])

    def take(self, cut: slice) -> "Labelings":
        """Return some of the labelings."""
        return Labelings(self.design, self.labels[:, cut])

    def only(self, c: int) -> "Labelings":
        """Return the batch for one column of the design's scores."""
        scores = self.design.coding[:, [c]]
        return self.once(c, lambda: self._for(replace(self.design, scores=scores), c))

    def _for(self, design: UnitDesign, c: int) -> "Labelings":
        return Labelings(design, self.labels)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return what several statistics need of this batch, computing it once."""
        if key not in self._known:
            self._known[key] = compute()
        return cast(T, self._known[key])

    def contrasts(self, dtype: type = np.float64) -> list[Floats]:
        """Return each compared class's membership, centred within strata."""
        design = self.design
        return self.once(
            dtype,
            lambda: [
                design.contrasts(design.coded(self.labels, c, dtype))
                for c in design.compared
            ],
        )

    def sides(self) -> list[tuple[Floats, Floats]]:
        """Return how much each unit counts outside and inside each compared class."""
        members = ((self.labels == c) * 1.0 for c in self.design.compared)
        return [(1 - inside, inside) for inside in members]

    @cached_property
    def energies(self) -> list[Floats]:
        """For each compared class, the sum over rows of the squared contrasts."""
        design, energies = self.design, []
        if design.sizes.max() == 1:  # then every labeling has the same counts
            return list(design.scatters.sum(axis=1, keepdims=True))
        for c in design.compared:
            coded = design.coded(self.labels, c)
            totals = (design.by_stratum * design.sizes) @ coded
            between = (totals**2 / design.rows_by_stratum).sum(axis=0)
            energies.append(design.sizes @ np.square(coded, out=coded) - between)
        return energies

    @property
    def is_by_members(self) -> bool:
        """Whether the classes are many, and are summed through their `members`."""
        return len(self.design.compared) >= MANY_CLASSES

    @cached_property
    def members(self) -> list[Ints]:
        """For each class, its units in order, with shape (labelings, units)."""
        order = np.argsort(np.ascontiguousarray(self.labels.T), kind="stable")
        return np.split(order, self.design.counts.sum(axis=0).cumsum()[:-1], axis=1)

    @cached_property
    def _adder(self) -> Matrix:
        ends = np.repeat(self.design.counts.sum(axis=0), len(self)).cumsum()
        units = np.concatenate(self.members, axis=None)
        parts = np.ones(len(units), np.float32), units, np.r_[0, ends]
        return sparse.csr_array(parts, (len(ends), len(self.labels)))

    def deviations(self, sums: "FeatureSums") -> Iterable[Floats]:
        """Return `FeatureSums.deviations` for each compared class."""
        if not self.is_by_members or (centred := sums.centred) is None:
            return map(sums.deviations, self.contrasts(sums.dtype))
        totals = (self._adder @ centred).reshape(-1, len(self), len(sums))
        return list(totals.swapaxes(1, 2))

    def squares(self, sums: "FeatureSums") -> Floats:
        """Return the squared z-scores of some features, computed once."""
        return self.once(sums, lambda: sums.squares(self.deviations(sums)))

    def within_classes(self, centred: Floats) -> Floats:
        """Do as `quadratic`, for a matrix that is centred on both sides."""
        n, total = len(centred), np.zeros(len(self))
        terms = zip(self.design.class_weights, self.members, self.energies, strict=True)
        for weight, members, energy in terms:
            first, second = _upper_pairs(members.shape[1])
            form = 2 * centred.take(n * members[:, first] + members[:, second]).sum(
                axis=1
            )
            form += centred.diagonal()[members].sum(axis=1)
            total += weight * form / np.maximum(energy, 1e-300)
        return total

    def single_squares(self, sums: "FeatureSums") -> Floats:
        """Return the squares on the scale of one z^2, for any number of classes."""
        df, squares = (
            self.design.n_free,
            self.design.unbounded(self.squares(sums)),
        )
        return squares if df == 1 else chi2_as_square(squares, df)

    def quadratic(self, form: Callable[[Floats], Floats], dtype: type) -> Floats:
        """Return a quadratic form of the contrasts, divided by their sum of squares."""
        terms = zip(
            self.design.class_weights, self.contrasts(dtype), self.energies, strict=True
        )
        return np.asarray(sum(w * form(v) / np.maximum(e, 1e-300) for w, v, e in terms))

    def dense_quadratic(self, matrix: Floats, dtype: type) -> Floats:
        """Do as `quadratic`, for a dense symmetric matrix."""
        return self.quadratic(partial(quadratic_forms, matrix), dtype)


class OrbitLabelings(Labelings):
    """Labelings that come in whole `orbits`, of two classes or for one score."""

    def __init__(self, design: UnitDesign, labels: Ints, orbits: Orbits) -> None:
        super().__init__(design, labels)
        self.orbits = orbits

    def _for(self, design: UnitDesign, c: int) -> Labelings:
        return OrbitLabelings(design, self.labels, self.orbits)

    def dense_quadratic(self, matrix: Floats, dtype: type) -> Floats:
        forms = self.orbits.forms(matrix, self.coordinates(dtype))
        return self.quadratic(lambda _: forms, dtype)

    def coordinates(self, dtype: type) -> Floats:
        """Return one contrast for each orbit, in the orbits' basis."""
        (contrasts,) = self.contrasts(dtype)
        return self.once((dtype, 0), lambda: self.orbits.coordinates(contrasts))

    def deviations(self, sums: "FeatureSums") -> Iterable[Floats]:
        by_unit = sums.of_units(slice(None))
        # The transformed copy of very many features would take too much memory.
        if is_sparse(by_unit) or by_unit.size > LARGE_CELLS:
            return super().deviations(sums)
        return [self.orbits.products(by_unit, self.coordinates(sums.dtype))]


class FeatureSums:
    """Features summed by unit, with their exact variance over all labelings.

    With `pooled`, all features are divided by one common scale instead of each by its
    own. A resampler that does not permute passes `variances_of`, a function that
    computes the variances from the centred sums.
    """

    # Two sparse matrices whose product is the sums, if that is quicker to apply.
    factors: tuple[Matrix, Matrix] | None = None

    def __init__(
        self,
        design: UnitDesign,
        sums: Matrix,
        dtype: type,
        *,
        pooled: bool = False,
        variances_of: Callable[[Matrix], Floats] | None = None,
    ) -> None:
        self.dtype, self._weights = dtype, design.class_weights
        magnitudes = _square_sums(sums)
        sums = sums.astype(np.float64) if is_sparse(sums) else design.centre(sums)
        variances = (
            variances_of(sums) if variances_of else _null_variances(design, sums)
        )
        # Whatever is left of a constant feature is rounding error.
        noise = 1e-12 if is_sparse(sums) else (30 * np.finfo(dtype).eps) ** 2 + 1e-20
        variances[variances <= noise * magnitudes] = 0
        self.variances: Floats = variances.copy()
        if pooled:
            variances[:] = variances.sum(axis=1, keepdims=True) * (variances > 0)
        scales = np.divide(
            1, np.sqrt(variances), where=variances > 0, out=np.zeros_like(variances)
        )
        self._scales: Floats = scales.astype(dtype)[:, :, None]
        self._sums = sums.T.astype(dtype, copy=False)

    def __len__(self) -> int:
        return int(self._sums.shape[0])

    def of_units(self, units: Ints | slice) -> Matrix:
        """Return the sums of some units, which may be centred."""
        return self._sums.T[units]

    def deviations(self, contrast: Floats) -> Floats:
        """Return how far a class's totals lie above their mean, by labeling."""
        if self.factors:
            return np.asarray(self.factors[0] @ (self.factors[1] @ contrast))
        return np.asarray(self._sums @ contrast)

    @cached_property
    def centred(self) -> Floats | None:
        """The centred sums, stored by unit; None if they are sparse."""
        return None if is_sparse(self._sums) else np.ascontiguousarray(self._sums.T)

    def squares(self, deviations: Iterable[Floats]) -> Floats:
        """Turn each compared class's deviations into z^2, and add those up."""
        total = None
        for weight, scale, z in zip(
            self._weights, self._scales, deviations, strict=True
        ):
            z *= scale * weight**0.5
            z = np.square(z, out=z)
            total = z if total is None else np.add(total, z, out=total)
        return np.ascontiguousarray(total)


@lru_cache(64)
def _upper_pairs(n: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(n, 1)
    return first, second


def _square_sums(sums: Matrix) -> Floats:
    if is_sparse(sums):
        return np.asarray((sums.astype(np.float64) ** 2).sum(axis=0))
    return column_dots(sums, sums).astype(np.float64)


def _null_variances(design: UnitDesign, sums: Matrix) -> Floats:
    """Return the variance of each class's total when labels move within strata."""
    factors, n_strata = design.variance_factors, len(design.counts)
    if n_strata == 1 and not is_sparse(sums):
        return np.asarray(factors * column_dots(sums, sums))
    by_unit = factors[:, design.strata].astype(np.result_type(sums.dtype, np.float32))
    if not is_sparse(sums):
        if sums.size <= 2**20:
            return np.asarray(by_unit @ np.square(sums))
        cuts = slices(sums.shape[1], len(sums), 2**20)
        parts = [by_unit @ np.square(sums[:, cut]) for cut in cuts]
        return np.hstack(parts)
    variances = np.asarray(by_unit @ (sums * sums), dtype=np.float64)
    # Centring would fill the matrix in, so the square is expanded instead.
    by_stratum = membership(design.strata, n_strata, np.float64)
    sizes = design.sizes.astype(np.float64)
    rows = np.maximum(by_stratum @ sizes, 1)
    totals, weighted = by_stratum @ sums, (by_stratum * sizes) @ sums
    variances -= dense(2 * (factors / rows) @ (totals * weighted))
    variances += dense(factors * (by_stratum @ sizes**2) / rows**2 @ (totals * totals))
    return variances


def soft_maximum(squares: Floats, priors: Floats | None = None) -> Floats:
    """Pool squared z-scores: like the largest if one stands out, else like the sum."""
    top = squares.max(axis=0)
    terms = squares - top
    terms *= _SOFTNESS
    # The floor keeps single precision clear of denormal numbers, which are slow.
    np.exp(np.maximum(terms, -60, out=terms), out=terms)
    total = terms.sum(axis=0) if priors is None else priors.astype(terms.dtype) @ terms
    return np.asarray(top + np.log(total) / _SOFTNESS)


def chi2_as_z(chi2: Floats, df: Floats | float) -> Floats:
    """Return the z with the same upper tail as chi-squared, by Wilson and Hilferty."""
    return np.asarray((np.cbrt(chi2 / df) - 1 + 2 / (9 * df)) * (4.5 * df) ** 0.5)


def chi2_as_square(chi2: Floats, df: Floats | float) -> Floats:
    """Return the square of `chi2_as_z` where that is positive, and else 0."""
    return np.asarray(np.maximum(chi2_as_z(chi2, df), 0) ** 2)
