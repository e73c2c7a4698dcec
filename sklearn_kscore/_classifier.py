"""The kernel classifier whose bandwidth shrinks while its regularisation stays."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from . import _limits as limits
from ._core.distances import refuse_overflow
from ._core.kernels.kernel import refuse_vanishing
from ._core.kernels.margins import LOSSES, fit_machine
from ._core.memory import require_memory
from ._core.permutation.labelings import compared_classes
from ._core.scaling import deviations, pull_in_wild
from ._input.arguments.labels import accuracy, read_classes
from ._input.arguments.parameters import (
    all_or_nothing,
    check_choice,
    check_positive,
    check_row_limit,
    is_auto,
)
from ._input.arguments.settings import read_numbers
from ._storage import stored
from ._typing import Floats, TableLike

# At this number of rows, a convention, the kernel's variance is the rows' total
# variance (twice that of SVC), and C is _REFERENCE_C. Both were chosen from a grid of
# powers of 2 on 13 tables of KEEL, with and without added columns of noise.
_REFERENCE_ROWS = 100
_REFERENCE_C = 4


@stored("ShrinkingBandwidthClassifier")
class ShrinkingBandwidthClassifier(ClassifierMixin, BaseEstimator):
    """A Gaussian kernel machine that reaches the Bayes risk at fixed regularisation.

    It minimises the mean margin loss plus lambda times the squared norm, for the
    kernel normalised to integrate to 1, with no intercept. Its output depends on the
    density of the rows, so it is no probability. Several classes are fitted each
    against the rest. It fits up to 20,000 rows.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge", "logistic", "exponential"}, default="hinge"
        The margin loss.
    regularization : "auto" or float, default="auto"
        Lambda, which has the units of a density. ``"auto"`` is the equivalent of
        ``SVC``'s C = 4 (n / 100)^(-4 / (d + 4)), which holds lambda fixed as n grows
        if the bandwidth is ``"auto"`` too.
    bandwidth : "auto" or float, default="auto"
        The kernel's standard deviation. A number is in the units of `X`. ``"auto"``
        divides the columns by ``scale_``, and takes sqrt(d) (n / 100)^(-1 / (d + 4)),
        where d counts the columns that vary.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    bandwidth_ : float
        The bandwidth, in units of ``scale_``.
    scale_ : ndarray of shape (n_features,)
        If `bandwidth` is ``"auto"``, each column's standard deviation without its wild
        values, and else 1.
    regularization_ : float
        Lambda, for the scaled columns. With hundreds, it may round to 0 or infinity.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    sklearn.svm.SVC : The usual machine, with an intercept and a fixed bandwidth.

    References
    ----------
    - R. Vert and J.-P. Vert, *Consistency and Convergence Rates of One-Class SVMs and
      Related Algorithms*, Journal of Machine Learning Research 7, 2006.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn_kscore import ShrinkingBandwidthClassifier
    >>> X, y = make_moons(300, noise=0.1, random_state=0)
    >>> ShrinkingBandwidthClassifier().fit(X, y).predict([[0, 1], [1, -0.5]])
    array([0, 1])
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        regularization: float | str = "auto",
        bandwidth: float | str = "auto",
    ) -> None:
        self.loss = loss
        self.regularization = regularization
        self.bandwidth = bandwidth

    @all_or_nothing
    def fit(self, X: TableLike, y: ArrayLike) -> Self:
        """Fit the machine.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.
        y : array-like of shape (n_samples,)
            Each row's class.

        Returns
        -------
        self
            The fitted estimator.
        """
        loss = check_choice("loss", self.loss, LOSSES)
        for name in "regularization", "bandwidth":
            if not is_auto(getattr(self, name)):
                check_positive(name, getattr(self, name), "'auto'")
        rows: Floats = read_numbers(self, X, reset=True, dtype=np.float64)
        n = len(rows)
        check_row_limit(self, n, limits.CLASSIFIER_ROWS, "Nystroem with a linear model")
        require_memory(2.0 * n**2, f"The kernel on {n:,} rows", "Fit on a subsample.")
        self.classes_, codes = read_classes(y, n, type(self).__name__)

        self.scale_: Floats = np.ones(rows.shape[1])
        if is_auto(self.bandwidth):
            self.scale_ = deviations(pull_in_wild(rows))
        rows = rows / self.scale_
        centred = rows - np.median(rows, axis=0)
        refuse_vanishing(centred)
        refuse_overflow(centred)
        C = self._fit_constants(rows)
        members = codes[:, None] == compared_classes(len(self.classes_))
        self._expansion = fit_machine(rows, members, loss, C, self.bandwidth_)
        return self

    def _fit_constants(self, rows: Floats) -> float:
        """Set the bandwidth and lambda, and return the equivalent C."""
        n, d = rows.shape
        varies = np.ptp(rows, axis=0) > 0
        shrinkage = (n / _REFERENCE_ROWS) ** (-1 / (varies.sum() + 4))
        if is_auto(self.bandwidth):
            self.bandwidth_ = float(np.sqrt(varies.sum() or 1) * shrinkage)
        else:
            self.bandwidth_ = float(self.bandwidth)
        # C and lambda multiply to 1 / (2 n (sqrt(2 pi) sigma)^d).
        log_product = -np.log(2 * n) - d * np.log(np.sqrt(2 * np.pi) * self.bandwidth_)
        if is_auto(self.regularization):
            C = float(_REFERENCE_C * shrinkage**4)
            with np.errstate(over="ignore"):
                self.regularization_ = float(np.exp(log_product - np.log(C)))
            return C
        self.regularization_ = float(self.regularization)
        digits = (log_product - np.log(self.regularization_)) / np.log(10)
        if not -140 < digits < 10:
            raise ValueError(
                f"regularization={self.regularization} is the equivalent of C = "
                f"1e{digits:.0f} at this bandwidth in {d} dimensions, which cannot be "
                "solved. It has the units of a density: start from the "
                "regularization_ that 'auto' gives."
            )
        return float(10**digits)

    def decision_function(self, X: TableLike) -> Floats:
        """Return one output per class; of two, only that of ``classes_[1]``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Positive speaks for the class.
        """
        check_is_fitted(self)
        rows = read_numbers(self, X, reset=False, dtype=np.float64)
        outputs = self._expansion(rows / self.scale_)
        return outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the class with the highest output.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        outputs = self.decision_function(X)
        codes = outputs.argmax(axis=1) if outputs.ndim > 1 else 1 * (outputs > 0)
        return np.asarray(self.classes_[codes])

    def score(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy, for labels of any type that ``fit`` takes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, as finite numbers.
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
