"""The classifier and the regressor on the learned kernel."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._input.arguments.labels import accuracy, read_quantity
from ._input.arguments.parameters import (
    all_or_nothing,
    check_sample_weight,
    steady_generator,
)
from ._input.arguments.supervised import read_new_table, read_training
from ._learned.cross_fit import Calibration, CrossFit, cross_fit
from ._storage import stored
from ._typing import Floats, Seed, TableLike


class _LearnedKernel(BaseEstimator):
    """What the two share. A subclass names its `_target`, and keeps what it needs."""

    _target: str
    # Under metadata routing, the groups of a splitter reach `fit` too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, random_state: Seed = None) -> None:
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
        """Learn how much each column matters, and fit the target.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            The rows. They may hold text, dates and empty cells.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts: a whole weight equals repeating the row.
        groups : array-like of shape (n_samples,) or column name, default=None
            The subject of each row. The model is then fitted for new subjects. A named
            column stays in `X`, also for new rows, and is not used to predict.

        Returns
        -------
        self
            The fitted estimator.
        """
        rng = steady_generator(self.random_state)
        training = read_training(self, X, y, sample_weight, groups, self._target)
        fitted = cross_fit(training, "auto", rng)
        self._learned = fitted.model
        self._keep(fitted, training.classes)
        return self

    def _keep(self, fitted: CrossFit, classes: Any) -> None:
        raise NotImplementedError

    def _project(self, X: TableLike) -> Floats:
        check_is_fitted(self)
        return self._learned(read_new_table(self, X))

    @property
    def feature_importances_(self) -> Floats:
        """How far each column moves the predictions, as shares that add up to 1."""
        check_is_fitted(self)
        return self._learned.importances

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        given = tags.input_tags
        given.sparse = given.allow_nan = given.string = True
        return tags


@stored("LearnedKernelClassifier")
class LearnedKernelClassifier(ClassifierMixin, _LearnedKernel):
    """Predict classes from a raw table, with calibrated probabilities.

    It learns a length scale for each column, and needs no encoder, scaler or search.
    It is fitted in a few folds. Their mean is the model, and the rows that they held
    out calibrate it for the classes' shares in the training rows.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds and the rows that are drawn. With None, the same table always
        gives the same fit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    feature_importances_ : ndarray of shape (n_features,)
        How much the estimates change with each column, as shares that add up to 1.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    LearnedKernelRegressor : The same for a continuous target.
    KernelProjection : The same kernel as a step before another model.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_kscore import LearnedKernelClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = LearnedKernelClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    _target = "classes"

    def _keep(self, fitted: CrossFit, classes: Any) -> None:
        self.classes_, self._calibration = classes, Calibration.fit(fitted)

    def predict_proba(self, X: TableLike) -> Floats:
        """Return each class's probability.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        projected = self._project(X)
        return self._calibration(projected)

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the most probable class.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def score(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy, for labels of any type that ``fit`` takes.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.
        y : array-like of shape (n_samples,)
            Each row's class.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            The share of rows that are predicted correctly. Higher is better.
        """
        return accuracy(self.predict(X), y, self.classes_, sample_weight)


@stored("LearnedKernelRegressor")
class LearnedKernelRegressor(RegressorMixin, _LearnedKernel):
    """Predict the mean of a continuous target from a raw table.

    It learns a length scale for each column, and needs no encoder, scaler or search.
    It is fitted in a few folds, and their mean is the model. A few wild targets that
    the columns do not explain are pulled in to the range of the others, with a warning.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None, default=None
        Seeds the folds and the rows that are drawn. With None, the same table always
        gives the same fit.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        How much the predictions change with each column, as shares that add up to 1.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    LearnedKernelClassifier : The same for classes.
    KernelProjection : The same kernel as a step before another model.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_kscore import LearnedKernelRegressor
    >>> X, y = make_friedman1(600, 20, noise=0.5, random_state=0)
    >>> model = LearnedKernelRegressor().fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.95
    True
    >>> print(model.feature_importances_[:5].sum() > 0.99)
    True
    """

    _target = "continuous"

    def _keep(self, fitted: CrossFit, classes: Any) -> None:
        self._centre, self._deviation = fitted.centres[0], fitted.deviations[0]

    def predict(self, X: TableLike) -> Floats:
        """Return the expected target.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions, in the units of `y`. Dates and durations are in seconds.
        """
        projected = self._project(X)[:, 0]
        return np.asarray(self._centre + self._deviation * projected)

    def score(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R², for a target of any type that ``fit`` takes.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.
        y : array-like of shape (n_samples,)
            Each row's target.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            The share of the target's variance that is explained. Higher is better.
        """
        predicted = self.predict(X)
        target = read_quantity(y, len(predicted))
        weights = check_sample_weight(sample_weight, len(predicted))
        return float(r2_score(target, predicted, sample_weight=weights))
