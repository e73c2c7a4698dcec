"""Test whether an outcome is related to a table."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from .. import _limits as limits
from .._format import format_some
from .._input.arguments.ids import align_with_rows, named_columns, split_off
from .._input.arguments.labels import (
    FEW_CLASSES,
    read_classes,
    read_continuous,
    read_quantity,
)
from .._input.arguments.splitting import SplitTable, spoken_values, without_ignored
from .._input.notes import collect_notes, warn_user
from .._input.reading.columns import as_narwhals, column_as_array, is_dask, take_rows
from .._input.reading.tables import Table
from .._report.drawing import overviews
from .._report.findings.finding import Finding
from .._report.sections import Item, Section, finding_items, headline
from .._report.settings import BY_ROW
from .._sources.samples import Samples
from .._storage import stored
from .._two_sample.answers import verdict_fields
from .._two_sample.detection import detect
from .._two_sample.engine import run
from .._two_sample.functions import k_sample_test, with_settings
from .._two_sample.options import Options, read_options
from .._two_sample.plan import Planner
from .._two_sample.result import COLUMNS_DRAWN, FINDINGS_DRAWN, Result
from .._two_sample.second_look import voided
from .._typing import Floats, Seed, TableLike
from .explain import effect_of, findings_of, in_two
from .functions import for_all_functions
from .series import find_series
from .targets import Quantities, scheme_of


@stored("IndependenceResult")
@dataclass(frozen=True, eq=False, kw_only=True)
class IndependenceResult(Result):
    """Whether an outcome is related to a table, how strongly, and where.

    Results come from :func:`independence_test`; do not build one yourself. Print it for
    a summary.

    Attributes
    ----------
    pvalue : float
        The p-value, in (0, 1]. It is NaN if only a trend or a covariate could explain
        what was seen; the verdict then says why.
    reject : bool
        Whether ``pvalue <= alpha``.
    effect_size : float
        From 0 to 1, a low estimate of how well new rows with a high outcome are told
        from those with a low one: 2 x balanced accuracy - 1. If the outcome's spread is
        what follows the table, it is extreme outcomes against middling ones. For
        classes it is that of the two that differ most.
    findings : tuple of Finding
        Where the outcome is higher, lower or more spread out, or how its classes
        differ. Their ``shares`` are those among the low and the high outcomes.
    feature_table : dict of str to ndarray of shape (n_features,)
        Each ``column``'s ``type``, ``score`` and adjusted ``pvalue``.
    design : dict
        What was set aside, the column of subjects, and whether the rows are a series.
    statistic, is_exact, null_distribution, member_pvalues, alpha, notes
        As in :class:`TwoSampleResult`.
    sample_sizes : tuple of int
        The number of rows, or that of each class.
    """

    effect_size: float
    _outcome: str = field(repr=False)

    def _undecided(self) -> str:
        return f"There is no p-value: {self._doubt}"

    def _verdict(self) -> Section:
        given = " given the covariates" if self._covariates else ""
        if self.reject:
            claim = f"The columns are related to {self._outcome}{given}"
            return headline(claim, f"{self._pvalue_in_words()}.")
        doubt = "One may exist that these rows cannot show."
        claim = f"No relation to {self._outcome} was found{given}"
        return headline(claim, f"{self._pvalue_in_words()}. {doubt}")

    def _sections(self) -> list[Section]:
        text = ""
        if self._differ and not self.findings:
            text = "no single column stands out."
        items = [Item(caption=f"Rows: {sum(self.sample_sizes):,}.")]
        items += [] if self.findings else [Item(self._draw_null, title="")]
        items += [] if self._doubt else [Item(self._draw_columns, title="")]
        size = f"{self.effect_size:.2f} on a scale of 0 to 1, a low estimate."
        findings = finding_items(self.findings, self.alpha, FINDINGS_DRAWN)
        return [
            *self._opening(),
            Section("Effect size", size),
            Section("Findings", text, findings),
            Section(items=items),
            self._columns_section(covariates=self._covariates, tested="relation to"),
        ]

    def _draw_columns(self, ax: Any) -> None:
        names, scores, pvalues = (self._table[k] for k in ("column", "score", "pvalue"))
        at = np.lexsort((-scores, pvalues))[:COLUMNS_DRAWN]
        moved = pvalues[at] <= self.alpha
        overviews.draw_columns(
            ax, names[at], scores[at], pvalues[at], moved, self.alpha
        )


def independence_test(
    X: TableLike,
    y: Any,
    *,
    ignore: Any = None,
    design: str | None = "auto",
    groups: Any = None,
    strata: Any = None,
    ordered: bool = False,
    adjust_for: Any = None,
    sample_weight: Any = None,
    n_resamples: int = 999,
    alpha: float = 0.05,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> IndependenceResult:
    """Test whether an outcome is related to a table in any way, and find where.

    The rows of `y` are permuted, so the p-value is exact if the rows are exchangeable.
    Keys, subjects and series are found as in :func:`two_sample_test`.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_rows, n_features)
        The columns, which may hold numbers, text, dates and empty cells.
    y : array-like of shape (n_rows,) or (n_rows, n_targets), or names of columns
        A quantity, classes, or up to 50 quantities. Text, and numbers with two values,
        are classes. Other whole numbers are classes only if they look like codes.
    ignore, design, groups, strata, ordered, sample_weight
        As in :func:`two_sample_test`. An array has one entry per row.
    adjust_for : name, position or list of them, default=None
        Covariates. Test whether the other columns tell more of `y` than these do. The
        p-value is approximate, unless rows can be matched exactly.
    n_resamples, alpha, n_jobs, random_state, verbose
        As in :func:`two_sample_test`.

    Returns
    -------
    IndependenceResult
        The verdict, the effect size and the findings. Print it for a summary.

    See Also
    --------
    MinimumRiskSelector : Which columns matter, alone or given the others.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import independence_test
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> y = X[:, 2] ** 2 + rng.normal(size=200)
    >>> result = independence_test(X, y, random_state=0)
    >>> result.pvalue, result.findings[0].columns
    (0.001, ('x2',))
    """
    given = {name: value for name, value in locals().items() if name not in ("X", "y")}
    if is_dask(X) or is_dask(y):
        raise TypeError("independence_test takes rows in memory, not Dask collections.")
    X, columns, names = _split_targets(X, y)
    defaults: dict[str, Any] = {
        "estimator": None,
        "combine": "harmonic",
        "test_size": "auto",
    }
    shared = {name: given[name] for name in given if name not in BY_ROW}
    options = read_options(**shared, **defaults, n_landmarks="auto")
    with collect_notes() as notes:
        (rest,), ignore = without_ignored([X], ignore)
        samples = Samples.from_tables(
            [rest], groups, strata, verbose, sample_weight, ["X"]
        )
        table = samples.tables[0]
        values = _as_quantities(columns, names, table)
        if values is not None:
            targets = Quantities(values, names)
            options = replace(options, ignore=ignore)
            result = _test_quantities(samples, targets, options, notes)
    if values is None:
        result = _test_classes(X, columns[0], names[0], len(table), given)
    return with_settings(result, "independence_test(X, y,{})", given, len(table))


def _split_targets(
    X: TableLike, y: Any
) -> tuple[TableLike, list[Any], tuple[str, ...]]:
    """Return `X` without any targets, each target's cells, and their names."""
    if y is None:
        raise ValueError("independence_test needs an outcome y; got None.")
    if named := named_columns(y, [X], "y"):
        return (*split_off(X, named), tuple(map(str, named)))
    if (frame := as_narwhals(y)) is not None and np.ndim(y) == 2:
        columns = [frame[:, j].to_native() for j in range(frame.shape[1])]
        names = tuple(map(str, frame.columns))
    elif np.ndim(y) == 2:
        columns = list(np.transpose(y))
        names = tuple(f"y{j}" for j in range(len(columns))) if columns[1:] else ("y",)
    else:
        name = getattr(y, "name", None)
        columns, names = [y], (name if isinstance(name, str) and name else "y",)
    return X, [align_with_rows(column, [X], "y") for column in columns], names


