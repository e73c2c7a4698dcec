"""The transformer that projects rows on a direction in kernel space."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._core.directions import DirectionSettings, contrasts_of
from ._core.kernels import Expansion
from ._core.labelings import compared_classes
from ._input.atomic import all_or_nothing
from ._input.parameters import check_integer, make_generator, splits_by_groups
from ._input.settings import (
    read_direction,
    read_rows,
    read_training,
    read_weights,
    tag_kernel_input,
)
from ._typing import Floats, Ints, Matrix, Seed, TableLike


class KernelProjection(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Project rows on the direction in kernel space that separates the classes.

    The direction has unit norm in kernel space, and ``classes_[1]`` lies higher
    on it. With more than two classes there is one direction per class, against
    the rest. Classes that coincide have no direction, and project to 0.

    Parameters
    ----------
    direction : {"means", "fisher", "svm"}, default="means"
        The line between the class means, the regularised Fisher discriminant, or
        the normal of a support vector machine with balanced class weights.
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
        exact kernel. ``"auto"`` is exact up to 5,000 rows.
    cv : int, splitter or iterable of splits, default=None
        If given, ``fit_transform`` projects each row on a direction fitted without
        it, so that a later step does not learn from overfitted projections. An int
        means shuffled, stratified folds, which keep any ``groups`` whole.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the landmarks and the folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    gamma_ : float or None
        The coefficient in use; None where the kernel has its own default.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    KernelDivergence : Measures how far apart the projected samples are.

    References
    ----------
    - H. Masnadi-Shirazi, *Strictly Proper Kernel Scoring Rules and Divergences with an
      Application to Kernel Two-Sample Hypothesis Testing*.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_kscore import KernelProjection
    >>> X, y = load_iris(return_X_y=True)
    >>> KernelProjection("fisher").fit_transform(X, y).shape
    (150, 3)
    """

    classes_: NDArray[Any]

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
    ) -> None:
        self.direction = direction
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.regularization = regularization
        self.n_landmarks = n_landmarks
        self.cv = cv
        self.random_state = random_state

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
            The rows, as finite numbers. With ``kernel="precomputed"``, their kernel
            with the training rows.
        y : array-like of shape (n_samples,)
            Each row's class.
        groups : array-like of shape (n_samples,), default=None
            Rows that ``cv`` holds out together. Only ``fit_transform`` has folds.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, groups, sample_weight, cross_fit=False)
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
            The rows, as finite numbers. With ``kernel="precomputed"``, their kernel
            with the training rows.
        y : array-like of shape (n_samples,)
            Each row's class.
        groups : array-like of shape (n_samples,), default=None
            Rows that ``cv`` holds out together. Only ``fit_transform`` has folds.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            One column for two classes, and else one per class.
        """
        return self._fit(X, y, groups, sample_weight, cross_fit=self.cv is not None)

    def transform(self, X: TableLike) -> Floats:
        """Return one projection per row and direction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, as finite numbers. With ``kernel="precomputed"``, their kernel
            with the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_directions)
            One column for two classes, and else one per class.
        """
        check_is_fitted(self)
        return _evaluate(self._expansion, read_rows(self, X, reset=False))

    @all_or_nothing
    def _fit(
        self,
        X: TableLike,
        y: ArrayLike,
        groups: Any,
        sample_weight: Any,
        *,
        cross_fit: bool,
    ) -> Floats:
        settings = read_direction(self)
        rng = make_generator(self.random_state)
        splitter = self._splitter(rng, groups is not None)
        rows, codes = read_training(self, X, y, binary=False)
        weights = read_weights(sample_weight, codes, self.classes_)
        self._expansion, projected = self._fit_directions(
            settings, rows, codes, weights, rng
        )
        self.gamma_ = self._expansion.kernel.gamma
        self._n_features_out = projected.shape[1]
        if not cross_fit:
            return projected

        splits = list(splitter.split(rows, codes, groups))
        tested = np.sort(np.concatenate([test for _, test in splits]))
        if not np.array_equal(tested, np.arange(len(codes))):
            raise ValueError(
                f"cv must hold out every row exactly once; got {self.cv!r}."
            )
        for train, test in splits:
            fitting, held_out = rows[train], rows[test]
            if self.kernel == "precomputed":
                fitting, held_out = fitting[:, train], held_out[:, train]
            own = None if weights is None else weights[train]
            expansion = self._fit_directions(settings, fitting, codes[train], own, rng)[
                0
            ]
            projected[test] = _evaluate(expansion, held_out)
        return projected

    def _splitter(self, rng: np.random.Generator, has_groups: bool) -> Any:
        if not np.isscalar(self.cv):
            return None if self.cv is None else check_cv(self.cv)
        n_folds = check_integer("cv", self.cv, 2, "None, a splitter")
        seed = int(rng.integers(2**31))
        kind = StratifiedGroupKFold if has_groups else StratifiedKFold
        return kind(n_folds, shuffle=True, random_state=seed)

    def _fit_directions(
        self,
        settings: DirectionSettings,
        rows: Matrix,
        codes: Ints,
        weights: Floats | None,
        rng: np.random.Generator,
    ) -> tuple[Expansion, Floats]:
        members = codes[:, None] == np.arange(len(self.classes_))
        if not (totals := np.bincount(codes, weights, len(self.classes_))).all():
            absent = self.classes_.tolist()[totals.argmin()]
            raise ValueError(f"A training fold of cv has no row of class {absent!r}.")
        space = settings.space(rows, rng, weights)
        contrasts = contrasts_of(
            members[:, compared_classes(len(self.classes_))], weights
        )
        coefficients, projected = settings.project(space, contrasts)
        expansion = space.expand(coefficients)
        return expansion, projected + expansion.offset()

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
        return tag_kernel_input(super().__sklearn_tags__(), self.kernel)  # type: ignore[no-untyped-call]


def _evaluate(expansion: Expansion, rows: Matrix) -> Floats:
    return expansion(rows) + expansion.offset()
