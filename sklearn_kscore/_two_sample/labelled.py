"""Test one table whose rows have labels, allowing for what came before the test.

Steps that saw the labels are fitted again on each half of the rows, and the other half
is tested. Bonferroni's correction covers the two halves, and a search's candidates.
"""

import math
import warnings
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._design.design import design_of
from .._design.folds import split_rows
from .._design.subjects import say_subjects
from .._input.arguments.ids import ids_of_fit, read_ids, split_off
from .._input.arguments.labels import read_classes
from .._input.notes import add_note, collect_notes
from .._input.reading.alignment import read_pooled
from .._input.reading.columns import as_narwhals, column_as_array
from .._input.reading.headers import find_column, read_columns
from .._input.reading.tables import Table
from .._serial.views import rows_in_order
from .._sources.samples import Samples
from .._typing import Bools, Ints, TableLike
from .answers import answer_for_two, two_sample_result
from .detection import detect
from .engine import Outcome, run
from .merging import merge
from .options import Options
from .plan import Plan, Planner
from .result import TwoSampleResult
from .second_look import looked_at_again
from .upstream import Enclosure, output_names, saw_labels, transform_held_out


@dataclass(frozen=True)
class LabelledRows:
    """The rows to test, their `design` by row, and the columns that it was named by."""

    X: TableLike
    y: Any
    design: dict[str, Any]
    named: list[Any]

    @classmethod
    def of(
        cls, X: TableLike, y: Any, around: Enclosure, **given: Any
    ) -> "LabelledRows":
        """Read the design. A column that earlier steps dropped is taken from theirs."""
        passed_on = getattr(as_narwhals(X), "columns", None) or output_names(
            [step.estimator for step in around.steps]
        )
        design, named = {}, []
        for role, ids in given.items():
            is_dropped = (
                isinstance(ids, str)
                and passed_on is not None
                and find_column(ids, passed_on) is None
            )
            design[role], names = ids_of_fit(around.X if is_dropped else X, ids, role)
            named += names
        return cls(X, y, design, named)

    def compared(self) -> TableLike:
        """Return `X` without the named columns, or a constant if it has no others."""
        known = getattr(as_narwhals(self.X), "columns", ())
        named = [name for name in self.named if find_column(name, known) is not None]
        return or_constant(split_off(self.X, named)[0])

    def samples(
        self, options: Options, names: tuple[str, ...] | None = None
    ) -> Samples:
        """Read the rows, whose columns get the `names` if they have none."""
        table = read_pooled(X := self.compared())
        if names and not table.schema.names:
            table = Table(table.values, replace(table.schema, names=names))
        classes, labels = read_classes(self.y, len(table), "TwoSampleTest", binary=True)
        groups, strata, weights = self.design.values()
        return Samples.from_labels(
            X, table, classes, labels, groups, strata, weights, options.verbose
        )


def or_constant(X: TableLike) -> TableLike:
    """Return `X`, or one constant column if a selector has kept none."""
    shape = np.shape(X)
    return np.zeros((shape[0], 1)) if shape[1:] == (0,) else X


def run_labelled(
    rows: LabelledRows, around: Enclosure, options: Options, notes: list[str]
) -> tuple[TwoSampleResult, Plan, Outcome]:
    """Return the result, and the plan and outcome of the test on all rows."""
    # Both generators are apart from the test's own, whose draws stay as they are.
    seeds = deepcopy(options.rng).integers(2**63, size=2)
    probing, halving = map(np.random.default_rng, seeds)
    is_split = saw_labels(around, rows.X, probing)
    n_tests = around.n_candidates * (2 if is_split else 1)
    names = _column_names(rows.X, [step.estimator for step in around.steps] * is_split)
    options = _with_named_covariates(options, rows, names, is_split)
    strict = replace(options, alpha=options.alpha / n_tests)
    if n_tests > 1:
        needed = math.ceil(2 / strict.alpha)
        strict = replace(strict, n_resamples=max(options.n_resamples, needed))
    if around.n_candidates > 1:
        add_note(
            f"A search chose these settings among {around.n_candidates:,} candidates "
            "on the same rows, so the p-values were multiplied by that number."
        )

    samples = rows.samples(options, names if is_split else None)
    if is_split and options.ignore is not None:
        raise ValueError(
            "Earlier steps of the pipeline choose the columns, so ignore cannot give "
            "their positions. Leave those columns out before the pipeline."
        )
    samples, whole = (samples, options) if is_split else detect(samples, strict)
    plan = Planner(samples, whole, with_columns=not is_split).plan()
    outcome = run(plan, whole)
    if is_split:
        add_note(
            "Earlier steps of the pipeline saw the labels. So they were fitted again "
            "on each half of the rows, the other half was tested, and the smaller "
            "p-value was doubled. The effect size and the findings come from those "
            "halves."
        )
        try:
            parts = _test_halves(rows, around, replace(strict, rng=halving), notes)
        except ValueError as error:
            raise ValueError(
                "Earlier steps of the pipeline saw the labels, so the test must fit "
                f"them again on half of the rows. That failed: {error}"
            ) from error
    else:
        result = two_sample_result(whole, plan, outcome, notes)
        result = looked_at_again(result, samples, whole, answer_for_two)
        if n_tests == 1 and names and not rows.named:
            return result, plan, outcome
        parts = [(result, np.arange(sum(samples.sizes)))]
    return merge(parts, n_tests, options.alpha, names, notes), plan, outcome


