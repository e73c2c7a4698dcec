"""The estimator of the kernel score and the kernel divergence."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._core.kernels.densities import Measure, SampleCounts
from ._core.kernels.directions import KernelSpace
from ._design.folds import training_splits
from ._given import GivenFit
from ._input.arguments.labels import match_classes
from ._input.arguments.parameters import (
    all_or_nothing,
    check_sample_weight,
    is_auto,
    steady_generator,
)
from ._input.arguments.settings import (
    read_direction,
    read_measure,
    read_rows,
    tag_kernel_input,
)
from ._input.arguments.supervised import Training, read_new_table, read_training
from ._input.notes import warn_user
from ._learned.cross_fit import CrossFit, FoldAverage, cross_fit
from ._storage import stored
from ._typing import Bools, Floats, Ints, Seed, TableLike
from .risks import Risk


@stored("KernelDivergence")
class KernelDivergence(ClassifierMixin, BaseEstimator):
    """Measure how far apart two samples are along a direction in kernel space.

    The rows are projected as by :class:`KernelProjection`, and a density is fitted
    to each projected sample. It is a binary classifier with equal priors, so that
    searches and cross-validation stratify their folds.

    Parameters
    ----------
    direction : {"auto", "learned", "means", "fisher", "svm"}, default="auto"
        The direction; see :class:`KernelProjection`. ``"learned"`` takes any table, and
        fits the densities to held-out rows. ``"auto"`` is ``"learned"``, unless you set
        a kernel parameter or ``measure="mmd"``, or a test refits this estimator for
        every labeling. Then it is ``"means"``.
    measure : {"kd", "bkd", "mmd"}, default="kd"
        ``"kd"`` is 1/2 less the mean risk of the posterior probability. ``"bkd"``
        is its closed form for two Gaussians under the ``"exp"`` risk. Both lie
        between 0 and 1/2. ``"mmd"`` is the squared gap of the projected means.
    risk : str or Risk, default="poly-4"
        The risk of ``"kd"`` and of ``score``; see :func:`.risks.get_risk`.
    density : {"gaussian", "histogram", "kde"}, default="gaussian"
        The model of each projected sample, for ``"kd"`` and the predictions. For
        ``"learned"``, the Gaussians share a variance and are fitted by Platt's method.
    kernel : str or callable, default="rbf"
        A kernel of :mod:`sklearn.metrics.pairwise`, a function of two rows, or
        ``"precomputed"``.
    gamma : "median" or float, default="median"
        The kernel's coefficient; see :class:`KernelProjection`.
    kernel_params : dict, default=None
        Further arguments of the kernel.
    regularization : float, default=1.0
        The ridge of ``"fisher"``, or 1 / C of ``"svm"``.
    n_landmarks : "auto", int or None, default="auto"
        The number of random rows on which the kernel is approximated. None is the
        exact kernel. ``"auto"`` is exact up to 5,000 rows, or 1,000 in each fold of
        ``"learned"``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the landmarks, the folds and the draws of ``"learned"``. With None, the
        same table always gives the same fit.

    Attributes
    ----------
    divergence_ : float
        The divergence. Under ``"auto"`` and ``"learned"`` it comes from held-out rows,
        and is near 0 between equal distributions. It is NaN if a sample has no row to
        spare. With a direction of the paper, and for ``"mmd"`` on ``"means"``, it is
        that of the training rows, and too high.
    direction_ : str
        The direction in use.
    kernel_score_ : float
        1/2 less ``divergence_``. For ``"kd"`` and ``"bkd"`` that is the minimum
        risk; for ``"mmd"`` it is not on the scale of a risk.
    classes_ : ndarray of shape (2,)
        The labels of the two samples.
    feature_importances_ : ndarray of shape (n_features,)
        Only for ``"learned"``; see :class:`KernelProjection`.
    gamma_ : float or None
        The coefficient in use; None if the kernel is learned or has its own default.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    TwoSampleTest : Gives a divergence its p-value.

    Notes
    -----
    The last three directions, ``"kd"`` and ``"bkd"`` are Masnadi-Shirazi's. ``"mmd"``
    on ``"means"`` is the biased estimate of the squared maximum mean discrepancy of
    Gretton and others.

    References
    ----------
    - H. Masnadi-Shirazi, *Strictly Proper Kernel Scoring Rules and Divergences with an
      Application to Kernel Two-Sample Hypothesis Testing*.
    - A. Gretton, K. Borgwardt, M. Rasch, B. Schölkopf and A. Smola, *A Kernel Two-
      Sample Test*, Journal of Machine Learning Research 13, 2012.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_kscore import KernelDivergence
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (100, 2)), rng.normal(0, 2, (100, 2))])
    >>> y = np.repeat([0, 1], 100)
    >>> search = GridSearchCV(KernelDivergence(), {"gamma": [1e-5, 0.1, 1000]})
    >>> search.fit(X, y).best_params_
    {'gamma': 0.1}
    """

    classes_: NDArray[Any]
    gamma_: float | str | None
    # Under metadata routing, the groups of a splitter reach `fit` too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        direction: str = "auto",
        *,
        measure: str = "kd",
        risk: str | Risk = "poly-4",
        density: str = "gaussian",
        kernel: str | Callable[..., float] = "rbf",
        gamma: float | str = "median",
        kernel_params: dict[str, Any] | None = None,
        regularization: float = 1.0,
        n_landmarks: int | str | None = "auto",
        random_state: Seed = None,
    ) -> None:
        self.direction = direction
        self.measure = measure
        self.risk = risk
        self.density = density
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.regularization = regularization
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
    ) -> Self:
        """Measure the divergence between the two samples that `y` marks in `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.
        y : array-like of shape (n_samples,)
            Each row's sample, as one of two labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.
        groups : array-like of shape (n_samples,) or column name, default=None
            The subject of each row. Its rows count as one observation, and are held
            out together. A named column stays in `X`, but is not compared.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, groups)

    def _fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: Any,
        groups: Any,
        placed: tuple[KernelSpace, Ints] | None = None,
    ) -> Self:
        """Fit. A test passes the space that it has built, and its order of the rows."""
        settings, measure = read_direction(self), read_measure(self)
        rng = steady_generator(self.random_state)
        is_given = settings.direction != "learned"
        training = read_training(
            self, X, y, sample_weight, groups, "binary", only_numbers=is_given
        )
        assert training.classes is not None
        self.classes_, self.direction_ = training.classes, settings.direction
        self._risk = measure.risk
        if is_given:
            space, order = placed or (None, None)
            training = training if order is None else training.take(order)
            given = GivenFit(settings, training, rng, space)
            self.divergence_ = self._fit_given(given, measure)
        else:
            fitted = cross_fit(training, settings.n_landmarks, rng)
            self.divergence_ = self._fit_learned(fitted, measure, training)
        self.kernel_score_ = 0.5 - self.divergence_
        return self

    def _fit_given(self, fitted: GivenFit, measure: Measure) -> float:
        """Fit the densities along a direction of the paper. Return their divergence."""
        self._learned: FoldAverage | None = None
        self._expansion, self.gamma_ = fitted.expansion, fitted.expansion.kernel.gamma
        projected, (kept, samples) = fitted.projected, _counts_of_rows(fitted)
        self._density = measure.fit(projected[kept], samples, fitted.floor)
        if is_auto(self.direction) and measure.name != "mmd":
            splits = training_splits(fitted.training, fitted.rng)
            if not _covers_both(fitted.training, [test for _, test in splits]):
                return np.nan
            projected = fitted.hold_out(splits)
        return float(measure(projected[kept], samples, fitted.floor)[0])

    def _fit_learned(
        self, fitted: CrossFit, measure: Measure, training: Training
    ) -> float:
        """Fit the densities to held-out projections, and return their divergence."""
        self._learned, self.gamma_ = fitted.model, None
        projected, samples = fitted.held_out, _counts_of_units(fitted)
        floor = float(projected.var() / samples.sizes.sum())
        if measure.density == "gaussian":
            measure = replace(measure, density="logistic")
        self._density = measure.fit(projected, samples, floor)
        if not _covers_both(training, [fitted.rows.positions[fitted.is_held_out]]):
            return np.nan
        return float(measure(projected, samples, floor)[0])

    @property
    def feature_importances_(self) -> Floats:
        """How far each column moves the projection, for ``"learned"``."""
        check_is_fitted(self)
        if self._learned is None:
            raise AttributeError("Only direction='learned' has feature_importances_.")
        return self._learned.importances

    def decision_function(self, X: TableLike) -> Floats:
        """Return the log odds of ``classes_[1]``, with equal priors.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive where the second sample's density is higher.
        """
        projected = project_rows(self, X)
        return self._density.log_odds(projected)[:, 0]

    def predict_proba(self, X: TableLike) -> Floats:
        """Return each class's share of the two densities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The probabilities under equal priors, in the order of ``classes_``.
        """
        return np.asarray(expit(np.outer(self.decision_function(X), [-1, 1])))

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the class whose density is higher at each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        is_positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_positive.astype(np.intp)])

    def score(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return 1/2 less the class-balanced proper loss. This is not accuracy.

        Higher is better. On new rows it is, in expectation, at most the true
        divergence, and overconfidence makes it negative. It ignores ``measure`` and
        changes scale with ``risk``, so do not search over those two.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.
        y : array-like of shape (n_samples,)
            Each row's sample, as one of two labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            At most 1/2; 0 is what always saying 1/2 earns.
        """
        log_odds = self.decision_function(X)
        codes = match_classes(y, self.classes_, len(log_odds))
        weights = check_sample_weight(sample_weight, len(codes))
        totals = np.bincount(codes, weights, minlength=2)
        if not totals.all():
            raise ValueError(
                "score needs rows of both samples; got none of "
                f"{self.classes_.tolist()[totals.argmin()]!r}. Use stratified folds."
            )
        # Beyond this, a probability would round to 0 and some losses to infinity.
        margins = np.clip(log_odds * (2 * codes - 1), -700, 700)
        losses = self._risk.margin_loss(margins)
        return float(0.5 - losses @ (weights / totals[codes]) / 2)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.classifier_tags.multi_class = False
        return tag_kernel_input(tags, self)


def _covers_both(training: Training, held_out: list[Ints]) -> bool:
    """Tell whether rows of both samples were held out, and warn if not."""
    rows = np.concatenate([*held_out, np.arange(0)])
    counts = np.bincount(training.values[rows], minlength=2)
    if not counts.all():
        warn_user(
            "divergence_ is NaN. It comes from held-out rows, so each sample needs 2 "
            "or more distinct rows or groups."
        )
    return bool(counts.all())


def _counts_of_rows(fitted: GivenFit) -> tuple[Bools, SampleCounts]:
    """Return the rows that have weight, and how much each counts in either sample."""
    labels = fitted.training.values
    weights = np.ones(len(labels)) if fitted.weights is None else fitted.weights
    kept = weights > 0
    sides = (weights * (labels == label) for label in (0, 1))
    return kept, SampleCounts(*(side[kept, None] for side in sides))


def _counts_of_units(fitted: CrossFit) -> SampleCounts:
    """Scale each sample's weights so that they add up to its number of units."""
    rows, sides = fitted.rows, []
    for shares in rows.means.T:
        weights = rows.weights * shares
        n_units = len(np.unique(rows.units[shares > 0]))
        sides.append(weights[:, None] / weights.sum() * n_units)
    return SampleCounts(*sides)


def project_rows(divergence: KernelDivergence, X: TableLike) -> Floats:
    """Return the rows' places along a fitted divergence's direction, as one column."""
    check_is_fitted(divergence)
    if divergence._learned is not None:
        return divergence._learned(read_new_table(divergence, X))
    return divergence._expansion(read_rows(divergence, X, reset=False))
