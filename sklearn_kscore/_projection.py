"""The transformer that projects rows on a direction in kernel space."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._core.kernels.directions import DirectionSettings
from ._core.permutation.labelings import compared_classes
from ._design.folds import training_splits
from ._given import GivenFit
from ._input.arguments.labels import TARGETS
from ._input.arguments.parameters import (
    all_or_nothing,
    check_choice,
    check_integer,
    is_auto,
    steady_generator,
)
from ._input.arguments.settings import read_direction, read_rows, tag_kernel_input
from ._input.arguments.supervised import Training, read_new_table, read_training
from ._input.reading.tables import Table
from ._learned.cross_fit import CrossFit, FoldAverage, cross_fit
from ._learned.rows import deviation
from ._storage import stored
from ._typing import Floats, Ints, Seed, TableLike

# A fit is optimistic if it explains more of its training rows' target than of held-out
# rows', by this factor. Less would mislead no later step.
_OPTIMISTIC = 1.01
# So many rows tell whether it is, a time budget.
_COMPARED_ROWS = 1000


_Splits: TypeAlias = list[tuple[Ints, Ints]]


class _Projectors(NamedTuple):
    """Project some training rows as new ones, or all by splits: given, or automatic."""

    in_sample: Callable[[Any], Floats]
    held_out: Callable[[_Splits | None], Floats]


@stored("KernelProjection")
class KernelProjection(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Map each row to the few numbers that best predict its class or its target.

    With no arguments it learns a length scale for each column. It then needs no scaler
    and no search, and takes text, dates, empty cells and a continuous target.

    ``classes_[1]`` lies higher on the direction. With more than two classes there is
    one direction per class, against the rest. Classes that coincide have no
    direction, and project to 0.

    Parameters
    ----------
    direction : {"auto", "learned", "means", "fisher", "svm"}, default="auto"
        ``"learned"`` is Fisher's direction in the learned kernel, and its projection
        estimates the standardised class indicator or target. It refuses other values of
        `kernel`, `gamma`, `kernel_params` and `regularization`. ``"auto"`` is
        ``"means"`` if you set one of those, and else ``"learned"``. The last three are
        the line between the class means, the regularised Fisher discriminant, and the
        normal of a support vector machine with balanced class weights. They have unit
        norm in kernel space.
    kernel : str or callable, default="rbf"
        A kernel of :mod:`sklearn.metrics.pairwise`, a function of two rows, or
        ``"precomputed"``.
    gamma : "median" or float, default="median"
        The kernel's coefficient. ``"median"`` is 1 over the median positive
        distance: squared for ``"rbf"``, L1 for ``"laplacian"``. Other kernels
        then keep their own default. A callable does not receive it.
    kernel_params : dict, default=None
        Further arguments of the kernel, such as ``degree``.
    regularization : float, default=1.0
        For ``"fisher"``, the ridge in units of the centred Gram matrix's mean
        eigenvalue. For ``"svm"``, 1 / C.
    n_landmarks : "auto", int or None, default="auto"
        The number of random rows on which the kernel is approximated. None is the
        exact kernel. ``"auto"`` is exact up to 5,000 rows, or 1,000 in each fold of
        ``"learned"``.
    cv : "auto", int, splitter, iterable of splits or None, default="auto"
        How ``fit_transform`` projects each row on a direction fitted without it, so
        that a later step is not misled. ``"auto"`` does so unless the fit is no better
        on its own rows than on others. It and an int take stratified folds, which keep
        ``groups`` and copies of a row together. None projects as ``transform`` does.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the landmarks, the folds, and the rows that ``"learned"`` draws. With
        None, the same table always gives the same fit.
    target : {"auto", "classes", "continuous"}, default="auto"
        What `y` holds. Only ``"learned"`` takes a continuous target. For it, ``"auto"``
        takes `y` as continuous if it has fractions, or more than 20 whole values that
        do not look like codes; see :doc:`/guide/selection`.

    Attributes
    ----------
    direction_ : str
        The direction in use.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels; None for a continuous target.
    target_ : {"classes", "continuous"}
        How `y` was read.
    feature_importances_ : ndarray of shape (n_features,)
        Only for ``"learned"``: how much the projection changes with each column, as
        shares that add up to 1. They are all 0 if no column moves it.
    gamma_ : float or None
        The coefficient in use; None if the kernel is learned or has its own default.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    LearnedKernelClassifier, LearnedKernelRegressor : Predict with the same kernel.
    KernelDivergence : Measures how far apart the projected samples are.

    Notes
    -----
    The last three directions are Masnadi-Shirazi's. ``"learned"`` extends his method
    by automatic relevance determination, as Rasmussen and Williams describe it.

    References
    ----------
    - H. Masnadi-Shirazi, *Strictly Proper Kernel Scoring Rules and Divergences with an
      Application to Kernel Two-Sample Hypothesis Testing*.
    - C. Rasmussen and C. Williams, *Gaussian Processes for Machine Learning*, MIT
      Press, 2006, chapter 5.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_kscore import KernelProjection
    >>> X, y = load_iris(return_X_y=True)
    >>> KernelProjection().fit_transform(X, y).shape
    (150, 3)
    >>> importances = KernelProjection().fit(X, y).feature_importances_
    >>> print(importances[2:].sum() > 0.7)  # the petals
    True
    """

    classes_: NDArray[Any] | None
    gamma_: float | str | None
    # Under metadata routing, the groups of a splitter reach `fit` too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        direction: str = "auto",
        *,
        kernel: str | Callable[..., float] = "rbf",
        gamma: float | str = "median",
        kernel_params: dict[str, Any] | None = None,
        regularization: float = 1.0,
        n_landmarks: int | str | None = "auto",
        cv: Any = "auto",
        random_state: Seed = None,
        target: str = "auto",
    ) -> None:
        self.direction = direction
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.regularization = regularization
        self.n_landmarks = n_landmarks
        self.cv = cv
        self.random_state = random_state
        self.target = target

    @all_or_nothing
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find the directions that separate the classes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.
        y : array-like of shape (n_samples,)
            Each row's class or, for ``"learned"``, a continuous target.
        groups : array-like of shape (n_samples,) or column name, default=None
            The subject of each row. Its rows count as one observation, and are held
            out together. A named column stays in `X`, but is not used to project.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, groups, sample_weight)
        return self

    @all_or_nothing
    def fit_transform(  # type: ignore[override]
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """Fit, and project the training rows as ``cv`` says.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.
        y : array-like of shape (n_samples,)
            Each row's class or, for ``"learned"``, a continuous target.
        groups : array-like of shape (n_samples,) or column name, default=None
            The subject of each row. Its rows count as one observation, and are held
            out together. A named column stays in `X`, but is not used to project.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            One column for two classes or a continuous target, and else one per class.
        """
        training, rng, (in_sample, held_out) = self._fit(X, y, groups, sample_weight)
        if self.cv is None:
            return in_sample(slice(None))
        if not is_auto(self.cv):
            return held_out(_read_splits(self.cv, training, X, rng))
        unseen = held_out(None)
        some = np.argsort(unseen[:, 0])[:: 1 + len(unseen) // _COMPARED_ROWS]
        outputs = _outputs_of(training)[some]
        least = _OPTIMISTIC * _explained(unseen[some], outputs)
        is_optimistic = _explained(in_sample(some), outputs) > least
        return unseen if is_optimistic else in_sample(slice(None))

    def transform(self, X: TableLike) -> Floats:
        """Return one projection per row and direction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            One column for two classes or a continuous target, and else one per class.
        """
        check_is_fitted(self)
        if self._learned is not None:
            return self._project(read_new_table(self, X))
        rows = read_rows(self, X, reset=False)
        return self._expansion(rows) + self._expansion.offset()

    def _fit(
        self, X: TableLike, y: ArrayLike, groups: Any, sample_weight: Any
    ) -> tuple[Training, np.random.Generator, _Projectors]:
        settings, rng = read_direction(self), steady_generator(self.random_state)
        target = check_choice("target", self.target, TARGETS)
        if np.isscalar(self.cv) and not is_auto(self.cv):
            check_integer("cv", self.cv, 2, "'auto', None, a splitter")
        elif not is_auto(self.cv) and not np.iterable(self.cv):
            check_cv(self.cv)
        is_given = settings.direction != "learned"
        if is_given and target == "continuous":
            raise ValueError(
                f"The direction {settings.direction!r} needs classes. For "
                "target='continuous', use direction='learned'."
            )
        target = "classes" if is_given else target
        training = read_training(
            self, X, y, sample_weight, groups, target, only_numbers=is_given
        )
        self.direction_, self.classes_ = settings.direction, training.classes
        self.target_ = "continuous" if self.classes_ is None else "classes"
        self._n_features_out = _outputs_of(training).shape[1]
        fit = self._fit_given if is_given else self._fit_learned
        return training, rng, fit(settings, training, rng)

    def _fit_given(
        self, settings: DirectionSettings, training: Training, rng: np.random.Generator
    ) -> _Projectors:
        fitted = GivenFit(settings, training, rng)
        self._learned: FoldAverage | None = None
        self._expansion, self.gamma_ = fitted.expansion, fitted.expansion.kernel.gamma
        fitted.projected += self._expansion.offset()

        def held_out(splits: _Splits | None) -> Floats:
            return fitted.hold_out(splits or training_splits(training, rng), not splits)

        return _Projectors(fitted.projected.__getitem__, held_out)

    def _fit_learned(
        self, settings: DirectionSettings, training: Training, rng: np.random.Generator
    ) -> _Projectors:
        fitted, table = cross_fit(training, settings.n_landmarks, rng), training.table
        self._learned, self.gamma_ = fitted.model, None
        self._stretch, self._shift = _standardising(fitted, training)

        def held_out(splits: _Splits | None) -> Floats:
            projected = fitted.project_training(table) * self._stretch + self._shift
            for train, test in splits or ():
                part = training.take(train)
                refit = cross_fit(part, settings.n_landmarks, rng)
                stretch, shift = _standardising(refit, part)
                projected[test] = refit.model(table.take(test)) * stretch + shift
            return projected

        return _Projectors(lambda rows: self._project(table.take(rows)), held_out)

    def _project(self, table: Table) -> Floats:
        assert self._learned is not None
        return self._learned(table) * self._stretch + self._shift

    @property
    def feature_importances_(self) -> Floats:
        """How far each column moves the projection, for ``"learned"``."""
        check_is_fitted(self)
        if self._learned is None:
            raise AttributeError("Only direction='learned' has feature_importances_.")
        return self._learned.importances.copy()

    def __sklearn_tags__(self) -> Tags:
        return tag_kernel_input(super().__sklearn_tags__(), self)  # type: ignore[no-untyped-call]


def _standardising(fitted: CrossFit, training: Training) -> tuple[float, float]:
    """Return what turns a fit's projections into estimates of the standardised target.

    The fit's own mean and deviation leave out wild values.
    """
    if training.classes is not None:
        return 1.0, 0.0
    rows = fitted.rows
    mean = rows.weights / rows.weights.sum() @ rows.means[:, 0]
    spread = deviation(training.values * 1.0, training.weights) or 1.0
    return fitted.deviations[0] / spread, (fitted.centres[0] - mean) / spread


def _outputs_of(training: Training) -> Any:
    """Return the indicators of the compared classes, or the target as a column."""
    values, classes = training.values[:, None], training.classes
    return values if classes is None else values == compared_classes(len(classes))


def _read_splits(
    cv: Any, training: Training, X: TableLike, rng: np.random.Generator
) -> _Splits:
    """Return the folds that `cv` counts or gives, if they can all be fitted."""
    if np.isscalar(cv):
        return training_splits(training, rng, int(cv))  # type: ignore[arg-type]
    classes, groups = training.classes, training.groups
    splits = list(check_cv(cv).split(X, training.values, groups))
    tested = np.sort(np.concatenate([test for _, test in splits]))
    if not np.array_equal(tested, np.arange(len(training.values))):
        raise ValueError(f"cv must hold out every row exactly once; got {cv!r}.")
    for train, test in splits:
        part = training.take(train)
        if classes is not None:
            totals = np.bincount(part.values, part.weights, len(classes))
            if not totals.all():
                name = classes.tolist()[totals.argmin()]
                raise ValueError(f"A training fold of cv has no row of class {name!r}.")
        elif part.weights is not None and not part.weights.any():
            raise ValueError("A training fold of cv has no row with any sample_weight.")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                "cv splits the rows of a group between training and held-out rows. Use "
                "cv='auto', a number of folds, or a splitter such as GroupKFold."
            )
    return splits


def _explained(projected: Floats, outputs: Any) -> float:
    """Return the sum of the columns' squared correlations, where they are positive."""
    first, second = (
        (values - values.mean(axis=0)) / [deviation(v, None) or 1 for v in values.T]
        for values in (projected, outputs * 1.0)
    )
    return float(np.sum(np.maximum((first * second).mean(axis=0), 0) ** 2))