def _column_names(X: TableLike, steps: list[Any], suffix: str = "") -> tuple[str, ...]:
    """Return the names of a table's columns, or those that its `steps` give them."""
    width = np.shape(X)[1]
    names = getattr(as_narwhals(X), "columns", None) or output_names(steps, suffix)
    if names is None or len(names) != width:
        return tuple(f"x{j}{suffix}" for j in range(width))
    return tuple(map(str, names))


def _with_named_covariates(
    options: Options, rows: LabelledRows, names: tuple[str, ...], is_split: bool
) -> Options:
    """Replace positions by names where the tested columns are not those of `X`."""
    if options.adjust_for is None or not (is_split or rows.named):
        return options
    positions = read_columns("adjust_for", options.adjust_for, names, len(names))
    return replace(options, adjust_for=[names[j] for j in positions])


def _test_halves(
    rows: LabelledRows, around: Enclosure, options: Options, notes: list[str]
) -> list[tuple[TwoSampleResult, Ints]]:
    y = column_as_array(around.y).ravel()
    labels, parts = read_classes(y, len(y), "TwoSampleTest")[1], []
    rows, in_order = _with_found_design(rows, around, labels, options)
    first = _halve(rows, labels, in_order, options.rng)
    order = np.concatenate(in_order) if in_order else np.arange(len(y))
    for number, is_tested in enumerate([first, ~first], start=1):
        train, test = np.flatnonzero(~is_tested), order[is_tested[order]]
        steps, X = transform_held_out(around, train, test, options.rng)
        design = {
            role: None if ids is None else column_as_array(ids)[test]
            for role, ids in rows.design.items()
        }
        half = LabelledRows(X, y[test], design, rows.named)
        names = _column_names(X, steps, f" of half {number}")
        samples, of_half = detect(half.samples(options, names), options)
        result = answer_for_two(samples, of_half, notes)
        result = looked_at_again(result, samples, of_half, answer_for_two)
        parts.append((result, test))
    return parts


def _with_found_design(
    rows: LabelledRows, around: Enclosure, labels: Ints, options: Options
) -> tuple[LabelledRows, list[Ints] | None]:
    """Add the subjects that the steps' input shows, and return its order if it has one.

    The steps may drop the column that tells either, but the halves must respect it.
    """
    if options.ordered:
        if rows.design["groups"] is not None:
            raise ValueError("no half keeps both groups and stretches of time whole.")
        return rows, rows_in_order(labels, None)
    plain = replace(options, estimators=[], adjust_for=None)
    try:
        with warnings.catch_warnings(action="ignore"), collect_notes():
            raw = replace(rows, X=around.X, y=around.y).samples(plain)
            raw, plain = detect(raw, plain)
    except (TypeError, ValueError):  # the steps take more than tables, such as images
        return rows, None
    if (j := plain.found.groups) is not None:
        name = raw.tables[0].schema.name(j)
        add_note(say_subjects(name))
        rows = replace(rows, design=rows.design | {"groups": raw.groups})
    is_series = plain.ordered and raw.groups is None
    return rows, rows_in_order(labels, plain.found.times) if is_series else None


def _halve(
    rows: LabelledRows,
    labels: Ints,
    in_order: list[Ints] | None,
    rng: np.random.Generator,
) -> Bools:
    """Mark half of each sample: its earlier rows if it is in order, else at random."""
    if in_order:
        earlier = np.concatenate([at[: len(at) // 2] for at in in_order])
        return np.isin(np.arange(len(labels)), earlier)
    groups, strata = (
        ids if ids is None else read_ids(ids, len(labels), "groups")[0]
        for ids in (rows.design["groups"], rows.design["strata"])
    )
    return split_rows(design_of(labels, groups, strata, rng, thin=False), 0.5, rng)
