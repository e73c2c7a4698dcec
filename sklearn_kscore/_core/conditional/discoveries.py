"""Find the columns that matter given all the others.

A discovery passes two tests. One of its terms must add to the rest of the model, at a
level that allows for all the columns and terms that were searched. And that term must
fit better than it would with another column in its place, or with the column's
prediction from all the others. Rivals that it cannot beat become its stand-ins.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control
from sklearn.ensemble import HistGradientBoostingRegressor

from ... import _limits as limits
from ..._typing import Bools, Floats
from .regression import Regression
from .search import Model
from .terms import Term, tensor

# A column is predicted until a round of terms leaves this share of what the last left.
# Of a category, so many functions are predicted. So many of the prediction's products
# are tried in the column's place. All are time budgets.
_STALLED, _PREDICTED, _PRODUCTS = 0.9, 4, 8
# In more rows, what smooth terms miss of a column is enough to pass for a cause. Trees
# then predict it too. From here on, scikit-learn also stops them early.
_BOOSTED_ROWS = 10_000
# With more terms than this, the errors of their ranks add up. It is a rule of thumb.
_MANY = 10
# A claim is clear if it passes both tests at this share of their level. No claim stands
# against its rivals with a larger p-value than the second figure. Both are conventions.
_CLEAR, _MOST_DOUBT = 0.01, 0.25
# A second way to beat a rival gets one part in so many of the level, a convention.
_SECOND_TRY = 10


class Discovery(NamedTuple):
    """The claim that a `column` or one of its `stand_ins` matters.

    `adding` is the p-value of the first test, and `leading` that of the second.
    """

    column: int
    stand_ins: list[int]
    adding: float
    leading: float


class Control(NamedTuple):
    """An error rate of `alpha` among `n_columns`: family-wise, or false discoveries."""

    alpha: float
    n_columns: int
    is_family_wise: bool

    def cutoff(self, n_claims: int) -> float:
        """Return the largest p-value that can pass, if so many columns do."""
        return (
            self.alpha
            * (1 if self.is_family_wise else max(n_claims, 1))
            / self.n_columns
        )

    def adjust(self, pvalues: list[float]) -> Floats:
        """Adjust the p-values of some columns. Those of the others count as 1."""
        every = np.r_[pvalues, np.ones(self.n_columns - len(pvalues))]
        if self.is_family_wise:
            return np.minimum(np.multiply(pvalues, self.n_columns), 1)
        return np.asarray(false_discovery_control(every))[: len(pvalues)]


class Judge:
    """Tests the columns of a searched model. Each test is computed only once."""

    def __init__(self, model: Model, is_tested: Bools, control: Control) -> None:
        self._model, self._is_tested, self._control = model, is_tested, control
        self._rest = lru_cache(1)(self._without)
        self._adding, self._chances = cache(self._test), cache(self._against_columns)
        self._twin = cache(self._against_prediction)

    def clear(self, known: list[Discovery]) -> list[Discovery]:
        """Add to some claims the columns that clearly matter by themselves."""
        level = _CLEAR * self._control.alpha
        return self._more(known, level / self._control.n_columns, level, 0)

    def discoveries(self, known: list[Discovery]) -> list[tuple[Discovery, float]]:
        """Add all that can be claimed, and give each claim its adjusted p-value."""
        claims, control = self.clear(known), self._control
        tested = {j for j in self._model.columns if self._is_tested[j]}
        n_doubtful = len(tested - {claim.column for claim in claims})
        cutoff = control.cutoff(len(claims) + n_doubtful)
        # Each doubtful claim may be false, and so may one that the model left out.
        level = min(cutoff * control.n_columns / (n_doubtful + 1), _MOST_DOUBT)
        for most_stand_ins in 0, limits.STAND_INS:
            claims = self._more(claims, cutoff, level, most_stand_ins)
        factor = control.alpha / level
        adjusted = self._control.adjust([claim.adding for claim in claims])
        pairs = zip(claims, adjusted, strict=True)
        return [(claim, min(p + factor * claim.leading, 1)) for claim, p in pairs]

    def _more(
        self, claims: list[Discovery], cutoff: float, level: float, most_stand_ins: int
    ) -> list[Discovery]:
        """Add the columns that pass one test at `cutoff` and the other at `level`.

        What the first test uses up of its level is lost to the second.
        """
        tests = [(term, j) for term in self._model.terms for j in term.columns]
        is_open, claimed = self._is_tested.copy(), set[int]()
        for claim in claims:
            is_open[claim.column] = False
        tests = [test for test in tests if is_open[test[1]]]
        if most_stand_ins:
            tests.sort(key=lambda test: self._adding(*test))
        for term, j in tests:
            if j in claimed:
                continue
            left = level * (1 - self._adding(term, j) / cutoff)
            tries = self._contests(term, j, left, is_open) if left > 0 else ()
            for stand_ins, leading in islice(tries, 1 + most_stand_ins):
                if leading <= left:
                    claim = Discovery(
                        j, list(stand_ins), self._adding(term, j), leading
                    )
                    claims, is_open[j] = [*claims, claim], False
                    claimed |= {j, *stand_ins}
                    break
        return claims

    def _contests(
        self, term: Term, j: int, level: float, is_open: Bools
    ) -> Iterator[tuple[tuple[int, ...], float]]:
        """Yield ever more stand-ins, and a p-value against the other rivals."""
        chances, stand_ins = self._chances(term, j), tuple[int, ...]()
        while True:
            rivals = sorted(chances.keys() - stand_ins, key=lambda k: -chances[k])
            pvalue = sum(chances[k] for k in rivals)
            if is_twin_tested := pvalue <= level:
                of_twin, sources = self._twin(term, j, stand_ins)
                close = [k for k in rivals if chances[k] > _CLEAR * level]
                rivals = [k for k in close + sources if is_open[k]]
                pvalue = max(pvalue, of_twin)
            yield stand_ins, pvalue
            if not (rivals and is_open[rivals[0]]):
                return
            # Each stand-in costs a fit. None helps if the claimed columns predict it.
            every = tuple(np.flatnonzero(is_open).tolist())
            if is_twin_tested and self._twin(term, j, every)[0] > level:
                return
            stand_ins += (rivals[0],)

    def _without(self, term: Term) -> Model:
        return self._model.with_only([t for t in self._model.terms if t != term])

    def _test(self, term: Term, j: int) -> float:
        largest = self._model.dictionary.largest(term.columns)
        return float(np.exp(-max(self._rest(term).evidence(largest, j)[0], 0)))

    def _beats(
        self,
        term: Term,
        j: int,
        rivals: list[Term | Floats],
        bound: Callable[[float], float],
    ) -> float:
        """Return a p-value for the hypothesis that some rivals matter instead.

        It is the `bound` for the term's log likelihood ratio against the best of them.
        If that is not clear, as when both matter, it may show that it adds to them all.
        """
        rest, of = self._rest(term), self._model.dictionary.features
        parts = [of(r)[0] if isinstance(r, Term) else r for r in (term, *rivals)]
        fits = list(map(rest.linked.plus, parts[1:]))
        pvalue = bound(max(min(rest.linked.lead(parts[0], fit) for fit in fits), 0))
        if pvalue > _CLEAR**2:
            with_all = reduce(Regression.plus, parts[2:], fits[0])
            evidence = rest.evidence(term, j, with_all)[0]
            pvalue = min(pvalue, _SECOND_TRY * np.exp(-evidence))
        return float(pvalue)

    def _at_its_best(self, term: Term, *choices: tuple[int, ...]) -> Term:
        """Return the columns and the size that best replace a term."""
        largest = map(self._model.dictionary.largest, choices)
        return max(map(self._rest(term).evidence, largest))[1]

    def _against_columns(self, term: Term, j: int) -> dict[int, float]:
        """Return a p-value against each column that resembles `j`."""
        dictionary, chances = self._model.dictionary, {}
        for k in dictionary.neighbours(j):
            swapped = dictionary.swapped(term, j, k)
            p = self._beats(term, j, [swapped], _of_many)
            if p > _CLEAR**5:
                # A rival may take another size, and pays for that as in Akaike's rule.
                best = self._at_its_best(term, swapped.columns)
                p = max(p, self._beats(term, j, [best], lambda d: _of_many(d + 1)))
            chances[k] = p
        return chances

    def _against_prediction(
        self, term: Term, j: int, stand_ins: tuple[int, ...]
    ) -> tuple[float, list[int]]:
        """Return a p-value against the column's prediction, and the columns in that."""
        if not (twin := _predicted(self._model, j, stand_ins)).terms:
            return 0.0, []
        functions = self._model.dictionary.functions
        others = [functions(k, term.size) for k in term.columns if k != j]
        is_long = self._model.dictionary.n_rows > _BOOSTED_ROWS
        rivals: list[Term | Floats] = [
            tensor([model.curves(term.size), *others])[0]
            for model in ([twin, _boosted(twin)] if is_long else [twin])
        ]
        # A column that is made of a product may stand for just that.
        if products := [t.columns for t in twin.terms if len(t.columns) > 1]:
            best = self._at_its_best(term, *products[:_PRODUCTS])
            rivals += [best, self._model.dictionary.largest(best.columns)]
        return self._beats(term, j, rivals, _of_one), twin.columns


