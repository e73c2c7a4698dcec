"""Proper losses for classifiers, a scorer for transformers, and scores for columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.isotonic import isotonic_regression
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ._core.permutation.labelings import compared_classes
from ._core.ranking.scores import score_columns
from ._design.design import read_design
from ._design.folds import deal_folds
from ._design.units import Target, find_units
from ._divergence import KernelDivergence
from ._input.arguments.forecasts import read_forecasts
from ._input.arguments.ids import blank, ids_of_fit, positions_of, read_ids
from ._input.arguments.labels import read_classes
from ._input.arguments.parameters import (
    check_integer,
    check_n_jobs,
    is_auto,
    make_generator,
    seeded_clone,
)
from ._input.arguments.supervised import read_labelled, read_scoring
from ._input.reading.alignment import read_pooled
from ._input.reading.columns import column_as_array, take_rows
from ._significance.marginal import column_pvalues
from ._significance.rows import TestedRows
from ._storage import stored
from ._typing import Bools, Floats, Ints, Seed, TableLike
from .risks import Risk, get_risk

__all__ = [
    "RiskDecomposition",
    "make_divergence_scorer",
    "minimum_risk_classif",
    "minimum_risk_test",
    "proper_loss",
    "risk_decomposition",
    "selection_frequencies",
]

# With fewer in a class, a fold's training rows have none left to hold out themselves.
_FEWEST_UNITS = 3


def proper_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    risk: str | Risk = "poly-4",
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean proper loss of probabilities for two classes. Lower is better.

    Giving probability p to what then happened costs C(p) + (1 - p) C'(p). Always
    saying 1/2 costs 1/2. A certain forecast that fails costs infinity under ``"log"``
    and ``"exp"``. ``"ls"`` gives twice the Brier score.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        What happened.
    y_proba : array-like of shape (n_samples,) or (n_samples, 2)
        The probability of `pos_label`, or the whole output of ``predict_proba``.
    risk : str or Risk, default="poly-4"
        The risk C; see :func:`.risks.get_risk`.
    pos_label : int, float, bool or str, default=None
        The positive class. As in :func:`sklearn.metrics.brier_score_loss`, the
        default is 1 for labels within {0, 1} or {-1, 1}, else the greater number.
        Text labels need it, or `labels`.
    labels : array-like of shape (2,), default=None
        The classes in the order of `y_proba`'s columns; by default they are sorted.
        If they are sorted, the second is also the default of `pos_label`.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights.

    Returns
    -------
    float
        The weighted mean loss.

    References
    ----------
    - H. Masnadi-Shirazi, *Strictly Proper Kernel Scoring Rules and Divergences with an
      Application to Kernel Two-Sample Hypothesis Testing*.

    Examples
    --------
    >>> from sklearn_kscore.metrics import proper_loss
    >>> proper_loss(["no", "yes"], [0.25, 0.75], risk="ls", pos_label="yes")
    0.125
    """
    forecasts = read_forecasts(y_true, y_proba, pos_label, sample_weight, labels)
    return _mean_loss(get_risk(risk), *forecasts)


def _mean_loss(risk: Risk, happened: Floats, proba: Floats, weights: Floats) -> float:
    losses = risk.loss(np.where(happened, proba, 1 - proba))
    return float(np.average(losses, weights=weights))


@stored("RiskDecomposition")
@dataclass(frozen=True)
class RiskDecomposition:
    """A proper loss, split so that ``risk == calibration + minimum_risk``.

    Attributes
    ----------
    risk : float
        The mean loss, as :func:`proper_loss` gives it.
    calibration : float
        The part that recalibrating the probabilities would remove.
    minimum_risk : float
        The part that would remain, also called refinement.
    uncertainty : float
        The loss of always giving the base rate. ``minimum_risk`` is at most this.
    """

    risk: float
    calibration: float
    minimum_risk: float
    uncertainty: float


