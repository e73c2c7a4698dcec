"""Find the pipeline and the search that are fitting a test.

scikit-learn tells a step nothing about them, so they are read from the call stack. This
is the only module that knows the local variables of their `fit` methods.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from .._typing import TableLike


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
        if "routed_params" not in local:
            continue
        outer = local.get("self")
        if isinstance(outer, Pipeline) and outer.steps[-1][1] is inner:
            steps = tuple(
                FittedStep(estimator, local["routed_params"][name])
                for name, estimator in outer.steps[:-1]
                if hasattr(estimator, "fit")
            )
            found = replace(
                found, X=local["X"], y=local["y"], steps=steps + found.steps
            )
            inner = outer
        elif getattr(outer, "best_estimator_", None) is inner:
            count = found.n_candidates * len(local["results"]["params"])
            found, inner = replace(found, n_candidates=count), outer
    return found
