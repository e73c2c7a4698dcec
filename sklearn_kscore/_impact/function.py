"""A model under shift."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._format import format_count
from .._input.arguments.labels import places_among, read_target, refuse_missing, unboxed
from .._input.arguments.parameters import as_numbers, check_fraction, make_generator
from .._input.notes import add_detail, collect_notes, warn_user
from .._input.reading.cells import read_cell
from .._input.reading.columns import as_narwhals, is_dask, take_rows
from .._report.settings import settings_of
from .._sources.chunks import equalised
from .._sources.samples import Samples
from .._two_sample.changes import Changes
from .._typing import Ints, Seed, TableLike
from .assessment import Assessment
from .blame import Blame
from .logged import logged_model
from .model import Outputs, Scorer, check_model
from .overlap import without_keys
from .result import NAMES, ImpactResult, measure_name, with_moves
from .rows import LEVEL, StackedRows, matched_columns

# Fewer rows could not be cut into folds that teach anything.
FEWEST_REFERENCE, FEWEST_NEW = 20, 10
# On this many rows, a model without a single error has probably seen them.
_SUSPICIOUS_ROWS = 100
_IGNORED = " The estimate assumes that this makes no difference to the outcome."


def read_samples(given: dict[str, TableLike], names: tuple[str, str]) -> Samples:
    """Read two tables, which are given by the names of their parameters."""
    for parameter, table in given.items():
        if is_dask(table):
            raise TypeError(
                f"{parameter} must be in memory; got a Dask collection. Compute it, or "
                "a random part of it."
            )
    samples = Samples.from_tables(list(given.values()), None, None, 0, names=names)
    needed = FEWEST_REFERENCE, FEWEST_NEW
    for parameter, size, fewest in zip(given, samples.sizes, needed, strict=True):
        if size < fewest:
            raise ValueError(
                f"{parameter} has too few rows: {size}. It needs at least {fewest}."
            )
    return samples


def in_order_of(X: TableLike, X_new: TableLike) -> TableLike:
    """Put a frame's columns in the order that the model knows. Nothing else changes."""
    old, new = (list(getattr(as_narwhals(t), "columns", ())) for t in (X, X_new))
    if old == new or set(old) != set(new):
        return X_new
    return as_narwhals(X_new)[:, [*map(new.index, old)]].to_native()


def read_outcomes(target: Any, name: str, outputs: Outputs) -> Any:
    """Return labels as numbers, or as positions among the classes."""
    if outputs.classes is None:
        return as_numbers(target, name)
    known = f"the model's classes are {outputs.classes.tolist()!r:.200}"
    return places_among(target, outputs.classes, name, known)


def read_arrived(y_new: Any, outputs: Outputs, old: Any) -> tuple[Ints, Any]:
    """Return the new rows whose labels can be used, and those labels."""
    n_rows, none = len(outputs.parts[1]), (np.empty(0, np.intp), None)
    if y_new is None:
        return none
    target = read_target(y_new, n_rows, "X_new", "y_new", may_have_gaps=True)
    rows = np.flatnonzero([not read_cell(cell).is_empty for cell in target.tolist()])
    if len(rows) < FEWEST_NEW:
        warn_user(
            f"y_new has {format_count(len(rows), 'label')}, and was not used. It needs "
            f"at least {FEWEST_NEW}."
        )
        return none
    refuse_missing(target[rows], "y_new")
    new = read_outcomes(unboxed(target[rows]), "y_new", outputs)
    # The model's own predictions show how common one class could be among these rows.
    usual = max(
        np.mean(old == new[0]), np.mean(outputs.predicted[len(old) + rows] == new[0])
    )
    if len(rows) < n_rows and not np.ptp(new) and usual ** len(rows) < LEVEL:
        warn_user(
            f"Every label in y_new is {target[rows[0]]}, so they were not used. If the "
            "rows without a label have another outcome, fill it in."
        )
        return none
    return rows, new


def check_reference(y: Any, outputs: Outputs) -> None:
    """Check that the reference can show how the model errs."""
    if not np.ptp(y):
        raise ValueError(
            f"y has only the value {outputs.labels(y[:1]).tolist()[0]!r}, so it cannot "
            "show how the outcome follows from the columns."
        )
    if len(y) >= _SUSPICIOUS_ROWS and np.allclose(
        outputs.predicted[: len(y)], y, atol=0
    ):
        warn_user(
            "The model makes no error on X. If it was fitted on these rows, every "
            "score here is too high: pass rows that it has not seen."
        )


