"""The two-sample test as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._divergence import KernelDivergence
from .._input.arguments.ids import positions_of, without_columns
from .._input.arguments.labels import match_classes
from .._input.arguments.parameters import all_or_nothing
from .._input.arguments.splitting import ignored_names
from .._input.notes import collect_notes
from .._input.reading.tables import check_features, read_table
from .._report.settings import settings_of
from .._storage import stored
from .._typing import Floats, Seed, TableLike
from .fitting import decision_values, score_weighted
from .labelled import LabelledRows, or_constant, run_labelled
from .options import read_options
from .upstream import look_around

# The attributes of the result that the estimator repeats, with a trailing underscore.
ANSWERS = (
    "statistic",
    "pvalue",
    "reject",
    "is_exact",
    "null_distribution",
    "member_pvalues",
    "effect_size",
    "effect_size_interval",
    "findings",
    "sample_scores",
    "feature_pvalues",
    "feature_scores",
    "notes",
)


@stored("TwoSampleTest")
class TwoSampleTest(ClassifierMixin, BaseEstimator):
    """A permutation test of whether the two samples marked by `y` differ.

    It may end a pipeline, and be searched over. If earlier steps saw the labels, it
    fits clones of them on each half of the rows and tests the other half. After a
    search's refit, it multiplies the p-value by the number of candidates. ``notes_``
    say what was done. It cannot know of labels that were used outside these.

    Parameters
    ----------
    estimator : estimator or list, default=None
        What measures the difference:

        - None: the default panel, whose members may improve between releases.
        - A :class:`KernelDivergence` or a list of them: its ``divergence_``, in which
          ``direction="auto"`` is ``"means"``.
        - A pipeline that ends in one: the same, refitted for each labeling.
        - ``KernelDivergence("learned")``, any other classifier, or a search: it is
          fitted on one part of the rows, and the gap in its mean decision value on
          the rest is permuted.
        - A ``FrozenEstimator``: the same, with every row held out.
    combine : {"harmonic", "nearest-neighbor"} or outlier detector, default="harmonic"
        How several statistics become one: by a weighted sum of their 1/p, by their
        distance from the other labelings' statistics, or by a detector's
        ``score_samples``.
    n_resamples : int, default=999
        The number of random labelings. The p-value is at least 1 / (n_resamples + 1).
        If no more labelings exist, all are used.
    alpha : float, default=0.05
        The level of the test.
    test_size : "auto" or float, default="auto"
        The share of rows held out. ``"auto"`` is half for an estimator that needs a
        split. A number makes any estimator but a frozen one split.
    n_landmarks : "auto", int or None, default="auto"
        The number of rows on which kernels are approximated: random ones and, in the
        panel, some at peaks of density. None is exact; ``"auto"`` is exact up to
        1,200 rows in the panel, and 5,000 otherwise. Members whose own ``n_landmarks``
        is ``"auto"`` follow it.
    n_jobs : int, default=None
        Parallel jobs where each labeling needs a fit of its own. Matrix products
        use all cores in any case. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the labelings, the splits, and any inner estimator that has no seed.
    verbose : int, default=0
        If positive, show progress bars. They need tqdm.
    ordered : bool, default=False
        Each sample's rows are in time order. Blocks of them are permuted, and the
        p-value is approximate.
    adjust_for : name, position or list of them, default=None
        Covariates. Test whether the other columns differ among rows that are alike in
        these. The p-value is approximate, unless rows can be matched exactly.
    tolerance : float, default=0.0
        Reject only if more than this share of the rows must change to close the gap.
        The p-value is then approximate, and errs on the high side.
    design : "auto" or None, default="auto"
        Whether to find keys, subjects and order where the arguments leave them open.
        None takes the rows as independent, and compares every column.
    ignore : name, position or list of them, default=None
        Columns that are not compared.

    Attributes
    ----------
    result_ : TwoSampleResult
        The whole result, for printing and plotting. It documents the answers below.
    statistic_ : float
        The test's statistic.
    pvalue_ : float
        The p-value.
    is_exact_ : bool
        False if it is approximate.
    reject_ : bool
        Whether ``pvalue_ <= alpha``.
    null_distribution_ : ndarray of shape (n_resamples,)
        The statistic under the other labelings.
    member_pvalues_ : dict of str to float
        Each member's own p-value.
    effect_size_ : float
        A low estimate of the share of probability mass that moved.
    effect_size_interval_ : tuple of float
        Its approximate 95% interval.
    findings_ : tuple of Finding
        What changed, the largest first.
    sample_scores_ : ndarray of shape (n_samples,)
        The rows' scores; positive is more like ``classes_[1]``.
    feature_pvalues_ : ndarray of shape (n_features,)
        Each column's adjusted p-value; empty for a precomputed kernel. It is NaN for a
        column that was not tested.
    feature_scores_ : ndarray of shape (n_features,)
        Each column's own divergence; likewise.
    notes_ : tuple of str
        All that was warned of, and what was done to the input.
    estimator_ : estimator
        The classifier behind ``predict``: the fitted `estimator`, the strongest of a
        list or, for the panel, the table's preparation and its strongest kernel.
    classes_ : ndarray of shape (2,)
        The labels of the two samples.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    two_sample_test : The same test as a function of two tables.

    Notes
    -----
    The test on a divergence, and the combination by an outlier detector, follow
    Masnadi-Shirazi, with permutations in place of his bootstrap.
    :func:`two_sample_test` gives the sources of the default panel.

    References
    ----------
    - H. Masnadi-Shirazi, *Strictly Proper Kernel Scoring Rules and Divergences with an
      Application to Kernel Two-Sample Hypothesis Testing*.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_kscore import KernelDivergence, TwoSampleTest
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> search = GridSearchCV(KernelDivergence(), {"gamma": [1e-7, 1e-5]})
    >>> TwoSampleTest(search, random_state=0).fit(X, y).pvalue_
    0.001
    """

    n_features_in_: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        combine: Any = "harmonic",
        n_resamples: int = 999,
        alpha: float = 0.05,
        test_size: float | str = "auto",
        n_landmarks: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        ordered: bool = False,
        adjust_for: Any = None,
        tolerance: float = 0.0,
        design: str | None = "auto",
        ignore: Any = None,
    ) -> None:
        self.estimator = estimator
        self.combine = combine
        self.n_resamples = n_resamples
        self.alpha = alpha
        self.test_size = test_size
        self.n_landmarks = n_landmarks
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.ordered = ordered
        self.adjust_for = adjust_for
        self.tolerance = tolerance
        self.design = design
        self.ignore = ignore

    @all_or_nothing
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        groups: Any = None,
        strata: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Run the test.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            The rows of both samples.
        y : array-like of shape (n_samples,)
            Each row's sample, as one of two labels.
        groups : array-like of shape (n_samples,) or column name, default=None
            Subjects with several rows, such as patients. One may be in both samples.
        strata : array-like of shape (n_samples,) or column name, default=None
            Sets that labels never leave, such as pairs or sites. A column that `groups`
            or `strata` names is not compared.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights that correct for sampling. They are no counts: their scale has no
            effect. The p-value is approximate.

        Returns
        -------
        self
            The fitted test.
        """
        parameters = self.get_params(deep=False)  # type: ignore[no-untyped-call]
        options = read_options(**parameters)
        checked, around = check_features(self, X, reset=True), look_around(self, X, y)
        if not (around.steps or checked.shape[1]):
            read_table(checked)  # only a step before the test may leave no column
        X = X if hasattr(X, "shape") else checked
        given = {"groups": groups, "strata": strata, "sample_weight": sample_weight}
        with collect_notes() as notes:
            rows = LabelledRows.of(X, y, around, **given)
            if ignored := ignored_names(self.ignore, [X]):
                rows = replace(rows, named=[*rows.named, *ignored])
                options = replace(options, ignore=None)
            result, plan, outcome = run_labelled(rows, around, options, notes)

        passed = "".join(f", {k}={k}" for k, ids in given.items() if ids is not None)
        call = "TwoSampleTest({})"
        call = f"make_pipeline(..., {call})" if around.steps else call
        call += f".fit(X, y{passed})"
        if isinstance(groups, str):
            result = replace(result, design=result.design | {"groups": groups})
        result = replace(result, _settings=settings_of(call, parameters))
        self.estimator_ = plan.fit_predictor(outcome.surprisals, options.rng)
        self._kernel_columns = plan.kernel_columns
        self._id_columns = positions_of(X, rows.named)
        self.classes_, self.result_ = plan.samples.classes, result
        for name in ANSWERS:
            setattr(self, f"{name}_", getattr(result, name))
        return self

    def _checked(self, X: TableLike) -> TableLike:
        check_is_fitted(self)
        checked = check_features(self, X, reset=False)
        if self._id_columns or not self.n_features_in_:
            X = checked = without_columns(or_constant(checked), self._id_columns)
        table = read_table(checked)
        return (
            X if self._kernel_columns is None else table.values[:, self._kernel_columns]
        )

    def decision_function(self, X: TableLike) -> Floats:
        """Return ``estimator_``'s scores; positive is more like ``classes_[1]``.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
            Its decision values, or else its probabilities less 1/2.
        """
        rows = self._checked(X)
        return decision_values(self.estimator_, rows)

    def predict(self, X: TableLike) -> NDArray[Any]:
        """Return the sample that ``estimator_`` predicts, by its own threshold.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        rows = self._checked(X)
        is_second = (
            np.asarray(self.estimator_.predict(rows)) == self.estimator_.classes_[1]
        )
        return np.asarray(self.classes_[is_second.astype(np.intp)])

    def score(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return ``estimator_``'s own score. Higher is better.

        For the panel that is :meth:`KernelDivergence.score`, which is not accuracy.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.
        y : array-like of shape (n_samples,)
            Each row's sample, as one of two labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            The score.
        """
        rows = self._checked(X)
        labels = np.asarray(self.estimator_.classes_)[
            match_classes(y, self.classes_, len(np.asarray(y)))
        ]
        return score_weighted(self.estimator_, rows, labels, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_class = False
        is_list = isinstance(self.estimator, list | tuple)
        inner = next(iter(self.estimator), None) if is_list else self.estimator
        given = tags.input_tags
        given.sparse = given.allow_nan = given.string = True
        if isinstance(inner, BaseEstimator):
            inner_tags = get_tags(inner).input_tags
            given.pairwise, given.sparse = inner_tags.pairwise, inner_tags.sparse
            if inner_tags.pairwise or not isinstance(inner, KernelDivergence):
                given.allow_nan, given.string = inner_tags.allow_nan, inner_tags.string
        return tags