def _of_one(ratio: float) -> float:
    """Bound the chance of a log likelihood ratio against the right one of two models.

    The ratio is about normal, with a mean of minus half its variance. This is the most
    that any variance gives.
    """
    return float(ndtr(-np.sqrt(2 * ratio)))


def _of_many(ratio: float) -> float:
    """Give a looser bound, for a model that was the best of several on these rows."""
    return float(np.exp(-ratio) / 2)


def _predicted(model: Model, j: int, stand_ins: tuple[int, ...]) -> Model:
    """Return a model of a column by all the others but its stand-ins."""
    dictionary, empty = model.dictionary, model.empty
    outputs = dictionary.functions(j, _PREDICTED if j in dictionary.levels else 1)
    fit = Regression.of(outputs, np.ones(len(outputs)), empty.strata, empty.units)
    allowed = ~np.isin(np.arange(dictionary.n_columns), [j, *stand_ins])
    twin, before = replace(Model.of(dictionary, fit), allowed=allowed), np.inf
    while (left := twin.fit.variances.sum()) < _STALLED * before:
        twin, before = twin.grown(1), left
    # A total adds up values, which ranks miss by too little for the search to see.
    values = [Term((k,), 3) for k in twin.columns if k not in dictionary.levels]
    return twin.plus(values if len(values) > _MANY else [])


def _boosted(twin: Model) -> Model:
    """Return the model with the residuals of trees, which read its columns and fit."""
    levels, scores, fit = twin.dictionary.levels, twin.dictionary.first[0], twin.fit
    columns = [levels.get(k, scores[k]) for k in twin.columns]
    X = np.column_stack([*columns, *(fit.outputs - fit.residuals)])
    trees = HistGradientBoostingRegressor(learning_rate=0.2, random_state=0)
    left = [y - trees.fit(X, y).predict(X) for y in fit.outputs.astype(np.float64)]
    return replace(twin, fit=replace(fit, residuals=np.array(left)))