def risk_decomposition(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    risk: str | Risk = "poly-4",
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> RiskDecomposition:
    """Split a proper loss into calibration and minimum risk. Lower is better for both.

    The probabilities are recalibrated by isotonic regression on the rows given, so
    on few rows ``calibration`` is too high and ``minimum_risk`` too low.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        What happened.
    y_proba : array-like of shape (n_samples,) or (n_samples, 2)
        The probability of `pos_label`, or the whole output of ``predict_proba``.
    risk, pos_label, labels, sample_weight
        As in :func:`proper_loss`.

    Returns
    -------
    RiskDecomposition
        The loss and its terms.

    Examples
    --------
    >>> from sklearn_kscore.metrics import risk_decomposition
    >>> risk_decomposition([0, 1], [0.25, 0.75], risk="ls")
    RiskDecomposition(risk=0.125, calibration=0.125, minimum_risk=0.0, uncertainty=0.5)
    """
    curve = get_risk(risk)
    forecasts = read_forecasts(y_true, y_proba, pos_label, sample_weight, labels)
    happened, proba, weights = forecasts
    ties = np.unique(proba, return_inverse=True)[1]
    mass = np.bincount(ties, weights)
    rates = np.bincount(ties, weights * happened) / mass
    calibrated = isotonic_regression(rates, sample_weight=mass, y_min=0, y_max=1)
    loss = _mean_loss(curve, happened, proba, weights)
    minimum = min(float(np.average(curve(calibrated), weights=mass)), loss)
    calibration = loss - minimum
    uncertainty = float(curve(np.clip(np.average(happened, weights=weights), 0, 1)))
    # Adding the terms again makes the identity hold to the last bit.
    return RiskDecomposition(calibration + minimum, calibration, minimum, uncertainty)


@stored("DivergenceScorer")
@dataclass(frozen=True)
class _DivergenceScorer:
    divergence: KernelDivergence

    def __call__(self, estimator: Any, X: TableLike, y: ArrayLike) -> float:
        rows = estimator.transform(X)
        n_rows, n_columns = np.shape(rows)
        counts = np.unique(np.asarray(y), return_counts=True)[1]
        if len(counts) < 2 or counts.min() < 2:
            raise ValueError(
                "The divergence scorer needs two classes with 2 or more test rows "
                f"each; got class sizes {counts.tolist()}. A search does not stratify "
                "for a transformer: pass cv=StratifiedKFold()."
            )
        labels = read_classes(y, n_rows, "The divergence scorer")[1]
        if not n_columns:
            return 0.0
        # The folds are dealt by unit, so that no row is scored by a fit on its copy.
        units = find_units(read_pooled(rows), Target(labels, len(counts))).ids
        firsts = np.sort(np.unique(units, return_index=True)[1])
        fewest = np.bincount(labels[firsts], minlength=len(counts)).min()
        if fewest < _FEWEST_UNITS:
            units = firsts = np.arange(n_rows)
            fewest = counts.min()
        folds = StratifiedKFold(min(5, fewest), shuffle=True, random_state=0)
        divergence, scores = clone(self.divergence), []
        if is_auto(divergence.direction) and fewest < _FEWEST_UNITS:
            divergence.set_params(direction="means")
        for _, held_out in folds.split(firsts, labels[firsts]):
            is_held_out = np.isin(units, units[firsts[held_out]])
            train, test = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
            for inside in (labels == c for c in compared_classes(len(counts))):
                divergence.fit(take_rows(rows, train), inside[train])
                scores.append(divergence.score(take_rows(rows, test), inside[test]))
        return float(np.mean(scores))


def make_divergence_scorer(divergence: KernelDivergence | None = None) -> Any:
    """Return a ``scoring`` for how far apart a transformer sets the classes.

    The score is :meth:`.KernelDivergence.score`, cross-validated on the transformer's
    output for the test rows. Higher is better. Several classes are averaged, each
    against the rest. Give the search stratified folds.

    Parameters
    ----------
    divergence : KernelDivergence, default=None
        What measures the output. None is ``KernelDivergence()``.

    Returns
    -------
    callable
        A scorer with the signature ``(estimator, X, y)``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV, StratifiedKFold
    >>> from sklearn_kscore import KernelProjection
    >>> from sklearn_kscore.metrics import make_divergence_scorer
    >>> search = GridSearchCV(
    ...     KernelProjection(),
    ...     {"gamma": [0.5, 5000]},
    ...     scoring=make_divergence_scorer(),
    ...     cv=StratifiedKFold(3),
    ... )
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'gamma': 0.5}
    """
    if not isinstance(divergence, KernelDivergence | None):
        raise ValueError(
            f"divergence must be a KernelDivergence or None; got {divergence!r}."
        )
    return _DivergenceScorer(clone(divergence or KernelDivergence()))


def minimum_risk_classif(
    X: TableLike,
    y: ArrayLike,
    *,
    risk: str | Risk = "poly-4",
    bins: int = 10,
    binning: str = "quantile",
    smoothing: float = 0.5,
) -> Floats:
    """Return each column's score, as a ``score_func`` for ``SelectKBest``.

    ``SelectFdr`` and its kin need :func:`minimum_risk_test`. Higher is better. The
    scores are those of :class:`.MinimumRiskSelector`, which also takes text and empty
    cells.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their classes.
    risk, bins, binning, smoothing
        As in :class:`.MinimumRiskSelector`.

    Returns
    -------
    ndarray of shape (n_features,)
        The scores, from 0 to 1/2.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> from sklearn_kscore.metrics import minimum_risk_classif
    >>> X, y = load_iris(return_X_y=True)
    >>> SelectKBest(minimum_risk_classif, k=2).fit(X, y).get_support()
    array([False, False,  True,  True])
    """
    scoring = read_scoring(risk, bins, binning, smoothing)
    data = read_labelled(read_pooled(X), y, "minimum_risk_classif", "classes")[0]
    return score_columns(data, *scoring).scores


def minimum_risk_test(
    X: TableLike,
    y: ArrayLike,
    *,
    target: str = "auto",
    risk: str | Risk = "poly-4",
    bins: int = 10,
    binning: str = "quantile",
    smoothing: float = 0.5,
    n_resamples: int = 999,
    random_state: Seed = 0,
) -> tuple[Floats, Floats]:
    """Return scores and p-values, as a ``score_func`` for ``SelectFdr`` and its kin.

    The p-values are not adjusted. Above 20 / `n_resamples` each is exact. Smaller ones
    are counted in the permutations of all columns, and hold on average over them.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_samples, n_features)
        Independent rows.
    y : array-like of shape (n_samples,)
        Their classes, or a continuous target.
    target, risk, bins, binning, smoothing
        As in :class:`.MinimumRiskSelector`.
    n_resamples : int, default=999
        The number of permutations.
    random_state : int, RandomState, Generator or None, default=0
        Seeds them. It is fixed, because a ``score_func`` gets no arguments.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        The scores, from 0 to 1/2.
    pvalues : ndarray of shape (n_features,)
        The p-values for each column having nothing to do with `y`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.feature_selection import SelectFdr
    >>> from sklearn_kscore.metrics import minimum_risk_test
    >>> X, y = make_friedman1(1000, 50, random_state=0)
    >>> SelectFdr(minimum_risk_test, alpha=0.01).fit(X, y).get_support(indices=True)
    array([0, 1, 2, 3, 4])
    """
    scoring = read_scoring(risk, bins, binning, smoothing)
    n_resamples = check_integer("n_resamples", n_resamples, 1)
    rng = make_generator(random_state)
    data = read_labelled(read_pooled(X), y, "minimum_risk_test", target)[0]
    rows = read_design(data.labels, None, None, rng)
    found = column_pvalues(data, rows, *scoring, n_resamples, rng, None)
    return score_columns(data, *scoring).scores, found.unadjusted


def selection_frequencies(
    selector: Any,
    X: TableLike,
    y: ArrayLike,
    *,
    n_subsamples: int = 50,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Floats:
    """Return how often a selector keeps each column in random halves of the rows.

    A column near 1 is chosen whichever rows were collected. Near copies share their
    frequency, and half of the rows show less than all of them do.

    Parameters
    ----------
    selector : estimator with ``get_support``
        Any scikit-learn selector. Clones of it are fitted.
    X : array, data frame or sparse matrix of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their classes, or a continuous target. Each half has about the same mix.
    n_subsamples : int, default=50
        The number of halves. They are drawn in complementary pairs.
    groups : array-like of shape (n_samples,) or column name, default=None
        The subject of each row, which stays whole. A selector whose ``fit`` takes
        `groups` gets them. Without it, copies of a row stay together, and so do the
        subjects that a column is seen to name. Such a column has a frequency of 0.
    n_jobs : int, default=None
        The number of fits at once.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the halves, and a selector without a seed of its own.

    Returns
    -------
    ndarray of shape (n_features,)
        The share of the halves in which each column was kept.

    References
    ----------
    - R. Shah and R. Samworth, *Variable selection with error control: another look at
      stability selection*, Journal of the Royal Statistical Society B 75, 2013.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> from sklearn_kscore.metrics import selection_frequencies
    >>> X, y = load_iris(return_X_y=True)
    >>> selection_frequencies(SelectKBest(k=2), X, y, random_state=0)
    array([0., 0., 1., 1.])
    """
    if not hasattr(selector, "get_support") or isinstance(selector, type):
        raise TypeError(
            f"selector must be an estimator with get_support; got {selector!r:.80}."
        )
    n_subsamples = check_integer("n_subsamples", n_subsamples, 1)
    check_n_jobs(n_jobs)
    rng, (groups, names) = make_generator(random_state), ids_of_fit(X, groups, "groups")
    aside = list(positions_of(X, names))
    table = read_pooled(blank(X, aside))
    data = read_labelled(table, y, "selection_frequencies", "auto")[0]
    rows = TestedRows(table, data, None)
    if groups is None:
        rows, aside = rows.with_found_subjects(np.empty(0, np.intp), "pass groups")
    units = rows.units if groups is None else read_ids(groups, len(table), "groups")[0]
    halved = find_units(table, rows.target, None, units).ids
    X, y = blank(X, aside), column_as_array(y)
    passed = units if has_fit_parameter(selector, "groups") else None
    tasks = []
    for at in range(n_subsamples):
        if at % 2 == 0:
            folds = deal_folds(halved, rows.target, rng, 2)
        half = np.flatnonzero(folds != at % 2)
        tasks.append(delayed(_support)(seeded_clone(selector, rng), X, y, passed, half))
    frequencies: Floats = np.mean(Parallel(n_jobs)(tasks), axis=0)
    frequencies[aside] = 0
    return frequencies


def _support(selector: Any, X: TableLike, y: Any, groups: Any, rows: Ints) -> Bools:
    given = {} if groups is None else {"groups": groups[rows]}
    return np.asarray(selector.fit(take_rows(X, rows), y[rows], **given).get_support())