def shift_impact(
    model: Any,
    X: TableLike,
    y: Any,
    X_new: TableLike,
    y_new: Any = None,
    *,
    scoring: Any = None,
    alpha: float = 0.05,
    random_state: Seed = None,
) -> ImpactResult:
    """Estimate a model's score on new rows, and find which change is to blame.

    The estimate assumes that the outcome follows from the columns as it did. Where
    other shares of the classes would explain the new rows too, the interval also covers
    that. Only new labels can show which holds. With them, the change in score is split
    into the part that was expected and the rest, which is tested. Rows must be
    independent.

    Parameters
    ----------
    model : fitted classifier, regressor or Pipeline, or a column's name or position
        It has one target, and is never refitted or changed. A column of both tables
        holds its logged predictions: numbers, classes, or the probability of one of
        two classes. Then no change can be blamed.
    X : array, data frame or sparse matrix of shape (n_rows, n_features)
        At least 20 reference rows that the model was not fitted on, as it takes them.
    y : array-like of shape (n_rows,)
        Their labels.
    X_new : array, data frame or sparse matrix of shape (n_new, n_features)
        At least 10 new rows.
    y_new : array-like of shape (n_new,), default=None
        Their labels, with empty cells where they have not arrived.
    scoring : str or callable, default=None
        One of scikit-learn's scorers, or its name. None is ``model.score``.
    alpha : float, default=0.05
        The level of the interval, of the findings and of the test.
    random_state : int, RandomState, Generator or None, default=None
        Makes the result reproducible.

    Returns
    -------
    ImpactResult
        The expected score, and the changes in order of how far they move the model.

    See Also
    --------
    importance_weights : Weights for fitting a model to rows like the new ones.
    two_sample_test : Tests whether the rows differ at all.

    Notes
    -----
    The estimate is doubly robust: it holds if either the outcome or the density ratio
    is fitted well. :doc:`/guide/impact` gives the method.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_kscore import shift_impact
    >>> rng = np.random.default_rng(0)
    >>> train, X, X_new = rng.normal(size=(3, 1000, 3))
    >>> y_train, y = (rows[:, 0] > rng.normal(0, 0.5, 1000) for rows in (train, X))
    >>> model = LogisticRegression().fit(train, y_train)
    >>> X_new[:, 0] /= 2  # more rows lie near the boundary
    >>> result = shift_impact(model, X, y, X_new, random_state=0)
    >>> result.expected_interval[1] < result.reference_score
    True
    >>> result.findings[0].columns
    ('x0',)
    """
    alpha, rng = check_fraction("alpha", alpha), make_generator(random_state)
    if not (is_logged := np.isscalar(model)):
        check_model(model)
    given = {"scoring": scoring, "alpha": alpha, "random_state": random_state}
    first, last = repr(model) if is_logged else "model", " y_new," * (y_new is not None)
    call = f"shift_impact({first.replace('{', '{{').replace('}', '}}')}, X, y, X_new,"
    if y is None:
        raise ValueError("shift_impact needs the labels of X, but y is None.")
    with collect_notes() as notes:
        samples = read_samples({"X": X, "X_new": X_new}, NAMES)
        n, table = samples.sizes[0], equalised(samples.table(), samples.source.single)
        tables: Sequence[TableLike] = X, in_order_of(X, X_new)
        if is_logged:
            model, tables = logged_model(model, samples.table(), n, y)
        outputs = Outputs(model, tables, n, len(table))
        old = read_outcomes(read_target(y, n), "y", outputs)
        check_reference(old, outputs)
        labelled, new = read_arrived(y_new, outputs, old)
        scorer = Scorer(outputs, scoring, old)

        # The blame draws apart, so that the estimate does not depend on `alpha`.
        blame_rng = np.random.default_rng(rng.integers(2**63))
        changes = Changes(samples, alpha, blame_rng)
        rows = StackedRows(table, matched_columns(table, n, add_detail), n, blame_rng)
        findings, n_moving, least = list(changes.findings), None, 0.0
        moves = np.full(table.schema.n_columns, np.nan)
        if not is_logged:
            blame = Blame(outputs, samples.joined(), table, rows, changes)
            moves, least = blame.by_column, blame.least
            n_moving = sum(move.size > least for _, move in blame.ranked)
            findings = with_moves(blame.ranked[:n_moving], outputs.finest)
            findings += [finding for finding, _ in blame.ranked[n_moving:]]
        is_idle = (moves <= least) | is_logged
        kept = without_keys(rows, is_idle.item, _IGNORED, may_be_all=True)
        keys = {table.schema.name(j) for j in set(rows.positions) - set(kept)}
        findings = [f for f in findings if not (f.columns and keys >= {*f.columns})]
        whole = part = Assessment(scorer, table, kept, rng)

        fields: dict[str, Any] = {}
        if 0 < len(labelled) < len(table) - n:
            # The labelled rows are one more mix, with an expected score of their own.
            some = table.take(np.r_[:n, n + labelled])
            tables = tables[0], take_rows(tables[1], labelled)
            of_some = Outputs(model, tables, n, len(some))
            part = Assessment(Scorer(of_some, scoring, old), some, kept, rng)
            fields["_labelled_interval"] = part.expected.interval(alpha)
            fields["_n_labelled"] = len(labelled)
        if len(labelled):
            fields |= part.tested(new, alpha, samples.source.single)
    return ImpactResult(
        reference_score=scorer.reference,
        expected_score=whole.expected.score,
        expected_interval=whole.expected.interval(alpha),
        unfamiliar_share=float(whole.overlap.is_unfamiliar.mean()),
        findings=(*fields.pop("findings", ()), *findings),
        alpha=alpha,
        notes=tuple(notes),
        _table=changes.table | {"output_change": moves},
        _settings=settings_of(f"{call}{last}{{}})", given),
        _metric=scorer.name,
        _measure=measure_name(outputs),
        _least=least,
        _n_moving=n_moving,
        _unfamiliar_columns=whole.overlap.columns,
        _is_rate=outputs.classes is not None,
        **fields,
    )