def _as_quantities(
    columns: list[Any], names: tuple[str, ...], table: Table
) -> Floats | None:
    """Return the targets as numbers, or None for one target of classes."""
    if not 0 < len(columns) <= limits.TARGETS:
        raise ValueError(
            f"y needs 1 to {limits.TARGETS} targets; got {len(columns):,}."
        )
    if len(columns) == 1 and read_continuous(columns[0], table, "auto") is None:
        cells = column_as_array(columns[0])
        n_values = len(np.unique(cells)) if cells.dtype.kind in "iuf" else 0
        # Ratings and counts have an order, whose use costs codes little power.
        if n_values == 2 or not 0 < n_values <= FEW_CLASSES:
            return None
    values = np.column_stack([read_quantity(column, len(table)) for column in columns])
    if (is_constant := values.min(axis=0) == values.max(axis=0)).any():
        at = is_constant.argmax()
        raise ValueError(
            f"{names[at]} is constant, with {values[0, at]:g} in every row, so nothing "
            "can be related to it."
        )
    if len(values) < 4:
        raise ValueError(f"independence_test needs at least 4 rows; got {len(values)}.")
    return values


def _test_quantities(
    samples: Samples, targets: Quantities, options: Options, notes: list[str]
) -> IndependenceResult:
    halves = np.array([f"{side} {targets.names[0]}" for side in ("lower", "higher")])
    samples = replace(samples, classes=halves, labels=targets.halves())
    samples, options = detect(samples, options, is_outcome=True)
    samples, options, series = find_series(samples, targets.values, options)
    scheme = scheme_of(samples, targets, options, series)
    assert scheme.rows and scheme.rows.design.scores is not None
    scores = scheme.rows.design.scores
    first = Planner(scheme.samples, options, with_columns=True, scheme=scheme).plan()
    plan, functions = for_all_functions(first, targets, scores, series)
    outcome = run(plan, options)
    reject, findings = outcome.pvalue <= options.alpha, tuple[Finding, ...]()
    weights = [statistic.weight for statistic in plan.statistics]
    strongest = functions[np.argmax(outcome.surprisals + np.log(weights))]
    effect = effect_of(first, scores[:, strongest], reject, options.rng)
    if reject and outcome.searched:
        findings = findings_of(first, scheme, targets, outcome.searched, options.alpha)
    plan = replace(plan, layout=in_two(plan.layout, scores[:, strongest]))
    verdict = verdict_fields(options, plan, outcome, outcome.pvalue, notes)
    verdict["sample_sizes"] = (len(targets.values),)
    result = IndependenceResult(
        **verdict,
        findings=findings,
        effect_size=effect.size,
        _outcome=format_some(targets.names, 3),
    )
    if not result._doubt:
        return result
    warn_user(result._undecided())
    columns = range(len(verdict["_table"]["column"]))
    return voided(replace(result, notes=tuple(notes)), columns)


def _test_classes(
    X: TableLike, y: Any, name: str, n_rows: int, given: dict[str, Any]
) -> IndependenceResult:
    classes, labels = read_classes(y, n_rows, "independence_test")
    rows = [np.flatnonzero(labels == c) for c in range(len(classes))]
    spoken = spoken_values(name, classes.tolist())
    split = SplitTable([take_rows(X, at) for at in rows], spoken, np.concatenate(rows))
    by_row = {role: split.reordered(given[role], X, role) for role in BY_ROW}
    found = k_sample_test(
        dict(zip(spoken, split.samples, strict=True)), **given | by_row
    )
    shared = {f.name: getattr(found, f.name) for f in fields(Result)}
    shared["_table"] = {
        k: found._table[k] for k in ("column", "type", "score", "pvalue")
    }
    size = float(np.nanmax(found.effect_sizes))
    return IndependenceResult(**shared, effect_size=size, _outcome=name)
