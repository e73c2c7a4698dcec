"""The tests as functions of the samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._input.arguments.parameters import check_names
from .._input.notes import collect_notes
from .._report.settings import BY_ROW, settings_of
from .._sources.samples import Samples
from .._typing import Seed, TableLike
from .answers import two_sample_result
from .engine import run
from .options import Options, read_options
from .pairs import k_sample_result
from .plan import Planner
from .result import KSampleResult, TwoSampleResult

_OPTIONS = (
    "estimator combine n_resamples alpha test_size n_landmarks n_jobs random_state "
    "verbose ordered adjust_for tolerance"
).split()


def _read_arguments(given: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Return the checked options, and all arguments that both tests share."""
    options = read_options(**{name: given[name] for name in _OPTIONS})
    return options, {name: given[name] for name in (*_OPTIONS, *BY_ROW)}


def two_sample_test(
    a: TableLike,
    b: TableLike,
    *,
    groups: Any = None,
    strata: Any = None,
    ordered: bool = False,
    adjust_for: Any = None,
    sample_weight: Any = None,
    tolerance: float = 0.0,
    estimator: Any = None,
    combine: Any = "harmonic",
    n_resamples: int = 999,
    alpha: float = 0.05,
    test_size: float | str = "auto",
    n_landmarks: int | str | None = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
    names: Sequence[Any] = ("a", "b"),
) -> TwoSampleResult:
    """Test whether two samples differ, and find by how much and in which columns.

    To tune a test, pass the search itself: ``estimator=GridSearchCV(
    KernelDivergence(), grid)``. Choosing columns or parameters on the same labels
    beforehand voids the p-value. Rows must be independent, unless `groups`, `strata`
    or `ordered` say how they are not.

    Parameters
    ----------
    a, b : array, list, Series, data frame, sparse matrix or Dask collection
        The samples, one row per observation. Columns may hold numbers, text,
        categories, dates, booleans and empty cells, and are matched by name. Frames
        may come from pandas, polars or pyarrow.
    groups : name, list of names or array-like of shape (n_a + n_b,), default=None
        Rows that move between the samples together, such as a patient's visits: the
        names of columns, or one entry per row of `a` and then of `b`.
    strata : name, list of names or array-like of shape (n_a + n_b,), default=None
        Sets that labels never leave, such as pairs or sites, given likewise.
    ordered : bool, default=False
        Each sample's rows are in time order. Blocks of them are permuted, and the
        p-value is approximate.
    adjust_for : name, position or list of them, default=None
        Covariates. Test whether the other columns differ among rows that are alike in
        these. The p-value is approximate, unless rows can be matched exactly.
    sample_weight : name or array-like of shape (n_a + n_b,), default=None
        Test whether the weighted distributions differ. Weights correct for sampling
        and are no counts: their scale has no effect. The p-value is approximate.
    tolerance : float, default=0.0
        Reject only if more than this share of the rows must change to close the gap.
        The p-value is then approximate, and errs on the high side.
    estimator : estimator or list, default=None
        What measures the difference. None is the default panel. See
        :class:`TwoSampleTest` for this and the other parameters.
    combine : {"harmonic", "nearest-neighbor"} or outlier detector, default="harmonic"
        How several statistics become one.
    n_resamples : int, default=999
        The number of random labelings.
    alpha : float, default=0.05
        The level of the test.
    test_size : "auto" or float, default="auto"
        The share of rows held out from a classifier.
    n_landmarks : "auto", int or None, default="auto"
        The size of the kernel's approximation. None is exact.
    n_jobs : int, default=None
        Parallel jobs for estimators that are refitted for each labeling.
    random_state : int, RandomState, Generator or None, default=None
        Makes the result reproducible.
    verbose : int, default=0
        If positive, show progress bars. They need tqdm.
    names : pair of str, default=("a", "b")
        What the samples are called in sentences, notes, tables and pictures.

    Returns
    -------
    TwoSampleResult
        The verdict, the effect size and the columns. Print it for a summary.

    See Also
    --------
    k_sample_test : The same for three or more samples.

    Notes
    -----
    The panel's kernel members are the maximum mean discrepancy of Gretton and others.
    Members are combined by Wilson's weighted harmonic mean of p-values, which is then
    ranked among the labelings. The observed labeling counts as one of them, as Phipson
    and Smyth advise. The columns' p-values are Westfall and Young's step-down maximum.

    References
    ----------
    - A. Gretton, K. Borgwardt, M. Rasch, B. Schölkopf and A. Smola, *A Kernel Two-
      Sample Test*, Journal of Machine Learning Research 13, 2012.
    - D. Wilson, *The harmonic mean p-value for combining dependent tests*, Proceedings
      of the National Academy of Sciences 116, 2019.
    - B. Phipson and G. Smyth, *Permutation P-values Should Never Be Zero*, Statistical
      Applications in Genetics and Molecular Biology 9, 2010.
    - P. Westfall and S. Young, *Resampling-Based Multiple Testing*, Wiley, 1993.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import two_sample_test
    >>> a, b = np.random.default_rng(0).normal(size=(2, 100, 5))
    >>> b[:, 3] += 1
    >>> result = two_sample_test(a, b, random_state=0)
    >>> result.pvalue
    0.001
    >>> result.feature_names[result.feature_pvalues <= 0.05].tolist()
    ['x3']
    """
    options, parameters = _read_arguments(locals())
    with collect_notes() as notes:
        samples = Samples.from_tables(
            [a, b], groups, strata, options.verbose, sample_weight, check_names(names)
        )
        plan = Planner(samples, options, with_columns=True).plan()
        result = two_sample_result(options, plan, run(plan, options), notes)
    parameters["names"] = samples.names
    settings = settings_of("two_sample_test(a, b,{})", parameters, sum(samples.sizes))
    return replace(result, _settings=settings)


