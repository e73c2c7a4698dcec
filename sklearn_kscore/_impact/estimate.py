"""Estimate any score on the new rows doubly robustly, with labels that are drawn.

The new rows are scored under labels from the learned distribution of outcomes. The
weighted reference rows then show by how much such labels miss the real ones. For a mean
of losses, that is the augmented inverse probability weighted estimator.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtr, stdtrit
from scipy.stats import rankdata
from sklearn.linear_model import Ridge

from .._core.permutation.labelings import membership
from .._typing import Bools, Floats, Ints
from .model import Scorer
from .outcomes import Outcomes
from .rows import StackedRows

# The number of labelings, between these limits, is a budget of rows that are scored.
_FEWEST_DRAWS, _MOST_DRAWS, _MOST_ROWS = 30, 100, 3_000_000
# The full weights count once they move the estimate by more than their noise. The
# factor is the price of a parameter in Akaike's criterion.
_PRICE = 2
# The classes' shares may have changed, unless the new rows refute that at this level.
# The outputs show such a change from so many standard errors on. Both are conventions.
_REFUTED, _MOVED = 0.001, 3
# Columns that tell little of the class rule out no shares. If they show no change, one
# of so many standard deviations of the label is allowed for: 10% to 18%, or 50% to 62%.
_UNSEEN_CHANGE = 0.25
# So many Bayesian bootstraps give that score's standard error.
_BOOTSTRAPS = 20


@dataclass(frozen=True)
class Estimate:
    """The expected `score` and its standard `error`, with `df` degrees of freedom.

    The interval is around `reach`: the estimate with the full weights, and wherever
    unfamiliar rows could move that. No score is beyond `limits`. It also covers the
    `others`, which are draws of the score under another reading of the new rows.
    """

    score: float
    error: float
    df: int
    reach: tuple[float, float]
    limits: tuple[float, float]
    others: tuple[float, ...] = ()

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return where the new rows' score will lie."""
        margin = stdtrit(self.df, 1 - alpha / 2) * self.error
        ends = [self.reach[0] - margin, self.reach[1] + margin]
        if self.others:
            error = np.hypot(np.std(self.others, ddof=1), self.error)
            margin = stdtrit(len(self.others) - 1, 1 - alpha / 2) * error
            ends += [np.mean(self.others) + side * margin for side in (-1, 1)]
        low, high = np.clip([min(ends), max(ends)], *self.limits)
        return min(float(low), self.score), max(float(high), self.score)

    def is_below(self, score: float, other: float, alpha: float) -> bool:
        """Tell whether a score is below another by more than chance."""
        return bool(score < other + stdtrit(self.df, alpha / 2) * self.error)

    def pvalue(self, score: float) -> float:
        """Return the level at which the interval just holds a score."""
        beyond = max(self.reach[0] - score, score - self.reach[1], 0)
        return float(2 * stdtr(self.df, -beyond / max(self.error, 1e-300)))


