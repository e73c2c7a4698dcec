"""The tests as functions of the samples."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from .._input.arguments.parameters import check_names
from .._input.arguments.splitting import (
    SplitTable,
    describe_values,
    split_by,
    spoken_values,
    without_ignored,
)
from .._input.notes import collect_notes
from .._report.settings import BY_ROW, settings_of
from .._sources.samples import Samples
from .._typing import Seed, TableLike
from .answers import answer_for_two
from .detection import detect
from .engine import run
from .options import Options, read_options
from .pairs import k_sample_result
from .plan import Planner
from .result import KSampleResult, TwoSampleResult
from .second_look import R, looked_at_again

_OPTIONS = tuple(signature(read_options).parameters)


def _read_arguments(
    tables: Sequence[TableLike], names: Sequence[Any] | None, given: dict[str, Any]
) -> tuple[Samples, Options]:
    """Read the tables and the arguments that both tests share, and find the design."""
    options = read_options(**{name: given[name] for name in _OPTIONS})
    tables, ignore = without_ignored(tables, options.ignore)
    groups, strata, weights = (given[role] for role in BY_ROW)
    read = partial(
        Samples.from_tables,
        tables,
        strata=strata,
        verbose=options.verbose,
        weights=weights,
        names=names,
    )
    options, unused = replace(options, ignore=ignore), deepcopy(options.rng)
    samples, settled = detect(read(groups=groups, rng=options.rng), options)
    if (name := settled.found.groups_name) is None:
        return samples, settled
    samples, options = detect(read(groups=name, rng=unused), options)
    return samples, replace(options, found=replace(options.found, groups_name=name))


def rejects(tables: Sequence[TableLike], given: dict[str, Any]) -> bool:
    """Return the verdict of `two_sample_test`, without the time for its report."""
    samples, options = _read_arguments(tables, ("a", "b"), given)
    if options.tolerance or options.found.slow:
        result = answer_for_two(samples, options, [])
        return looked_at_again(result, samples, options, answer_for_two).reject
    plan = Planner(samples, options).plan()
    return run(plan, options).pvalue <= options.alpha and not plan.doubt


def _split(
    table: TableLike, given: dict[str, Any]
) -> tuple[SplitTable, dict[str, Any]]:
    """Split a table `by` a column, and let the arguments by row follow its rows."""
    split = split_by(table, given["by"])
    return split, given | {r: split.reordered(given[r], table, r) for r in BY_ROW}


def _shared(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("by", *_OPTIONS, *BY_ROW)}


def with_settings(result: R, call: str, arguments: dict[str, Any], n_rows: int) -> R:
    """Add the call to a result, and to its design the column that `groups` named."""
    design = result.design
    if isinstance(arguments["groups"], str):
        design = design | {"groups": arguments["groups"]}
    return replace(
        result, design=design, _settings=settings_of(call, arguments, n_rows)
    )


def two_sample_test(
    a: TableLike,
    b: TableLike | None = None,
    *,
    by: Any = None,
    ignore: Any = None,
    design: str | None = "auto",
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
    names: Sequence[Any] | None = None,
) -> TwoSampleResult:
    """Test whether two samples differ, and find by how much and in which columns.

    Pass the tables as they are. Running numbers and timestamps are set aside, and
    subjects with several rows and series in time order are allowed for. The verdict
    says what was found.

    To tune a test, pass the search itself: ``estimator=GridSearchCV(
    KernelDivergence(), grid)``. Choosing columns or parameters on the same labels
    beforehand voids the p-value.

    Parameters
    ----------
    a, b : array, list, Series, data frame, sparse matrix or lazy table
        The samples, one row per observation. Columns may hold numbers, text,
        categories, dates, booleans and empty cells, and are matched by name. Frames
        may come from pandas, polars or pyarrow. A polars ``LazyFrame``, a pyarrow
        dataset or a Dask collection need not fit in memory.
    by : name, default=None
        A column of `a` that names its two samples. `b` is then left out.
    ignore : name, position or list of them, default=None
        Columns that are not compared.
    design : "auto" or None, default="auto"
        Whether to find keys, subjects and order where the next arguments leave them
        open. None takes the rows as independent, and compares every column.
    groups : name, list of names or array-like of shape (n_a + n_b,), default=None
        Subjects with several rows, such as patients: the names of columns, or one
        entry per row of `a` and then of `b`. A subject may be in both samples.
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
    names : pair of str, default=None
        What the samples are called in sentences, notes, tables and pictures. By
        default they are "a" and "b", or the values of `by`.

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
    given = parameters = _shared(locals())
    if (b is None) == (by is None):
        raise ValueError(
            "Pass either two samples, or one table and by, the name of the column that "
            "tells its samples apart."
        )
    tables, rows = [a, b], None
    found: tuple[Any, ...] = ("a", "b")
    with collect_notes() as notes:
        if by is not None:
            (tables, found, rows), given = _split(a, given)
            if len(found) != 2:
                more = " To compare them all, use k_sample_test." if found[2:] else ""
                raise ValueError(
                    f"Two samples are needed; {describe_values(by, found)}.{more}"
                )
            found = spoken_values(by, found)
        samples, options = _read_arguments(
            tables, check_names(found if names is None else names), given
        )
        result = answer_for_two(samples, options, notes)
        result = looked_at_again(result, samples, options, answer_for_two)
    if rows is not None:
        places = np.argsort(rows)
        in_second = places >= samples.sizes[0]
        result = replace(
            result, sample_scores=result.sample_scores[places], _in_second=in_second
        )
    call = "two_sample_test(a, b,{})" if by is None else "two_sample_test(table,{})"
    parameters = parameters | {"names": samples.names}
    return with_settings(result, call, parameters, sum(samples.sizes))


def k_sample_test(
    *samples: TableLike,
    by: Any = None,
    ignore: Any = None,
    design: str | None = "auto",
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
    *samples : array, list, Series, data frame, sparse matrix or lazy table
        Two or more samples with the same columns, or one dict of them by name.
    by : name, default=None
        A column that names the samples, if only one table is passed.
    ignore, design
        As in :func:`two_sample_test`.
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
    given = parameters = _shared(locals())
    names = spoken = None
    call = "k_sample_test(*samples,{})"
    with collect_notes() as notes:
        if by is not None:
            if len(samples) != 1:
                raise ValueError(f"With by, pass one table; got {len(samples)}.")
            (tables, names, _), given = _split(samples[0], given)
            if len(names) < 2:
                raise ValueError(
                    f"Two samples are needed; {describe_values(by, names)}."
                )
            samples, call = tuple(tables), "k_sample_test(table,{})"
            spoken = spoken_values(by, names)
        elif len(samples) == 1 and isinstance(samples[0], Mapping):
            names = spoken = tuple(samples[0])
            samples, call = tuple(samples[0].values()), "k_sample_test(samples,{})"
        if len(samples) < 2:
            raise ValueError(
                f"k_sample_test needs at least 2 samples; got {len(samples)}. Pass a "
                "dict of them, one table and by, or unpack a list: "
                "k_sample_test(*samples)."
            )
        data, options = _read_arguments(samples, spoken, given)
        answer = partial(k_sample_result, names=names or tuple(range(len(samples))))
        result = looked_at_again(answer(data, options, notes), data, options, answer)
    return with_settings(result, call, parameters, sum(data.sizes))
