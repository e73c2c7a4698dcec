"""The test of closeness."""

import numpy as np

from .._input.arguments.design import read_design
from .._input.arguments.parameters import check_fraction, check_integer, make_generator
from .._input.notes import collect_notes
from .._input.reading.frames import is_dask
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding
from .._report.findings.rows import Candidate, Compared
from .._report.findings.search import describe
from .._sources.audit import audit
from .._sources.balance import Balance
from .._sources.chunks import equalised
from .._sources.layout import lay_out, pilot_capacity
from .._sources.samples import Samples
from .._typing import Seed, TableLike
from .copying import measure_copying
from .gap import Gaps
from .result import ClosenessResult

_MOST_COLUMNS, _MOST_FINDINGS = 2000, 5
# Further findings have at least this share of the largest gap.
_LEAST_SHARE = 0.25


def closeness_test(
    a: TableLike,
    b: TableLike,
    *,
    margin: float = 0.05,
    holdout: TableLike | None = None,
    alpha: float = 0.05,
    n_resamples: int = 999,
    random_state: Seed = None,
) -> ClosenessResult:
    """Test whether two tables are alike to within a margin, and whether one copies.

    The gap is the largest difference in the share of rows that pass a filter on one or
    two columns. It cannot see what only three columns together would show. Rows must be
    independent.

    Parameters
    ----------
    a, b : array, data frame, sparse matrix or Dask collection
        The tables, as for :func:`two_sample_test`. For synthetic data, `a` is what the
        generator was trained on, and `b` what it made.
    margin : float, default=0.05
        The gap that is too large, as a share of the rows.
    holdout : array, data frame or sparse matrix, default=None
        Real rows that the generator never saw, split from `a` at random. They allow
        the test of copying, and play no part in the gap.
    alpha : float, default=0.05
        The chance of saying "close" when the gap is `margin` or more.
    n_resamples : int, default=999
        The permutations for the test of copying.
    random_state : int, RandomState, Generator or None, default=None
        Makes the result reproducible.

    Returns
    -------
    ClosenessResult
        The verdict, the gap and the slices that are furthest off.

    See Also
    --------
    two_sample_test : Tests whether there is any difference.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import closeness_test
    >>> a, b = np.random.default_rng(0).normal(size=(2, 10_000, 3))
    >>> closeness_test(a, b, random_state=0).is_close
    True
    >>> closeness_test(a, b + 0.2, random_state=0).is_close
    False
    """
    margin, alpha = check_fraction("margin", margin), check_fraction("alpha", alpha)
    n_resamples, rng = (
        check_integer("n_resamples", n_resamples, 1),
        make_generator(random_state),
    )
    if holdout is not None and any(map(is_dask, (a, b, holdout))):
        raise ValueError("holdout cannot be combined with Dask collections.")
    with collect_notes() as notes:
        if holdout is None:
            samples = Samples.from_tables([a, b], None, None, 0)
        else:
            three = Samples.from_tables(
                [a, b, holdout], None, None, 0, names=("a", "b", "holdout")
            )
            samples = three.pair(0, 1)
        source = samples.source
        if (n_columns := len(source.single)) > _MOST_COLUMNS:
            raise ValueError(
                f"closeness_test takes at most {_MOST_COLUMNS:,} columns; got "
                f"{n_columns:,}."
            )
        limit = pilot_capacity(source.width)
        rows = (
            read_design(samples.row_labels(), None, None, rng)
            if sum(samples.sizes) <= limit
            else None
        )
        balance = Balance.of(samples, lay_out(source, rows, limit, rng))
        gaps = Gaps.of(balance, samples.sizes)
        findings = _furthest_off(gaps, balance, alpha)
        off = [
            r.columns[0]
            for r, gap in zip(gaps.rules, gaps.gaps, strict=True)
            if gap > margin
        ]
        audit(
            samples, balance.layout, np.isin(np.arange(n_columns), off), is_encoded=True
        )
        share, pvalue = None, None
        if holdout is not None:
            real, made, unseen = (equalised(t, source.single) for t in three.tables)
            share, pvalue = measure_copying(real, made, unseen, n_resamples, rng)
    interval = gaps.interval(alpha)
    return ClosenessResult(
        is_close=interval[1] < margin,
        gap=float(gaps.gaps.max()),
        gap_interval=interval,
        findings=findings,
        copied_share=share,
        copying_pvalue=pvalue,
        margin=margin,
        alpha=alpha,
        notes=tuple(notes),
        _rows_needed=gaps.rows_needed(margin, alpha),
    )


def _furthest_off(gaps: Gaps, balance: Balance, alpha: float) -> tuple[Finding, ...]:
    """Return the largest gap, and other large ones that are beyond chance."""
    sizes, pvalues = gaps.gaps, gaps.pvalues()
    least = _LEAST_SHARE * sizes.max()
    is_kept = ((sizes >= least) & (pvalues <= alpha)) | (sizes == sizes.max())
    candidates = shortlist(
        Candidate(gaps.rules[i], float(sizes[i] ** 2), position=i)
        for i in np.flatnonzero(is_kept & (sizes > 0)).tolist()
    )
    rows = Compared(balance.layout.pilot, balance.labels == 1, balance.weights)
    chosen = choose(candidates, rows, least**2, narrow=False, simplify=False)
    chosen = chosen[:_MOST_FINDINGS]
    rules, own = (
        [c.rule for c in chosen],
        [pvalues.item(c.position or 0) for c in chosen],
    )
    return describe(rules, own, rows, balance, ("a", "b")) if rules else ()
