"""A model under shift."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._input.arguments.labels import places_among, read_target
from .._input.arguments.parameters import as_numbers, check_fraction, make_generator
from .._input.notes import add_note, collect_notes, warn_user
from .._input.reading.columns import as_narwhals, is_dask
from .._report.settings import settings_of
from .._sources.chunks import equalised
from .._sources.samples import Samples
from .._two_sample.changes import Changes
from .._typing import Seed, TableLike
from .blame import Blame
from .errors import LEAST_INFORMATION, ErrorScan
from .estimate import estimate, scores_under_label_shift
from .matching import match
from .model import Outputs, Scorer, check_model
from .outcomes import ClassOutcomes, NumericOutcomes, Outcomes
from .overlap import Overlap, without_keys
from .result import NAMES, ImpactResult, as_findings, measure_name, with_moves
from .rows import StackedRows, matched_columns

# Fewer rows could not be cut into folds that teach anything.
FEWEST_REFERENCE, FEWEST_NEW = 20, 10
# On this many rows, a model without a single error has probably seen them.
_SUSPICIOUS_ROWS = 100
_IGNORED = (
    "because a time or an ID sets the new rows apart by itself, and this one does not "
    "move the predictions. The estimate assumes that the outcome does not depend on it "
    "either."
)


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
    is_shuffled = old != new and set(old) == set(new)
    return (
        as_narwhals(X_new)[:, [*map(new.index, old)]].to_native()
        if is_shuffled
        else X_new
    )


def read_outcomes(y: Any, name: str, part: int, outputs: Outputs) -> Any:
    """Return one table's labels as numbers, or as positions among the classes."""
    if y is None:
        raise ValueError(f"shift_impact needs the labels of X, but {name} is None.")
    target = read_target(y, len(outputs.parts[part]), ("X", "X_new")[part], name)
    if outputs.classes is None:
        return as_numbers(target, name)
    known = f"the model's classes are {outputs.classes.tolist()!r:.200}"
    return places_among(target, outputs.classes, name, known)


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
    model : fitted classifier, regressor or Pipeline
        It has one target, and is never refitted or changed.
    X : array, data frame or sparse matrix of shape (n_rows, n_features)
        At least 20 reference rows that the model was not fitted on, as it takes them.
    y : array-like of shape (n_rows,)
        Their labels.
    X_new : array, data frame or sparse matrix of shape (n_new, n_features)
        At least 10 new rows.
    y_new : array-like of shape (n_new,), default=None
        Their labels, if they are known.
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
    check_model(model)
    with collect_notes() as notes:
        samples = read_samples({"X": X, "X_new": X_new}, NAMES)
        n, table = samples.sizes[0], equalised(samples.table(), samples.source.single)
        outputs = Outputs(model, (X, in_order_of(X, X_new)), n, len(table))
        old = read_outcomes(y, "y", 0, outputs)
        new = None if y_new is None else read_outcomes(y_new, "y_new", 1, outputs)
        check_reference(old, outputs)
        scorer, is_rate = Scorer(outputs, scoring, old), outputs.classes is not None
        score = None if new is None else scorer.real(1, new)

        # The blame draws apart, so that the estimate does not depend on `alpha`.
        blame_rng = np.random.default_rng(rng.integers(2**63))
        changes = Changes(samples, alpha, blame_rng)
        rows = StackedRows(table, matched_columns(table, n, add_note), n, blame_rng)
        blame = Blame(outputs, samples.joined(), table, rows, changes)
        summary = outputs.summary()
        is_idle = blame.by_column <= blame.least
        kept = without_keys(rows, is_idle.item, _IGNORED, may_be_all=True)
        rows = StackedRows(table, kept, n, rng, summary)
        overlap = Overlap(rows)
        outcomes: Outcomes = (
            ClassOutcomes(rows, old, outputs.predicted, outputs.margins)
            if is_rate
            else NumericOutcomes(rows, old, outputs.predicted)
        )
        is_familiar, few = ~overlap.is_unfamiliar, np.c_[summary, outcomes.losses]
        ratios = overlap.ratios(is_familiar, outcomes.losses)
        few_ratios = match(few, np.zeros(few.shape[1], bool), n, is_familiar)
        weights = few_ratios[:n], ratios[:n]
        expected = estimate(scorer, outputs, outcomes, old, weights, ~is_familiar, rng)
        if is_rate:
            others = scores_under_label_shift(scorer, outputs, rows, old, rng)
            expected = replace(expected, others=others)

        n_moving = sum(move.size > blame.least for _, move in blame.ranked)
        findings = with_moves(blame.ranked[:n_moving], outputs.finest)
        findings += [finding for finding, _ in blame.ranked[n_moving:]]
        given = {"scoring": scoring, "alpha": alpha, "random_state": random_state}
        last = "" if new is None else " y_new,"
        call = f"shift_impact(model, X, y, X_new,{last}{{}})"
        result = ImpactResult(
            reference_score=scorer.reference,
            expected_score=expected.score,
            expected_interval=expected.interval(alpha),
            unfamiliar_share=float(overlap.is_unfamiliar.mean()),
            findings=tuple(findings),
            alpha=alpha,
            notes=tuple(notes),
            _table=changes.table | {"output_change": blame.by_column},
            _settings=settings_of(call, given),
            _metric=scorer.name,
            _measure=measure_name(outputs),
            _least=blame.least,
            _n_moving=n_moving,
            _unfamiliar_columns=overlap.columns,
            _is_rate=is_rate,
        )
        if new is None or score is None:
            return result

        losses, scan = outcomes.loss(np.r_[old, new]), None
        if is_familiar.sum() >= LEAST_INFORMATION:
            at = np.flatnonzero(np.r_[np.ones(n, bool), is_familiar])
            compared = np.c_[losses, outcomes.losses, outcomes.spreads][at]
            scan = ErrorScan(table.take(at), at >= n, ratios, compared, rng)
        # The score and the scan are combined by Simes's rule.
        pvalues = expected.pvalue(score), scan.pvalue if scan else 1.0
        pvalue = min(2 * min(pvalues), max(pvalues))
        worse = scan.worse(alpha) if scan and pvalue <= alpha else []
        errors = as_findings(worse, table, rows.is_new, samples.source.single, is_rate)
        is_hurt, unfamiliar_losses = False, None
        if not is_familiar.all():
            strange, usual = losses[n:][~is_familiar].mean(), losses[:n].mean()
            unfamiliar_losses = float(strange), float(usual)
            is_hurt = strange > usual and expected.is_below(
                score, scorer.reference, alpha
            )
        return replace(
            result,
            findings=(*errors, *findings),
            score=score,
            mix_effect=expected.score - scorer.reference,
            relation_effect=score - expected.score,
            pvalue=pvalue,
            reject=pvalue <= alpha,
            notes=tuple(notes),
            _losses=tuple(
                (w.rule.name(table.schema), w.loss, w.expected) for w in worse
            ),
            _is_hurt=bool(is_hurt),
            _unfamiliar_losses=unfamiliar_losses,
        )
