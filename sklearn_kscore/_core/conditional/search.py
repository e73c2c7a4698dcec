"""Choose the terms of a regression by adding, dropping and swapping them.

Every possible term has a prior weight, and the weights add up to at most 1. A term's
evidence is the log of its weight over its p-value. By Bonferroni's inequality, the most
evidence that any search finds still gives a p-value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import factorial
from typing import TypeAlias

import numpy as np

from ..._typing import Bools, Floats, Ints
from ..columns import commonest
from ..memory import slices
from ..permutation.sums import chi2_as_square
from .regression import Regression
from .terms import SCREENED, Dictionary, Term, functions_of_numbers

Screened: TypeAlias = dict[tuple[int, ...], float]

# The prior weights of the terms of one, two and three columns, a convention.
_ORDERS = 0.7, 0.25, 0.05
# Time budgets: the rounds that add terms, the terms that each tests in full, the passes
# that drop and swap them, and the swaps that are tried for a column.
_ROUNDS, _TRIED, _PASSES, _SWAPS = 30, 8, 3, 5
# The multiplications that a screen of all pairs, or of all triples, may take.
_MOST_PRODUCTS = 2e10, 1e9
# The model has at most one feature for this many rows, and this many cells.
_ROWS_PER_FEATURE, _MOST_CELLS = 3, 2**25
# Beyond this many features, a term without a new column needs so much evidence for each
# row, which is a thousandth of the variance. Both are time budgets.
_REFINED, _LEAST_BY_ROW = 128, 0.0005
# The most functions of the fitted values, and the rows that each needs. They let a sum
# of terms bend as a link function does. Both are rules of thumb.
_LINK, _ROWS_PER_LINK = 6, 25
# A term enters with an evidence above 0, and leaves below this. A screen's evidence is
# rough, so it needs still less.
_STAYS, _PROMISES = -1.0, -2.0
# Columns with this correlation can hide each other, a rule of thumb.
_ALIKE = 0.6


@dataclass(frozen=True)
class Model:
    """Some terms and their fit, which may take more terms of the `allowed` columns."""

    dictionary: Dictionary
    empty: Regression
    fit: Regression
    allowed: Bools
    terms: tuple[Term, ...] = ()

    @classmethod
    def of(cls, dictionary: Dictionary, empty: Regression) -> "Model":
        """Return the model without terms."""
        return cls(dictionary, empty, empty, np.ones(dictionary.n_columns, bool))

    @cached_property
    def columns(self) -> list[int]:
        """The columns of the terms, as they first appear."""
        return list(dict.fromkeys(j for term in self.terms for j in term.columns))

    def plus(self, terms: Sequence[Term]) -> "Model":
        """Return the model with more terms, which absorb smaller ones."""
        if not terms:
            return self
        fit = self.fit.plus(np.vstack([self.dictionary.features(t)[0] for t in terms]))
        sizes: dict[tuple[int, ...], int] = {}
        for columns, size in *self.terms, *terms:
            sizes[columns] = max(size, sizes.get(columns, 0))
        return replace(self, fit=fit, terms=tuple(map(Term._make, sizes.items())))

    def with_only(self, terms: Sequence[Term]) -> "Model":
        """Return the model with other terms."""
        return replace(self, fit=self.empty, terms=()).plus(terms)

    def curves(self, size: int) -> Floats:
        """Return `size` functions of each output's fitted values."""
        fitted = (self.fit.outputs - self.fit.residuals).round(6)
        return np.vstack(list(functions_of_numbers(fitted.T, size)))

    @cached_property
    def linked(self) -> Regression:
        """The fit, with curves of its own fitted values."""
        n_outputs, n_rows = self.fit.residuals.shape
        size = min(_LINK, n_rows // _ROWS_PER_LINK // n_outputs)
        if len(self.columns) + self.fit.strata.any() < 2 or size < 2:
            return self.fit
        return self.fit.plus(self.curves(size))

    @cached_property
    def _log_shares(self) -> Floats:
        """Each column's log prior. Those in the model share a half between them."""
        shares = np.full(self.dictionary.n_columns, 1 / self.dictionary.n_columns)
        shares[self.columns] += 1 / max(len(self.columns), 1)
        return np.asarray(np.log(shares / shares.sum()))

    def evidence(
        self, term: Term, tested: int | None = None, fit: Regression | None = None
    ) -> tuple[float, Term]:
        """Return the most evidence for a term or a smaller one, and which has it.

        With a `tested` column, the weights are those among that column's terms.
        """
        features, sizes = self.dictionary.features(term)
        steps = np.unique(np.minimum(2 ** np.arange(10), term.size))
        ends = np.searchsorted(sizes, steps, "right") - 1
        weights = 1 / (1 + np.arange(len(steps)))
        logs = (fit or self.linked).surprisals(features)[ends]
        logs += np.log(weights / weights.sum())
        drawn = [j for j in term.columns if j != tested]
        prior = np.log(_ORDERS[len(term.columns) - 1] * factorial(len(drawn)))
        evidence = logs.max() + prior + self._log_shares[drawn].sum()
        return float(evidence), Term(term.columns, int(steps[logs.argmax()]))

    def _screen_columns(self) -> Screened:
        """Return a rough evidence for the best terms of one column."""
        fit, dictionary = self.linked, self.dictionary
        residuals = fit.residuals.T / np.sqrt(fit.variances * dictionary.n_rows)
        z = dictionary.first.reshape(-1, len(residuals)) @ residuals.astype(np.float32)
        chi2 = np.cumsum(z.reshape(SCREENED, dictionary.n_columns, -1) ** 2, axis=0)
        z2 = chi2_as_square(chi2, 1.0 + np.arange(SCREENED)[:, None, None]).max(axis=0)
        for j, codes in dictionary.levels.items():
            shares = np.maximum(np.bincount(codes), 1) / len(codes)
            sums = np.array([np.bincount(codes, r) for r in residuals.T])
            z2[j] = np.maximum(
                z2[j], chi2_as_square(sums**2 @ (1 / shares), len(shares))
            )
        logs = (z2 / 2 + np.log(fit.priors)).max(axis=1)
        logs += np.where(self.allowed, self._log_shares, -np.inf)
        return {(int(j),): logs[j] for j in commonest(logs, _TRIED, _PROMISES)}

    def _screen_products(
        self, columns: Iterable[int], order: int, size: int = 1
    ) -> Screened:
        """Do the same for the products of `order` of some `columns` with any other."""
        fit, first = self.linked, self.dictionary.first[:size]
        residuals = (fit.residuals / np.sqrt(fit.variances)[:, None]).astype(np.float32)
        parents: Ints = np.array(list(combinations(columns, order)))
        n_columns, n_rows = first.shape[1:]
        squares, found = first**2, {}
        shares = np.where(self.allowed, self._log_shares, -np.inf)
        is_all = size == 1 and np.isin(np.flatnonzero(self.allowed), parents).all()
        for cut in slices(len(parents), max(n_columns * size, n_rows) * size, 2**21):
            chosen = parents[cut]
            start = chosen.min() if is_all else 0  # the earlier products are known
            features = first[:, chosen].prod(axis=2).reshape(-1, n_rows)
            others, sizes = (v[:, start:].reshape(-1, n_rows) for v in (first, squares))
            variances = np.maximum(2 * features**2 @ sizes.T, n_rows / 2)
            logs = np.full_like(variances, -np.inf)
            for r, prior in zip(residuals, fit.priors, strict=True):
                ratios = (features * r) @ others.T
                ratios *= ratios  # in place, since wide tables spend their time here
                ratios /= variances
                ratios += float(np.log(prior * _ORDERS[order]))
                np.maximum(logs, ratios, out=logs)
            if size > 1:
                logs = logs.reshape(size, len(chosen), size, -1).max(axis=(0, 2))
            logs += shares[start:].astype(logs.dtype)
            logs += self._log_shares[chosen].sum(
                axis=1, keepdims=True, dtype=logs.dtype
            )
            np.put_along_axis(logs, chosen - start, -np.inf, axis=1)
            for at in commonest(logs.max(axis=1), _TRIED, _PROMISES):
                for j in commonest(logs[at], 2, _PROMISES).tolist():
                    found[tuple(sorted([*chosen[at].tolist(), int(start + j)]))] = logs[
                        at, j
                    ]
        return found

    def _promising(self, is_thorough: bool) -> list[tuple[int, ...]]:
        """Screen the columns, and their products with those in the model."""
        found = self._screen_columns()
        found |= self._screen_products(self.columns, 1, 2)
        found |= self._screen_products(self.columns[:_TRIED], 2)
        every = np.flatnonzero(self.allowed).tolist()
        for order, most in enumerate(_MOST_PRODUCTS if is_thorough else (), 1):
            if self.fit.residuals.size * len(every) ** (order + 1) <= most * order:
                found |= self._screen_products(every, order)
        best = sorted(found, key=found.__getitem__, reverse=True)[:_TRIED]
        return list(
            dict.fromkeys(best + [t.columns for t in self.terms if is_thorough])
        )

    def grown(self, rounds: int = _ROUNDS, *, is_thorough: bool = False) -> "Model":
        """Add terms while some have more evidence than chance would give.

        Only when nothing else is left does a thorough search try all pairs and triples,
        and larger sizes of its terms.
        """
        model = self
        for _ in range(rounds):
            added = model._entering(False) or (is_thorough and model._entering(True))
            if not added:
                break
            model = model.plus(added)
        return model

    def _entering(self, is_thorough: bool) -> list[Term]:
        dictionary, fit, added = self.dictionary, self.linked, list[Term]()
        n_rows, tried = dictionary.n_rows, self._promising(is_thorough)
        room = min(n_rows // _ROWS_PER_FEATURE, _MOST_CELLS // n_rows)
        scored = [self.evidence(dictionary.largest(columns)) for columns in tried]
        for evidence, term in sorted(scored, reverse=True):
            is_new = not set(self.columns).issuperset(term.columns)
            least = 0 if is_new or fit.size < _REFINED else _LEAST_BY_ROW * n_rows
            if evidence > least and added:
                evidence, term = self.evidence(term, fit=fit)
            if evidence > least and fit.size + term.size ** len(term.columns) <= room:
                fit = fit.plus(dictionary.features(term)[0])
                added.append(term)
        return added

    def refined(self) -> "Model":
        """Drop each term that the others make needless, or swap it for a better one."""
        dictionary, terms = self.dictionary, list(self.terms)
        for term in self.terms[::-1]:
            terms.remove(term)
            rest = self.with_only(terms)
            best = rest.evidence(dictionary.largest(term.columns))
            for j in term.columns if best[0] > _STAYS else ():
                larger = best[1]._replace(size=2 * best[1].size)
                rivals = dictionary.neighbours(j)[:_SWAPS]
                swaps = (dictionary.swapped(larger, j, k) for k in rivals)
                best = max([best, *map(rest.evidence, swaps)])
            terms = [best[1], *terms] if best[0] > _STAYS else terms
        return self.with_only(terms)

    def pruned(self, cutoff: float) -> "Model":
        """Drop the terms with a p-value above `cutoff` that resemble another term.

        Two such terms would hide each other, although one of them clearly matters.
        """
        terms, first = list(self.terms), self.dictionary.first[0]
        for term in self.terms[::-1]:
            others = [t for t in terms if t != term]
            columns = [j for t in others for j in t.columns if j not in term.columns]
            links = first[columns] @ first[list(term.columns)].T / first.shape[1]
            if (np.abs(links) > _ALIKE).any():
                rest, largest = (
                    self.with_only(others),
                    self.dictionary.largest(term.columns),
                )
                evidence = max(rest.evidence(largest, j)[0] for j in term.columns)
                terms = others if evidence < -np.log(cutoff) else terms
        return self if len(terms) == len(self.terms) else self.with_only(terms)

    def _differences(self) -> list[Term]:
        """Return the near copies whose small difference follows the residuals."""
        fit, scores = self.linked, self.dictionary.first[0]
        n_rows, terms = scores.shape[1], []
        z = scores @ fit.residuals.T / np.sqrt(fit.variances * n_rows)
        for cut in slices(len(z), len(z), 2**22):
            links = scores[cut] @ scores.T / n_rows
            np.fill_diagonal(links[:, cut], 0)
            nearest = np.abs(links).argmax(axis=1)
            r = np.take_along_axis(links, nearest[:, None], axis=1)
            z2 = (z[cut] - r * z[nearest]) ** 2 / np.maximum(1 - r**2, 1e-4)
            logs = (z2 - z[cut] ** 2).max(axis=1) / 2 - np.log(len(z))
            for at in commonest(logs, _TRIED, 0).tolist():
                terms += [Term((j,), 3) for j in (cut.start + at, int(nearest[at]))]
        return list(dict.fromkeys(terms))

    def searched(self) -> "Model":
        """Return the best model that adding, dropping and swapping terms can reach."""
        model = self.grown(is_thorough=True)
        model = model.plus(model._differences()).refined()
        for _ in range(_PASSES):
            grown = model.grown(is_thorough=True)
            if grown is model:
                break
            model = grown.refined()
        return model
