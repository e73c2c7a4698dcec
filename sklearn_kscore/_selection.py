"""The selector that keeps the columns of least risk."""

from collections.abc import Collection
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._core.matrices import is_sparse
from ._core.ranking.binning import Binning
from ._core.ranking.histograms import HistogramRisk, Labelled
from ._core.ranking.scores import score_columns
from ._design.covariates import find_covariates
from ._design.design import warn_if_alpha_is_out_of_reach
from ._design.units import Target, design_effects
from ._input.arguments.ids import align_with_rows, read_ids
from ._input.arguments.parameters import (
    all_or_nothing,
    check_choice,
    check_fraction,
    check_n_jobs,
    steady_generator,
)
from ._input.arguments.supervised import (
    read_labelled,
    read_scoring,
    read_training_table,
    set_aside_ids,
)
from ._input.audit.keys import audit_keys
from ._input.notes import warn_user
from ._input.reading.columns import as_narwhals, without_wide_types
from ._input.reading.headers import read_columns
from ._input.reading.tables import Table, check_features
from ._learned.selection import choose_jointly
from ._significance.conditional import conditional_pvalues
from ._significance.marginal import column_pvalues
from ._significance.rows import TestedRows
from ._storage import stored
from ._typing import Bools, Floats, Ints, Seed, TableLike
from .risks import Risk

# Only this many of the best columns are checked for IDs and timestamps, because one
# that tells the classes apart ranks near the top.
_MOST_AUDITED = 10


