"""Find the steps and the search around a test, and fit those steps again.

scikit-learn tells a step nothing about them, so they are read from the call stack. This
is the only module that knows the local variables of their `fit` methods.
"""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from .._core.matrices import dense, is_sparse
from .._input.arguments.parameters import seeded_clone
from .._input.notes import collect_notes
from .._input.reading.columns import column_as_array, take_rows
from .._input.reading.tables import read_table
from .._typing import Ints, TableLike
from .fitting import is_pairwise

# Steps that need labels have ignored them if so many shuffles change nothing. A choice
# between two columns of noise would survive them once in a million times.
_SHUFFLES = 20


class FittedStep(NamedTuple):
    """A fitted step, and the arguments that the pipeline routed to each method."""

    estimator: Any
    arguments: Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Enclosure:
    """The `steps` before a test, their input, and how many candidates were searched."""

    X: TableLike
    y: Any
    steps: tuple[FittedStep, ...] = ()
    n_candidates: int = 1


def look_around(test: Any, X: TableLike, y: Any) -> Enclosure:
    """Follow the calls outwards, through pipelines that end in `test` and refits."""
    found, inner, frame = Enclosure(X, y), test, inspect.currentframe()
    while frame := frame and frame.f_back:
        local = frame.f_locals if frame.f_code.co_name == "fit" else {}
        outer: Any = local.get("self")
        is_pipeline = isinstance(outer, Pipeline) and "routed_params" in local
        if is_pipeline and outer.steps[-1][1] is inner:
            steps = tuple(
                FittedStep(estimator, local["routed_params"][name])
                for name, estimator in outer.steps[:-1]
                if hasattr(estimator, "fit")
            )
            found = replace(
                found, X=local["X"], y=local["y"], steps=steps + found.steps
            )
            inner = outer
        elif getattr(outer, "__dict__", {}).get("best_estimator_") is inner:
            # scikit-learn's candidates are still local, and Optuna's are in its study.
            tried = getattr(getattr(outer, "study_", None), "trials", [inner])
            tried = local["results"]["params"] if "routed_params" in local else tried
            count = found.n_candidates * len(tried)
            found, inner = replace(found, n_candidates=count), outer
    return found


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
                routed = _of_rows(step.arguments.get("transform", {}), (test, n_rows))
                held_out = clone.transform(held_out, **routed)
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
            given = {
                name: _of_rows(routed, rows) for name, routed in step.arguments.items()
            }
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
        stored = [table.values for table in (one, other)]
        return (
            np.array_equal(*(values.indptr for values in stored))
            and np.array_equal(*(values.indices for values in stored))
            and np.allclose(stored[0].data, stored[1].data, 1e-9, 0, equal_nan=True)
        )
    return np.allclose(dense(one.values), dense(other.values), 1e-9, 0, equal_nan=True)
