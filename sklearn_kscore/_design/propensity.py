"""Choose the terms of a propensity model, fit it, and say what it misses.

A term is needed if it predicts the sample. A code is also needed if it predicts the
compared columns, as in Belloni, Chernozhukov and Hansen's double selection. Neither
check asks how those columns differ between the samples.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from .. import _limits as limits
from .._core.columns import normal_scores
from .._core.matrices import dense
from .._format import format_some
from .._input.notes import add_detail, add_note
from .._input.reading.encoding import Encoder
from .._input.reading.tables import Table
from .._typing import Floats, Ints
from .terms import Factor, Product, curves, local_weekdays, products_of, read_factors

# The rows of the smallest sample per term, and the most terms. The first pair is for
# terms that are added in case they matter, and the second for those that are seen to
# predict the sample. All are empirical; benchmarks/hard_designs.py checks them.
_SPARE_ROOM, _NEEDED_ROOM = (4, 400), (1, 600)
# A memory budget for each of the two, in rows times terms. It never cuts them below
# these many terms.
_MOST_CELLS, _LEAST_SPARE, _LEAST_NEEDED = 2**25, 100, 300
# Curves leave the rest of the room to codes and products, and take at most this much.
_MOST_WITH_CURVES = 100
# Fewer rows than this are adjusted by regression alone, with a square for each curve.
# Weights would be mostly noise, and every term costs them much power.
FEW_ROWS = 150
# Covariates are clipped at this many standard deviations, a convention that keeps one
# outlier from steering the propensity model.
_WIDEST = 4
# The level at which a product, or a forest, is seen to predict the sample. It is low,
# because a product that enters by chance costs power, and a warning costs trust.
_LEVEL = 0.01
# Time budgets: products that enter one at a time, compared columns that are read, and
# the forest's trees and rows.
_MOST_STEPS, _MOST_COMPARED, _N_TREES, _FOREST_ROWS = 12, 64, 30, 20_000


class PropensityModel:
    """A logistic regression of the sample on the covariates.

    Products that predict the sample enter first, one at a time. Then the usual ones
    fill the room that is left, the smallest first: a product may be too weak to show
    in the labels, and still bias a column that depends on it strongly.

    Attributes
    ----------
    basis : the terms, with shape (rows, terms).
    propensities : the fitted probabilities, with shape (rows, samples).
    """

    def __init__(
        self,
        covariates: Table,
        labels: Ints,
        compared: Sequence[Table] = (),
        weights: Floats | None = None,
        n_independent: float | None = None,
    ) -> None:
        """The rows hold as much information as `n_independent` ones without weights."""
        self._labels, self._n_rows = labels, int(np.bincount(labels).min())
        self._weights = np.ones(len(labels)) if weights is None else weights
        self._worth = (n_independent or len(labels)) / len(labels)
        self._counts = self._worth * self._weights / self._weights.mean()
        self._known: list[Product] = []
        self._factors: list[Factor] = []
        self._left: list[Product] = []
        self._wanted: list[Product] = []
        self.basis = self._start(covariates)
        self._left += [*self._wanted, *local_weekdays(covariates)]
        self._left += products_of(self._factors)
        self._fit()
        most = self._room(*_NEEDED_ROOM, _LEAST_NEEDED)
        if 0 < sum(p.size for p in self._wanted) <= most - self.basis.shape[1]:
            self._add(self._wanted)
        for _ in range(_MOST_STEPS):
            fitting = [p for p in self._left if p.size <= most - self.basis.shape[1]]
            if not (needed := self._predictive(fitting)):
                break
            self._add(needed[:1])
        usual = [product for product in self._left if not product.is_remote]
        usual.sort(key=lambda product: (len(product.factors), product.size))
        room = int(self._worth * self._room(*_SPARE_ROOM, _LEAST_SPARE))
        room, spare = room - self.basis.shape[1], []
        for product in usual:
            if product.size <= room:
                room -= product.size
                spare.append(product)
        if spare:
            self._add(spare)
        codes = [p for p in usual if p in self._left and not p.factors[1:]]
        for product in self._driving(codes, compared):
            if product.size <= most - self.basis.shape[1]:
                self._add([product])
            else:
                self._wanted.append(product)

    def _driving(
        self, codes: list[Product], compared: Sequence[Table]
    ) -> list[Product]:
        """Return the codes that predict a compared column beyond the model's terms."""
        if not (codes and compared):
            return []
        every = -(-compared[0].schema.n_columns // _MOST_COMPARED)
        scores = normal_scores(
            np.vstack([dense(t.values[:, ::every]) for t in compared])
        )
        samples = np.eye(self._labels.max() + 1)[self._labels]
        terms = np.column_stack([self.basis, samples])
        slopes = np.linalg.lstsq(terms.T @ terms, terms.T @ scores)[0]
        residuals = (scores - terms @ slopes)[:, np.ptp(scores, axis=0) > 0].T
        residuals /= np.maximum(residuals.std(axis=1, keepdims=True), 1e-6)
        if not len(residuals):
            return []
        least = -ndtri(_LEVEL / len(residuals))
        counts = np.broadcast_to(self._counts, residuals.shape)
        return [p for p in codes if p.score(residuals * counts, counts, ())[0] > least]

    def _room(self, rows_per_term: int, most: int, least: int) -> int:
        affordable = max(_MOST_CELLS // len(self._labels), least)
        return min(self._n_rows // rows_per_term, most, affordable)

    def _start(self, covariates: Table) -> Floats:
        """List the factors, and return the plain terms with the curves that fit."""
        schema, encoder = covariates.schema, Encoder(covariates)
        encoded = encoder(covariates)
        most = min(limits.COVARIATE_TERMS, self._n_rows // 2)
        if encoded.shape[1] > most:
            raise ValueError(
                f"adjust_for has {encoded.shape[1]} numbers and categories, and the "
                f"limit is {most}: at most {limits.COVARIATE_TERMS}, and half the "
                "rows of the smallest sample."
            )
        further = []
        for j, cells in enumerate(covariates.values.T):
            factor, is_empty = Factor.of(repr(schema.name(j)), cells), np.isnan(cells)
            if j in schema.levels or factor.size - is_empty.any() <= 2:
                self._factors.append(factor)
                # The encoder merges the rare categories.
                is_whole = factor.size <= max(int(np.sum(encoder.sources == j)), 3)
                (self._known if is_whole else self._wanted).append(Product((factor,)))
                continue
            plain, *others = read_factors(covariates, j)
            self._factors.append(plain)
            self._left += [Product((f,)) for f in others if f.size > 1]
            further += [*others, Factor.of(factor.source, is_empty * 1.0, "gaps in ")]
        self._factors += sorted(further, key=lambda f: (f.is_remote, f.size))
        self._factors = [f for f in self._factors if f.size > 1 or np.ptp(f.values)]

        is_graded = np.array([len(np.unique(c)) > 2 for c in encoded.T], dtype=bool)
        flags = (encoded[:, ~is_graded] > encoded[:, ~is_graded].min(axis=0)) * 1.0
        numbers = encoded[:, is_graded] / np.abs(encoded[:, is_graded]).max(axis=0)
        standard = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
        parts, n_graded = [flags, np.clip(standard, -_WIDEST, _WIDEST)], is_graded.sum()
        room = self._room(*_SPARE_ROOM, _LEAST_SPARE) - encoded.shape[1]
        n_knots = int(np.clip(self._n_rows**0.27, 3, 12))
        n_knots = min(n_knots, max(_MOST_WITH_CURVES // max(n_graded, 1) - 2, 3))
        n_knots = min(n_knots, room // max(n_graded, 1) - 1)
        if len(encoded) < FEW_ROWS and n_graded <= room:
            parts.append(normal_scores(encoded[:, is_graded]) ** 2)
        elif n_graded and n_knots >= 2:
            parts.append(curves(normal_scores(encoded[:, is_graded]), n_knots))
        elif n_graded:
            add_note("The rows are too few to adjust for curves in every covariate.")
        return np.column_stack(parts)

    def _add(self, products: list[Product]) -> None:
        self.basis = np.column_stack([self.basis, *(p.terms() for p in products)])
        self._known += products
        self._left = [p for p in self._left if p not in products]
        self._fit()

    def _fit(self) -> None:
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(self.basis, self._labels, self._weights)
        self.propensities: Floats = np.maximum(model.predict_proba(self.basis), 1e-10)
        residuals = (self._labels == model.classes_[:, None]) - self.propensities.T
        # With two samples, one's residuals are the other's with the sign changed.
        self._residuals: Floats = self._counts * residuals[int(len(residuals) == 2) :]

    def _predictive(self, products: list[Product]) -> list[Product]:
        """Return those that predict the sample beyond the model, the best first."""
        # A few single factors share as much of the level as all the many products.
        orders = np.bincount([len(p.factors) for p in self._left], minlength=1)
        least = -ndtri(_LEVEL / np.maximum(orders, 1) / len(self._residuals))
        variances = (self.propensities * (1 - self.propensities)).T
        variances = self._counts * variances[-len(self._residuals) :]
        scores = {p: p.score(self._residuals, variances, self._known) for p in products}
        found = [p for p in products if scores[p][0] > least[len(p.factors)]]
        # Rough products come last, so that one enters only if no smooth one will do.
        return sorted(found, key=lambda p: (p.is_rough, -scores[p][1]))

    def misfit(self) -> str:
        """Say how the model is seen to be wrong, if it is. Note the terms left out."""
        usual = [product for product in self._left if not product.is_remote]
        if usual:
            add_detail(
                f"The adjustment has {self.basis.shape[1]} terms, and no room for "
                f"{format_some([product.name for product in usual], 3)}."
            )
        most = limits.PAIRED_COVARIATES
        if sum(not factor.is_remote for factor in self._factors) > most:
            add_detail(f"Products were tried among the first {most} covariates.")
        if missed := self._predictive(self._left):
            return f"they differ in {missed[0].name}, which has too many terms"
        if wanted := [p for p in self._wanted if p in self._left]:
            return f"there are too many categories in {wanted[0].name}"
        if rough := [p for p in self._known if p.is_rough]:
            return f"they differ in {rough[0].name}, in a pattern too intricate"
        if names := self._predictive_in_forest():
            return f"they differ in {names}, in a pattern too intricate"
        return ""

    def _predictive_in_forest(self) -> str:
        """Name the factors in which a cross-fitted forest predicts the residuals."""
        rng = np.random.default_rng(0)  # the warning must not depend on random_state
        rows = rng.permutation(len(self._labels))[:_FOREST_ROWS]
        factors = [factor for factor in self._factors if not factor.form]
        if not factors:
            return ""
        X = np.column_stack([(f.codes + f.values)[rows] for f in factors])
        residuals = self._residuals.T[rows]
        # Each row is predicted by the trees that were not grown on it.
        forest = ExtraTreesRegressor(
            _N_TREES,
            min_samples_leaf=5,
            bootstrap=True,
            max_samples=0.5,
            random_state=0,
        )
        forest.set_params(oob_score=True).fit(X, np.squeeze(residuals))
        gains = (residuals * forest.oob_prediction_.reshape(len(rows), -1)).sum(axis=1)
        # Two rows predict each other, which doubles the variance of the sum.
        if gains.sum() <= -ndtri(_LEVEL) * np.sqrt(2 * gains @ gains) / self._worth:
            return ""
        strongest = np.argsort(-forest.feature_importances_)[:2]
        return " and ".join(factors[j].source for j in sorted(strongest))