def estimate(
    scorer: Scorer,
    outcomes: Outcomes,
    weights: tuple[Floats, Floats],
    is_unfamiliar: Bools,
    rng: np.random.Generator,
) -> Estimate:
    """`weights` match the new rows in the model's output alone, and in all columns."""
    outputs, y = scorer.outputs, scorer.y
    new, n_rows = outputs.parts[1], len(outputs.predicted)
    n_draws = int(np.clip(_MOST_ROWS // n_rows, _FEWEST_DRAWS, _MOST_DRAWS))
    on_new, share = scorer.on(new), 1 - is_unfamiliar.mean()
    few, full = (_ScoreBias(scorer, w, rng) for w in weights)
    found = []
    for uniforms in _stratified(n_rows, n_draws, rng):
        drawn = outcomes.draw(uniforms)
        # The more rows are unfamiliar, the less the model's confidence in them counts.
        doubted = new[is_unfamiliar & (rng.random(len(new)) > share)]
        drawn[doubted] = rng.choice(y, len(doubted))
        old = drawn[: len(y)]
        halved = np.where(rng.random(len(y)) < 0.5, y, old)
        found.append([on_new(drawn[new]), *few(old), *full(old, halved)])
    usable = np.array(found)[np.isfinite(found).all(axis=1)]
    if len(usable) < n_draws / 3:
        raise ValueError(
            f"The {scorer.name} is undefined for most labels that the new rows could "
            "get, as when a class is likely to be absent. Pass more rows, or another "
            "scoring."
        )
    scores, biases_of_few, biases, biases_of_half = usable.T
    # Swapping half of the labels shows how far the real ones stray, as outliers do.
    surplus = np.var(biases_of_half - biases / 2)
    stray = max(4 * surplus / (biases.var() + 1e-300) - 1, 1)
    stray = stray if biases.var() > 1e-20 * scores.var() else 1
    extra = biases - biases_of_few
    trust = max(1 - _PRICE * stray * extra.var() / (extra.mean() ** 2 + 1e-300), 0)
    score = scores.mean() + share * (biases_of_few.mean() + trust * extra.mean())
    error = np.sqrt(stray * (scores.var() + share**2 * biases.var()))

    extremes = list(_extreme_labels(scorer, new, rng))
    ends = np.array([*map(on_new, extremes), *scores])
    # Most scores lie between 0 and 1, or end at 0 or 1 from below.
    low, high = np.nanmin(ends), np.nanmax(ends)
    ceiling = next(end for end in (0.0, 1.0, np.inf) if high <= end)
    limits = 0.0 if low >= 0 else -np.inf, np.inf if low == high == 0 else ceiling
    moves = [0.0]
    if is_unfamiliar.any():
        as_drawn = on_new(drawn[new])
        for labels in _extreme_labels(scorer, new[is_unfamiliar], rng):
            changed = drawn[new]
            changed[is_unfamiliar] = labels
            moves.append(on_new(changed) - as_drawn)
    score = float(np.clip(score, *limits))
    middle = float(np.clip(scores.mean() + share * biases.mean(), *limits))
    reach = middle + np.nanmin(moves), middle + np.nanmax(moves)
    return Estimate(score, float(error), len(usable) - 1, reach, limits)


def scores_under_label_shift(
    scorer: Scorer, rows: StackedRows, chances: Floats
) -> tuple[float, ...]:
    """Return draws of the score if only the classes' shares changed.

    The shares are those that best give the new rows' outputs, and their learned
    `chances`, which see what a weak model does not. There are no draws if the columns
    show that more has changed.
    """
    outputs, y, rng = scorer.outputs, scorer.y, rows.rng
    n, n_new, margins = len(y), len(outputs.parts[1]), outputs.margins
    classes, y_at, sizes = np.unique(y, return_inverse=True, return_counts=True)
    X, seen = rows.regressors.astype(np.float64), y[:, None] == classes
    # Where the columns tell little, a line learns more of it than a forest.
    lines = rows.cross_fit(
        lambda at, held_out: Ridge().fit(X[at], seen[at]).predict(X[held_out]),
        both=False,
    )
    guesses = np.c_[lines, chances[:, classes], margins[:, classes]]
    ranks = rankdata(guesses, axis=0) / len(margins)
    marks = np.c_[outputs.predicted[:, None] == classes, ranks]
    members = membership(y_at, len(classes))

    def gaps(features: Floats, shares: Floats) -> Floats:
        """Return how far the new rows' means are from those that the shares give."""
        old, new = features[:n], features[n:]
        means = members @ old / sizes[:, None]
        within = (members @ old**2 / sizes[:, None] - means**2).clip(0)
        variances = shares**2 / sizes @ within + (new.var(axis=0) + 1 / n) / n_new
        apart = np.abs(new.mean(axis=0) - shares @ means)
        return np.asarray(apart / np.sqrt(variances))

    def shares_of(weights: Floats) -> Floats:
        """Match the outputs of the weighted rows. The shares must add up to 1."""
        totals = members @ weights[:n]
        means = members @ (marks[:n] * weights[:n, None]) / totals[:, None]
        wanted = np.r_[np.average(marks[n:], 0, weights[n:]), 10]
        found = nnls(np.c_[means, np.full(len(classes), 10)].T, wanted)[0]
        return np.asarray(found / found.sum())

    after = shares_of(np.ones(n + n_new))
    quantiles = (ranks[:, -1:] * 10).astype(np.intp) == np.arange(10)
    shown = np.c_[marks, quantiles, X]
    if gaps(shown, after).max() > -ndtri(_REFUTED / 2 / shown.shape[1]):
        return ()
    before, scores = sizes / n, []
    bootstraps = rng.standard_exponential((_BOOTSTRAPS, n + n_new), np.float32)
    changes = np.array([*map(shares_of, bootstraps)]) - before
    if gaps(marks, before).max() < _MOVED:
        reach = 2 * changes.std(axis=0) / np.sqrt(before * (1 - before) + 1e-12)
        changes /= max(reach.max() / _UNSEEN_CHANGE, 1)
    for change, drawn in zip(changes, bootstraps, strict=True):
        shares, weights = (before + change).clip(0.5 / n_new), drawn[:n].astype(float)
        weights *= (shares / (members @ weights))[y_at]
        scores.append(_ScoreBias(scorer, weights, rng).real())
    return tuple(scores) if np.isfinite(scores).all() else ()


def _stratified(
    n_rows: int, n_draws: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield uniforms that cover each row's range evenly, so that means are precise."""
    steps = np.tile(np.arange(n_draws, dtype=np.uint8)[:, None], n_rows)
    for step in rng.permuted(steps, axis=0):
        yield (step + rng.random(n_rows)) / n_draws


class _ScoreBias:
    """The weighted reference's score under its real labels, less that under others.

    The weights add up to the number of new rows, in case the score is a total.
    """

    def __init__(
        self, scorer: Scorer, weights: Floats, rng: np.random.Generator
    ) -> None:
        self._scorer, self._size, self._rng = scorer, len(scorer.outputs.parts[1]), rng
        self._weights = weights * self._size / weights.sum()
        if scorer.takes_weights:
            self._use(np.arange(len(weights)), self._weights)

    def _use(self, rows: Ints, weights: Floats | None = None) -> None:
        self._rows, self._score = rows, self._scorer.on(rows, weights)
        self._real = self._score(self._scorer.y[rows])

    def real(self) -> float:
        """Return the score under the real labels."""
        self()
        return self._real

    def __call__(self, *labelings: Any) -> list[float]:
        if not self._scorer.takes_weights:
            order = self._rng.permutation(len(self._weights))
            places = np.arange(self._size) + self._rng.random()
            at = np.searchsorted(self._weights[order].cumsum()[:-1], places)
            self._use(order[at])
        return [self._real - self._score(y[self._rows]) for y in labelings]


def _extreme_labels(
    scorer: Scorer, rows: Ints, rng: np.random.Generator
) -> Iterator[Any]:
    """Yield labels that agree with the model as well and as badly as they can."""
    outputs, y = scorer.outputs, scorer.y
    predicted = outputs.predicted[rows]
    if outputs.classes is None:
        # They vary, since scores such as R² divide by their spread.
        levels = np.linspace(0.02, 0.08, len(rows))
        low, high = np.quantile(y, [levels, 1 - levels])
        ranking, worst = predicted, np.where(predicted > (low + high) / 2, low, high)
    else:
        margins = outputs.margins[rows]
        ranking = np.argmax(margins, axis=1) + np.tanh(margins[:, -1] / 20)
        margins[np.arange(len(rows)), predicted] = np.inf
        worst = margins.argmin(axis=1)
    yield from (predicted, worst)
    # The usual labels, in the order of the model's output and against it.
    usual, places = np.sort(rng.choice(y, len(rows))), np.argsort(np.argsort(ranking))
    yield from (usual[places], usual[::-1][places])
