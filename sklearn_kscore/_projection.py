"""The transformer that projects rows on a direction in kernel space."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._core.kernels.directions import DirectionSettings, contrasts_of
from ._core.kernels.kernel import Expansion
from ._core.permutation.labelings import compared_classes
from ._input.arguments.atomic import all_or_nothing
from ._input.arguments.labels import TARGETS
from ._input.arguments.parameters import (
    check_choice,
    check_integer,
    make_generator,
    splits_by_groups,
)
from ._input.arguments.settings import (
    is_learned,
    read_direction,
    read_rows,
    read_training,
    read_weights,
    tag_kernel_input,
)
from ._input.arguments.supervised import (
    read_new_table,
    read_supervision,
    read_training_table,
)
from ._learned.direction import LearnedDirection
from ._learned.rows import Target
from ._storage import stored
from ._typing import Floats, Ints, Matrix, Seed, TableLike

# The folds of an integer cv, without groups and with them.
_FOLDS = {
    "classes": (StratifiedKFold, StratifiedGroupKFold),
    "continuous": (KFold, GroupKFold),
}


class _Fitted(NamedTuple):
    """The target as numbers, and the two ways to project the training rows."""

    values: Floats | Ints
    project_all: Callable[[], Floats]
    project_fold: Callable[[Ints, Ints], Floats]


@stored("KernelProjection")
class KernelProjection(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Project rows on the direction in kernel space that separates the classes.

    ``classes_[1]`` lies higher on the direction. With more than two classes there is
    one direction per class, against the rest. Classes that coincide have no
    direction, and project to 0.

    For prediction, start with ``direction="learned"``. It needs no scaler and no
    search, takes text, categories, dates and empty cells, and a continuous target too.

    Parameters
    ----------
    direction : {"means", "fisher", "svm", "learned"}, default="means"
        The line between the class means, the regularised Fisher discriminant, or
        the normal of a support vector machine with balanced class weights. These have
        unit norm in kernel space. ``"learned"`` is Fisher's direction in a kernel that
        learns a length scale for each column, and its projection estimates the
        standardised class indicator or target. It chooses `kernel`, `gamma`,
        `kernel_params` and `regularization` itself, and refuses other values of them.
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
        exact kernel. ``"auto"`` is exact up to 5,000 rows, or 2,500 for
        ``"learned"``.
    cv : int, splitter or iterable of splits, default=None
        If given, ``fit_transform`` projects each row on a direction fitted without
        it, so that a later step does not learn from overfitted projections. An int
        means shuffled folds, which keep any ``groups`` whole and are stratified for
        classes. ``"learned"`` learns its length scales again in each fold.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the landmarks, the folds, and the rows that ``"learned"`` draws.
    target : {"auto", "classes", "continuous"}, default="auto"
        What `y` holds. Only ``"learned"`` takes a continuous target. For it, ``"auto"``
        takes `y` as continuous if it has fractions, or more than 20 whole values of
        which a tenth occur only once.

    Attributes
    ----------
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
    KernelDivergence : Measures how far apart the projected samples are.

    Notes
    -----
    The first three directions are Masnadi-Shirazi's. ``"learned"`` extends his method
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
    >>> KernelProjection("fisher").fit_transform(X, y).shape
    (150, 3)
    >>> importances = KernelProjection("learned").fit(X, y).feature_importances_
    >>> print(importances[2:].sum() > 0.7)  # the petals
    True
    """

    classes_: NDArray[Any] | None
    gamma_: float | str | None

    def __init__(
        self,
        direction: str = "means",
        *,
        kernel: str | Callable[..., float] = "rbf",
        gamma: float | str = "median",
        kernel_params: dict[str, Any] | None = None,
        regularization: float = 1.0,
        n_landmarks: int | str | None = "auto",
        cv: Any = None,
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "target" not in state:  # releases before 0.3.0 took only classes
            state |= {"target": "auto"}
            state |= (
                {"target_": "classes", "_learned": None} if "classes_" in state else {}
            )
        super().__setstate__(state)  # type: ignore[no-untyped-call]

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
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
        groups : array-like of shape (n_samples,), default=None
            Rows that ``cv`` holds out together. Only ``fit_transform`` has folds.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, groups, sample_weight, project=False)
        return self

    def fit_transform(  # type: ignore[override]
        self,
        X: TableLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """Fit, and project the training rows; cross-fitted if ``cv`` is set.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows: any table for ``"learned"``, and else finite numbers. With
            ``kernel="precomputed"``, their kernel with the training rows.
        y : array-like of shape (n_samples,)
            Each row's class or, for ``"learned"``, a continuous target.
        groups : array-like of shape (n_samples,), default=None
            Rows that ``cv`` holds out together. Only ``fit_transform`` has folds.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            One column for two classes or a continuous target, and else one per class.
        """
        projected: Floats = self._fit(X, y, groups, sample_weight, project=True)
        return projected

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
            return self._learned(read_new_table(self, X))
        return _evaluate(self._expansion, read_rows(self, X, reset=False))

    @all_or_nothing
    def _fit(
        self,
        X: TableLike,
        y: ArrayLike,
        groups: Any,
        sample_weight: Any,
        *,
        project: bool,
    ) -> Any:
        """Fit. With `project`, return what `fit_transform` does."""
        settings = read_direction(self)
        check_choice("target", self.target, TARGETS)
        rng = make_generator(self.random_state)
        make_splitter = self._read_cv(rng, groups is not None)
        fit = self._fit_learned if is_learned(self) else self._fit_given
        values, project_all, project_fold = fit(settings, X, y, sample_weight, rng)
        self.target_ = "continuous" if self.classes_ is None else "classes"
        if not project:
            return None
        if make_splitter is None:
            return project_all()

        splits = list(make_splitter().split(X, values, groups))
        tested = np.sort(np.concatenate([test for _, test in splits]))
        if not np.array_equal(tested, np.arange(len(values))):
            raise ValueError(
                f"cv must hold out every row exactly once; got {self.cv!r}."
            )
        projected = np.empty((len(values), self._n_features_out))
        for train, test in splits:
            projected[test] = project_fold(train, test)
        return projected

    def _read_cv(
        self, rng: np.random.Generator, has_groups: bool
    ) -> Callable[[], Any] | None:
        """Check `cv`. Its splitter can be made once the kind of target is known."""
        if not np.isscalar(self.cv):
            splitter = check_cv(self.cv)
            return None if self.cv is None else lambda: splitter
        n_folds = check_integer("cv", self.cv, 2, "None, a splitter")
        seed = int(rng.integers(2**31))
        return lambda: _FOLDS[self.target_][has_groups](
            n_folds, shuffle=True, random_state=seed
        )

    def _fit_given(
        self,
        settings: DirectionSettings,
        X: TableLike,
        y: ArrayLike,
        sample_weight: Any,
        rng: np.random.Generator,
    ) -> _Fitted:
        if self.target == "continuous":
            raise ValueError(
                f"direction={self.direction!r} needs classes. For "
                "target='continuous', use direction='learned'."
            )
        rows, codes = read_training(self, X, y, binary=False)
        weights = read_weights(sample_weight, codes, self.classes_)
        members = codes[:, None] == compared_classes(codes.max() + 1)

        def fit(part: Matrix, train: Ints | slice) -> tuple[Expansion, Floats]:
            own = self._weights_of_fold(weights, codes, train)
            space = settings.space(part, rng, own)
            coefficients, projected = settings.project(
                space, contrasts_of(members[train], own)
            )
            expansion = space.expand(coefficients)
            return expansion, projected + expansion.offset()

        def project_fold(train: Ints, test: Ints) -> Floats:
            fitting, held_out = rows[train], rows[test]
            if self.kernel == "precomputed":
                fitting, held_out = fitting[:, train], held_out[:, train]
            return _evaluate(fit(fitting, train)[0], held_out)

        self._expansion, projected = fit(rows, slice(None))
        self._learned: LearnedDirection | None = None
        self.gamma_ = self._expansion.kernel.gamma
        self._n_features_out = members.shape[1]
        return _Fitted(codes, lambda: projected, project_fold)

    def _fit_learned(
        self,
        settings: DirectionSettings,
        X: TableLike,
        y: ArrayLike,
        sample_weight: Any,
        rng: np.random.Generator,
    ) -> _Fitted:
        table = read_training_table(self, X)
        values, self.classes_ = read_supervision(
            table, y, type(self).__name__, self.target
        )
        weights = read_weights(sample_weight, values, self.classes_)
        target = Target(values, None if self.classes_ is None else len(self.classes_))

        def project_fold(train: Ints, test: Ints) -> Floats:
            own = self._weights_of_fold(weights, values, train)
            return LearnedDirection(
                table.take(train), target.take(train), own, settings.n_landmarks, rng
            )(table.take(test))

        learned = LearnedDirection(table, target, weights, settings.n_landmarks, rng)
        self._learned, self.gamma_ = learned, None
        self._n_features_out = learned.n_outputs
        return _Fitted(values, lambda: learned(table), project_fold)

    def _weights_of_fold(
        self, weights: Floats | None, values: Any, train: Ints | slice
    ) -> Floats | None:
        own = None if weights is None else weights[train]
        if self.classes_ is not None:
            totals = np.bincount(values[train], own, len(self.classes_))
            if not totals.all():
                absent = self.classes_.tolist()[totals.argmin()]
                raise ValueError(
                    f"A training fold of cv has no row of class {absent!r}."
                )
        elif own is not None and not own.any():
            raise ValueError("A training fold of cv has no row with any sample_weight.")
        return own

    @property
    def feature_importances_(self) -> Floats:
        """How far each column moves the projection, for ``"learned"``."""
        check_is_fitted(self)
        if self._learned is None:
            raise AttributeError("Only direction='learned' has feature_importances_.")
        return self._learned.importances.copy()

    def get_metadata_routing(self) -> Any:
        """Ask for ``groups`` if ``cv`` does, as scikit-learn's own estimators do.

        Returns
        -------
        MetadataRequest
            What this estimator's methods want.
        """
        request = super().get_metadata_routing()  # type: ignore[no-untyped-call]
        if request.fit.requests["groups"] is None and splits_by_groups(self.cv):
            request = deepcopy(request)
            request.fit.add_request(param="groups", alias=True)
        return request

    def __sklearn_tags__(self) -> Tags:
        return tag_kernel_input(super().__sklearn_tags__(), self)  # type: ignore[no-untyped-call]


def _evaluate(expansion: Expansion, rows: Matrix) -> Floats:
    return expansion(rows) + expansion.offset()