@stored("MinimumRiskSelector")
class MinimumRiskSelector(SelectorMixin, BaseEstimator):
    """Keep the columns that tell the classes, or a continuous target, at least risk.

    Any kind of difference counts, not only one of means.
    Columns may hold numbers, text, categories, dates and empty cells. A sparse matrix
    stays sparse, and a data frame comes out as a data frame with its types.

    Parameters
    ----------
    k : int, float, "all" or "auto", default=10
        How many columns to keep: a count, a fraction (rounded down, at least one),
        all, or those whose ``pvalues_`` reach `alpha`.
    risk : str or Risk, default="poly-4"
        The risk; see :func:`.risks.get_risk`.
    strategy : {"rank", "joint"}, default="rank"
        ``"rank"`` takes the best scores: use it to list what differs. ``"joint"``
        takes columns that predict well together: use it before a model. It prunes a
        shortlist with a learned kernel, so it skips near copies and finds columns that
        only matter together. With ``k="auto"`` it lists the columns that matter given
        all the others, and the bound on errors is approximate.
    bins : int, default=10
        The most bins in a numeric column's histogram. Empty cells get one more. Each
        common category has a bin, and the rare ones share one.
    binning : {"quantile", "uniform"}, default="quantile"
        Bins of equal weight, in which a dominant value stands alone, or of equal width.
    smoothing : float, default=0.5
        A bin of m rows is shrunk towards even odds by m / (m + 2 `smoothing`). A
        number's posterior is also smoothed across its bins, as far as the rows are
        few. 0 gives the plain histogram, with no correction of ``scores_`` for chance.
    alpha : float, default=0.05
        For ``k="auto"``, the error rate that `control` names.
    n_jobs : int, default=None
        Threads for the permutations of ``k="auto"``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds those permutations, and the rows that ``"joint"`` draws. With None, the
        same table gives the same columns.
    target : {"auto", "classes", "continuous"}, default="auto"
        What `y` holds. ``"auto"`` takes it as continuous if it has fractions, or more
        than 20 whole values that do not look like codes; see :doc:`/guide/selection`.
    control : {"fwe", "fdr"}, default="fwe"
        For ``k="auto"``: bound the chance of keeping any column that has no effect, or
        aim at `alpha` as the expected share of such columns among those kept. That
        share is approximate, since the columns may depend on each other in any way.
    keep : str, int or list of them, default=None
        Names or positions of columns that are always selected. They count toward `k`,
        and ``"joint"`` chooses the others for what they add to them. With ``k="auto"``
        they join the significant columns, and change no p-value.
    adjust_for : str, int or list of them, default=None
        Covariates, such as age. The other columns count only for what they tell among
        rows that are alike in these. A covariate is selected only if it is in `keep`.

    Attributes
    ----------
    risks_ : ndarray of shape (n_features,)
        Each column's risk with equal class priors, from 0 to 1/2. Several classes
        are averaged, each against the rest, and so are seven cuts of a continuous
        target.
    scores_ : ndarray of shape (n_features,)
        1/2 less the risk, less what shuffled labels would give; at least 0.
    ranking_ : ndarray of shape (n_features,)
        Each column's place, from 1. The selected columns come first, led by `keep`.
        With ``k="auto"``, a smaller p-value goes before a higher score.
    pvalues_ : ndarray of shape (n_features,) or None
        With ``k="auto"``, p-values adjusted as `control` says. With ``"joint"`` they
        are for a column and its stand-ins together, and 1 if there is no such claim.
    stand_ins_ : dict or None
        With ``k="auto"`` and ``"joint"``, the columns that each discovery cannot be
        told from: at least one of them all matters. The list is empty for a column
        that matters by itself. Columns without names are given by position.
    target_ : {"classes", "continuous"}
        How `y` was read.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels; None for a continuous target.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    sklearn_kscore.metrics.minimum_risk_classif : The scores as a ``score_func``.

    Notes
    -----
    Ranking by minimum risk is Masnadi-Shirazi's. The p-values join rank tests of
    location and spread with the histogram's risk. They are adjusted by Westfall and
    Young's single-step maximum, or by Benjamini and Hochberg's method. ``"joint"`` is
    this project's own.

    References
    ----------
    - H. Masnadi-Shirazi, *Strictly Proper Kernel Scoring Rules and Divergences with an
      Application to Kernel Two-Sample Hypothesis Testing*.
    - P. Westfall and S. Young, *Resampling-Based Multiple Testing*, Wiley, 1993.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_kscore import MinimumRiskSelector
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> MinimumRiskSelector(k=2).fit_transform(X, y).columns.tolist()
    ['petal length (cm)', 'petal width (cm)']
    """

    _id_columns: tuple[int, ...]

    def __init__(
        self,
        k: int | float | str = 10,
        *,
        risk: str | Risk = "poly-4",
        strategy: str = "rank",
        bins: int = 10,
        binning: str = "quantile",
        smoothing: float = 0.5,
        alpha: float = 0.05,
        n_jobs: int | None = None,
        random_state: Seed = None,
        target: str = "auto",
        control: str = "fwe",
        keep: str | int | Collection[str | int] | None = None,
        adjust_for: str | int | Collection[str | int] | None = None,
    ) -> None:
        self.k = k
        self.risk = risk
        self.strategy = strategy
        self.bins = bins
        self.binning = binning
        self.smoothing = smoothing
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.target = target
        self.control = control
        self.keep = keep
        self.adjust_for = adjust_for

    @all_or_nothing
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        strata: Any = None,
    ) -> Self:
        """Score the columns and choose among them.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their classes, or a continuous target.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers act on the scores as repeated rows do. For other weights
            only the proportions within each class matter. ``pvalues_`` count each row
            with any weight once: weights that depend on the class would void them.
        groups : array-like of shape (n_samples,) or column name, default=None
            The subject of each row. Its rows count as one as far as their targets
            agree. A column gets no credit for telling the groups apart. ``k="auto"``
            finds copies of rows, and a column that names subjects, by itself.
        strata : array-like of shape (n_samples,) or column name, default=None
            Sets within which the target is compared, such as sites or pairs. A column
            that `groups` or `strata` names is selected only if it is in `keep`.

        Returns
        -------
        self
            The fitted selector.
        """
        binning, risk = read_scoring(self.risk, self.bins, self.binning, self.smoothing)
        check_choice("strategy", self.strategy, ("rank", "joint"))
        check_choice("control", self.control, ("fwe", "fdr"))
        check_fraction("alpha", self.alpha)
        check_n_jobs(self.n_jobs)
        rng = steady_generator(self.random_state)
        groups, strata = set_aside_ids(self, X, groups=groups, strata=strata)
        table = read_training_table(self, X)
        self._fitted_on_frame = as_narwhals(X) is not None
        # As in scikit-learn, only strings are names, and a number is a position.
        names = list(getattr(self, "feature_names_in_", ()))
        n_columns = table.schema.n_columns
        kept = np.array(read_columns("keep", self.keep, names, n_columns), np.intp)
        covariates = []
        if self.adjust_for is not None:
            covariates = find_covariates(self.adjust_for, table.schema)
        aside = np.setdiff1d([*self._id_columns, *covariates], kept).astype(np.intp)
        count = self._count(n_columns - len(aside))
        if count is not None and len(kept) > count:
            raise ValueError(
                f"keep names {len(kept)} columns, but k={self.k!r} selects only "
                f"{count}. Kept columns count toward k."
            )
        weights = align_with_rows(sample_weight, [X], "sample_weight")
        owner = type(self).__name__
        data, rows, self.classes_ = read_labelled(table, y, owner, self.target, weights)
        self.target_ = "continuous" if data.is_ordered else "classes"
        units = _codes_of(rows, groups, len(table), "groups")
        data = replace(data, strata=_codes_of(rows, strata, len(table), "strata"))
        table = Table(data.values, table.schema)  # without the rows that have no weight
        tested, unused = TestedRows(table, data, units), list(self._id_columns)
        if count is None and units is None:
            tested, found = tested.with_found_subjects(
                np.r_[kept, aside],
                "name it in keep",
                is_conditional=self.strategy == "joint",
            )
            aside, unused = np.r_[aside, found].astype(np.intp), unused + found

        adjusted = tested.adjusted(covariates)
        counted = _counted_by_unit(adjusted.data, tested.units)
        scored = score_columns(counted, binning, risk, adjusted.terms)
        self.risks_, self.scores_ = scored.risks, scored.scores
        self.risks_[covariates], self.scores_[covariates] = 0.5, 0
        order = _first_of_each(kept, scored.order())
        order = order[~np.isin(order, aside)]
        self.pvalues_: Floats | None = None
        self.stand_ins_: dict[Any, list[Any]] | None = None
        if count is None:
            distinct = tested.without_copies(rng)
            if data.weights is not None and np.ptp(data.weights) > 0:
                warn_user(
                    "The p-values of k='auto' ignore sample_weight: each row counts "
                    "once."
                )
            pvalues = self._test(distinct, covariates, unused, binning, risk, rng)
            order = _first_of_each(kept, order[pvalues[order].argsort(kind="stable")])
            chosen = _first_of_each(kept, order[pvalues[order] <= self.alpha])
            self.pvalues_ = pvalues
        elif self.strategy == "joint" and count > len(kept):
            given = _first_of_each(kept, np.array(covariates, np.intp))
            n_chosen = count + len(given) - len(kept)
            ranked = _first_of_each(given, order)
            best = choose_jointly(table, data, units, ranked, len(given), n_chosen, rng)
            best = best[~np.isin(best, aside)]
            chosen = _first_of_each(kept, best, order)[:count]
            if len(best) < count < len(order):
                warn_user(
                    f"strategy='joint' chose {len(best):,} columns, its limit. "
                    f"The other {count - len(best):,} follow the ranking."
                )
        else:
            chosen = order[:count]

        self._support = np.isin(np.arange(n_columns), chosen)
        leading = np.isin(np.arange(n_columns), chosen[:_MOST_AUDITED])
        audit_keys(table, data.labels, leading & (self.scores_ > 0))
        self.ranking_ = np.empty(n_columns, dtype=np.intp)
        self.ranking_[_first_of_each(chosen, order, aside)] = 1 + np.arange(n_columns)
        return self

    def _count(self, n_columns: int) -> int | None:
        """Return how many columns to keep, or None if the p-values decide."""
        k = self.k
        if isinstance(k, str) and k in ("all", "auto"):
            return n_columns if k == "all" else None
        if isinstance(k, Integral) and not isinstance(k, bool) and k >= 0:
            if k > n_columns:
                message = f"k={k} is more than the {n_columns} columns. All are kept."
                warn_user(message, UserWarning)
            return min(int(k), n_columns)
        if isinstance(k, Real) and not isinstance(k, bool) and 0 < k <= 1:
            return max(1, int(k * n_columns + 1e-9))
        raise ValueError(
            f"k must be a count, a fraction in (0, 1], 'all' or 'auto'; got {k!r}."
        )

    def _test(
        self,
        rows: TestedRows,
        covariates: list[int],
        unused: list[int],
        binning: Binning,
        risk: HistogramRisk,
        rng: np.random.Generator,
    ) -> Floats:
        """Return the columns' p-values, adjusted as `control` says."""
        is_family_wise = self.control == "fwe"
        if self.strategy == "joint":
            pvalues, stand_ins = conditional_pvalues(
                rows, covariates, unused, self.alpha, is_family_wise, rng
            )
            names = getattr(self, "feature_names_in_", np.arange(len(pvalues)))
            self.stand_ins_ = {
                names.item(j): names[others].tolist()
                for j, others in sorted(stand_ins.items())
                if pvalues[j] <= self.alpha
            }
            return pvalues
        rows = rows.adjusted(covariates)
        design = rows.design(rng)
        n_resamples = int(np.clip(10 / self.alpha, 1000, 100_000)) - 1
        warn_if_alpha_is_out_of_reach(
            design.design, n_resamples, self.alpha, one_sided=rows.data.is_ordered
        )
        pvalues = np.ones(rows.table.schema.n_columns)
        columns = np.delete(np.arange(len(pvalues)), covariates + unused)
        data = rows.data if len(columns) == len(pvalues) else rows.data.columns(columns)
        found = column_pvalues(
            data, design, binning, risk, n_resamples, rng, self.n_jobs
        )
        pvalues[columns] = (
            found.family_wise
            if is_family_wise
            else false_discovery_control(found.unadjusted)
        )
        return pvalues

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self._support.copy()

    def transform(self, X: TableLike) -> TableLike:
        """Return the chosen columns, in their order in `X` and with their types.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns that ``fit`` saw.

        Returns
        -------
        array, data frame or sparse matrix of shape (n_samples, n_selected)
            A copy of those columns.
        """
        kept = np.flatnonzero(self._get_support_mask())
        rows = check_features(self, X, reset=False)
        if not len(kept):
            warn_user("No features were selected, so the output has no columns.")
        if (frame := as_narwhals(rows)) is not None:
            if not len(kept):
                # Only pandas keeps the number of rows in a frame without columns.
                is_pandas = self._fitted_on_frame and hasattr(rows, "iloc")
                return rows.iloc[:, []] if is_pandas else np.empty((len(frame), 0))
            output = getattr(self, "_sklearn_output_config", {})
            chosen = frame[:, kept.tolist()].clone()
            if output.get("transform", get_config()["transform_output"]) == "pandas":
                # scikit-learn would convert it through one array, and lose the types.
                return without_wide_types(chosen).to_pandas()
            if self._fitted_on_frame:
                return chosen.to_native()
            rows = without_wide_types(frame).to_numpy()
        return (rows.tocsr() if is_sparse(rows) else rows)[:, kept.tolist()]

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        given = tags.input_tags
        given.sparse = given.allow_nan = given.string = tags.target_tags.required = True
        assert tags.transformer_tags is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _counted_by_unit(data: Labelled, units: Ints | None) -> Labelled:
    """Lower the weights of rows that repeat what their group says of the target."""
    if units is None:
        return data
    n_classes = None if data.is_ordered else len(data.totals)
    weights = 1 / design_effects(units, Target(data.labels, n_classes))
    weights *= 1 if data.weights is None else data.weights
    return replace(data, weights=weights)


def _first_of_each(*lists: Ints) -> Ints:
    """Join lists of columns, and keep each column only where it first occurs."""
    joined = np.concatenate(lists)
    return joined[np.sort(np.unique(joined, return_index=True)[1])]


def _codes_of(rows: Ints, given: Any, n_rows: int, name: str) -> Ints | None:
    """Check groups or strata, and number those of some rows."""
    if given is None:
        return None
    return read_ids(read_ids(given, n_rows, name)[0][rows], len(rows), name)[0]