def k_sample_test(
    *samples: TableLike,
    groups: Any = None,
    strata: Any = None,
    ordered: bool = False,
    adjust_for: Any = None,
    sample_weight: Any = None,
    tolerance: float = 0.0,
    estimator: Any = None,
    combine: Any = "harmonic",
    n_resamples: int = 999,
    alpha: float = 0.05,
    test_size: float | str = "auto",
    n_landmarks: int | str | None = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> KSampleResult:
    """Test whether several samples differ, and find which and by how much.

    Each statistic is summed over the samples, each against the rest, and all labels
    are permuted together. Every pair is then tested on its own rows.

    Parameters
    ----------
    *samples : array, list, Series, data frame, sparse matrix or Dask collection
        Two or more samples with the same columns, or one dict of them by name.
    groups, strata : name, list of names or array-like of shape (n_rows,), default=None
        As in :func:`two_sample_test`; an array covers the samples in order.
    ordered, adjust_for, sample_weight, estimator, combine, n_resamples, alpha
        As in :func:`two_sample_test`.
    tolerance, test_size, n_landmarks, n_jobs, random_state, verbose
        Likewise.

    Returns
    -------
    KSampleResult
        One p-value, the samples that stand out, and each pair's p-value and effect.
        From 24 samples on, the pairs are compared only if the test rejects.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import k_sample_test
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 50, 2))
    >>> result = k_sample_test({"Oslo": a, "Lima": b, "Pune": c + 2}, random_state=0)
    >>> result.names[result.effect_sizes.sum(axis=0).argmax()]
    'Pune'
    >>> [pair for pair, p in result.pair_pvalues.items() if p <= 0.05]
    [(0, 2), (1, 2)]
    """
    options, parameters = _read_arguments(locals())
    names = None
    if len(samples) == 1 and isinstance(samples[0], Mapping):
        names, samples = tuple(samples[0]), tuple(samples[0].values())
    if len(samples) < 2:
        raise ValueError(
            f"k_sample_test needs at least 2 samples; got {len(samples)}. Pass a dict "
            "of them, or unpack a list: k_sample_test(*samples)."
        )
    with collect_notes() as notes:
        data = Samples.from_tables(
            samples, groups, strata, options.verbose, sample_weight, names
        )
        result = k_sample_result(
            data, names or tuple(range(len(samples))), options, notes
        )
    call = f"k_sample_test({'samples' if names else '*samples'},{{}})"
    return replace(result, _settings=settings_of(call, parameters, sum(data.sizes)))
