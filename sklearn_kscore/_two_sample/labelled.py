"""Test one table whose rows have labels, allowing for what came before the test.

Steps that saw the labels are fitted again on each half of the rows, and the other half
is tested. Bonferroni's correction covers the two halves, and a search's candidates.
"""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._input.arguments.design import read_design
from .._input.arguments.ids import ids_of_fit, split_off
from .._input.arguments.labels import read_classes
from .._input.notes import add_note
from .._input.reading.alignment import read_pooled
from .._input.reading.frames import as_narwhals, column_as_array
from .._input.reading.headers import find_column, read_columns
from .._input.reading.tables import Table
from .._resampling.splitting import split_units
from .._sources.samples import Samples
from .._typing import Bools, Ints, TableLike
from .answers import two_sample_result
from .enclosing import Enclosure
from .engine import Outcome, run
from .merging import TestedRows, merge
from .options import Options
from .plan import Plan, Planner
from .result import TwoSampleResult
from .upstream import output_names, saw_labels, transform_held_out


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
    probing, halving = (np.random.default_rng(s) for s in _seeds(options.rng))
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
    own = options if is_split else strict
    plan = Planner(samples, own, with_columns=not is_split).plan()
    outcome = run(plan, own)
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
        result = two_sample_result(strict, plan, outcome, notes)
        if n_tests == 1 and names and not rows.named:
            return result, plan, outcome
        parts = [TestedRows(result, np.arange(sum(samples.sizes)))]
    return merge(parts, n_tests, options.alpha, names, notes), plan, outcome


def _seeds(rng: np.random.Generator) -> Ints:
    return deepcopy(rng).integers(2**63, size=2)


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
) -> list[TestedRows]:
    y = column_as_array(around.y).ravel()
    first, parts = _halve(rows, y, options), []
    for number, is_tested in enumerate([first, ~first], start=1):
        train, test = np.flatnonzero(~is_tested), np.flatnonzero(is_tested)
        steps, X = transform_held_out(around, train, test, options.rng)
        design = {
            role: None if ids is None else column_as_array(ids)[test]
            for role, ids in rows.design.items()
        }
        half = LabelledRows(X, y[test], design, rows.named)
        names = _column_names(X, steps, f" of half {number}")
        plan = Planner(half.samples(options, names), options, with_columns=True).plan()
        result = two_sample_result(options, plan, run(plan, options), notes)
        parts.append(TestedRows(result, test))
    return parts


def _halve(rows: LabelledRows, y: Any, options: Options) -> Bools:
    """Mark half of each sample: its earlier rows if it is ordered, else at random."""
    labels = read_classes(y, len(y), "TwoSampleTest")[1]
    if options.ordered:
        places = np.where(labels, np.cumsum(labels), np.cumsum(1 - labels))
        return np.asarray(2 * places <= np.bincount(labels)[labels])
    groups, strata = rows.design["groups"], rows.design["strata"]
    design = read_design(labels, groups, strata, options.rng, thin=False)
    return split_units(design.design, 0.5, options.rng)[design.units]
