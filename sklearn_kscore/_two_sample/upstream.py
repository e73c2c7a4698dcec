"""Fit the steps before a test again: to see whether they use labels, and on a half."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.matrices import dense, is_sparse
from .._input.arguments.seeding import seeded_clone
from .._input.notes import collect_notes
from .._input.reading.frames import column_as_array, take_rows
from .._input.reading.tables import read_table
from .._typing import Ints, TableLike
from .enclosing import Enclosure, FittedStep
from .fitting import is_pairwise

# Steps that need labels have ignored them if so many shuffles change nothing. A choice
# between two columns of noise would survive them once in a million times.
_SHUFFLES = 20


def saw_labels(around: Enclosure, output: TableLike, rng: np.random.Generator) -> bool:
    """Tell whether the steps' `output` depends on the labels."""
    if not (around.steps and np.shape(output)[1]):  # an empty output shows nothing
        return False
    y, seed = column_as_array(around.y), int(rng.integers(2**31))

    def refit(labels: Any) -> TableLike:
        try:
            return _fit(around.steps, around.X, labels, None, seed)[1]
        except Exception:  # whatever a step raises for labels that it cannot use
            return None

    blind = refit(None)
    if _are_equal(blind, output):
        return False
    # A step without a seed gives another output in every fit, so compare seeded ones.
    seeded = None
    for _ in range(_SHUFFLES):
        shuffled = refit(rng.permutation(y))
        if not _are_equal(shuffled, output):
            seeded = refit(around.y) if seeded is None else seeded
            if not _are_equal(shuffled, seeded):
                return True
            if _are_equal(blind, seeded):
                break
    return False


def transform_held_out(
    around: Enclosure, train: Ints, test: Ints, rng: np.random.Generator
) -> tuple[list[Any], TableLike]:
    """Return clones of the steps that are fitted on some rows, and their other rows."""
    n_rows = len(train) + len(test)
    X, held_out = take_rows(around.X, train), take_rows(around.X, test)
    if is_pairwise(around.steps[0].estimator):
        X, held_out = (take_rows(part.T, train).T for part in (X, held_out))
    y = take_rows(around.y, train)
    fitted = _fit(around.steps, X, y, (train, n_rows), int(rng.integers(2**31)))[0]
    with _quietly():
        for clone, step in zip(fitted, around.steps, strict=True):
            if hasattr(clone, "transform"):
                own = _of_rows(step.arguments.get("transform", {}), (test, n_rows))
                held_out = clone.transform(held_out, **own)
    return fitted, held_out


def output_names(steps: Sequence[Any], suffix: str = "") -> tuple[str, ...] | None:
    """Return the names of the columns that fitted steps give, if any step tells.

    The outputs of a step that has no names get some that end in `suffix`.
    """
    names = None
    for step, before in zip(steps, [None, *steps], strict=False):
        width = getattr(step, "n_features_in_", None)
        if width and before is not None and (names is None or len(names) != width):
            is_same = getattr(before, "n_features_in_", None) == width
            names = None if is_same else [f"x{j}{suffix}" for j in range(width)]
        if hasattr(step, "get_feature_names_out"):
            has_own = hasattr(step, "feature_names_in_")
            try:
                names = step.get_feature_names_out(None if has_own else names)
            except AttributeError:  # some part of the step has no names
                names = None
    return None if names is None else tuple(map(str, names))


def _fit(
    steps: Sequence[FittedStep],
    X: TableLike,
    y: Any,
    rows: tuple[Ints, int] | None,
    seed: int,
) -> tuple[list[Any], TableLike]:
    rng = np.random.default_rng(seed)
    clones = [seeded_clone(step.estimator, rng) for step in steps]
    with _quietly():
        for clone, step in zip(clones, steps, strict=True):
            given = {name: _of_rows(own, rows) for name, own in step.arguments.items()}
            if hasattr(clone, "fit_resample"):  # the samplers of imbalanced-learn
                X, y = clone.fit_resample(X, y, **given.get("fit_resample", {}))
            elif hasattr(clone, "fit_transform"):
                X = clone.fit_transform(X, y, **given.get("fit_transform", {}))
            else:
                clone.fit(X, y, **given.get("fit", {}))
                X = clone.transform(X, **given.get("transform", {}))
    return clones, X


def _of_rows(given: Mapping[str, Any], rows: tuple[Ints, int] | None) -> dict[str, Any]:
    """Cut the arguments that have an entry for each of ``rows[1]`` to ``rows[0]``."""
    return {
        name: take_rows(value, rows[0])
        if rows and not isinstance(value, str) and np.shape(value)[:1] == (rows[1],)
        else value
        for name, value in given.items()
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep clones from repeating what the steps themselves have warned of."""
    with warnings.catch_warnings(action="ignore"), collect_notes():
        yield


def _are_equal(first: TableLike, second: TableLike) -> bool:
    if first is None or second is None or np.shape(first) != np.shape(second):
        return False
    if not np.shape(first)[1]:
        return False  # the real output has columns
    one, other = read_table(first), read_table(second)
    if one.schema != other.schema:
        return False
    if is_sparse(one.values) and is_sparse(other.values):
        cells = one.values.data, other.values.data
        return np.array_equal(one.values.indices, other.values.indices) and np.allclose(
            *cells, 1e-9, 0, equal_nan=True
        )
    return np.allclose(dense(one.values), dense(other.values), 1e-9, 0, equal_nan=True)
