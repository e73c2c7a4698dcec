"""The checked parameters of a test, and what it found of the design by itself."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._design.subjects import say_subjects
from .._divergence import KernelDivergence
from .._format import format_some
from .._input.arguments.parameters import (
    check_fraction,
    check_integer,
    check_n_jobs,
    is_auto,
    make_generator,
    parts_of,
)
from .._input.arguments.settings import check_n_landmarks, read_direction, read_measure
from .._input.reading.tables import Schema
from .._projection import KernelProjection
from .._typing import Floats, Seed
from .combiners import COMBINERS
from .fitting import is_pairwise, last_step

IGNORED = "ignored"


@dataclass(frozen=True)
class Found:
    """The columns that were `set_aside` with their reasons, the subjects and the order.

    Columns are given by position. `times` are the `clock`'s values by row, and the
    `unmeasured` columns do not count for the length of the blocks. The `separating`
    ones are compared, and tell the samples apart by themselves. In the `slow` ones,
    the rows are too few to tell a trend from a change. `groups_name` names subjects
    whose column was taken out of the table, as on Dask.
    """

    set_aside: dict[int, str] = field(default_factory=dict)
    groups: int | None = None
    ordered: bool = False
    clock: int | None = None
    times: Floats | None = None
    unmeasured: tuple[int, ...] = ()
    separating: tuple[int, ...] = ()
    slow: tuple[int, ...] = ()
    groups_name: str | None = None

    @property
    def replaced(self) -> list[int]:
        """The columns whose values were not compared."""
        return [*self.set_aside, *([] if self.groups is None else [self.groups])]

    def _subjects(self, schema: Schema) -> str | None:
        return self.groups_name if self.groups is None else schema.name(self.groups)

    def as_plain(self, schema: Schema) -> dict[str, Any]:
        """Return a result's ``design``."""
        return {
            "set_aside": {schema.name(j): why for j, why in self.set_aside.items()},
            "groups": self._subjects(schema),
            "ordered": self.ordered,
        }

    def sentence(self, schema: Schema, *, can_overrule: bool = True) -> str:
        """Say what was found and how to overrule it; nothing if nothing was."""
        parts = []
        for reason in dict.fromkeys(r for r in self.set_aside.values() if r != IGNORED):
            columns = [j for j, why in self.set_aside.items() if why == reason]
            names = [repr(schema.name(j)) for j in columns]
            verb = "was" if len(names) == 1 else "were"
            parts.append(f"{format_some(names)} {verb} set aside ({reason}).")
        if (name := self._subjects(schema)) is not None:
            parts.append(say_subjects(name))
        if self.ordered:
            by = ""
            if self.clock is not None:
                by = f" in the order of {schema.name(self.clock)!r}"
            parts.append(
                f"Neighbouring rows are alike{by}, so they were taken for a series."
            )
        if parts and can_overrule:
            parts.append("To overrule this, pass design=None.")
        return " ".join(parts)


@dataclass(frozen=True)
class Options:
    """`TwoSampleTest`'s parameters. `estimators` is empty for the default panel."""

    estimators: list[Any]
    combine: Any
    n_resamples: int
    alpha: float
    test_size: float | None
    n_landmarks: int | str | None
    n_jobs: int | None
    rng: np.random.Generator
    verbose: int
    ordered: bool = False
    adjust_for: Any = None
    tolerance: float = 0.0
    finds_design: bool = False
    ignore: Any = None
    found: Found = field(default_factory=Found)

    @property
    def is_pairwise(self) -> bool:
        """Whether the input is a kernel matrix, which has no columns to report on."""
        return any(map(is_pairwise, self.estimators))


def read_options(
    *,
    estimator: Any,
    combine: Any,
    n_resamples: int,
    alpha: float,
    test_size: float | str,
    n_landmarks: int | str | None,
    n_jobs: int | None,
    random_state: Seed,
    verbose: int,
    ordered: bool = False,
    adjust_for: Any = None,
    tolerance: float = 0.0,
    design: str | None = None,
    ignore: Any = None,
) -> Options:
    """Check the parameters that the estimator and the functions share."""
    is_named = isinstance(combine, str) and combine in COMBINERS
    is_detector = hasattr(combine, "score_samples") and not isinstance(combine, type)
    if not (is_named or is_detector):
        raise ValueError(
            "combine must be 'harmonic', 'nearest-neighbor' or an outlier detector "
            f"with score_samples; got {combine!r}."
        )
    check_n_jobs(n_jobs)
    if not (design is None or is_auto(design)):
        raise ValueError(
            f"design must be 'auto' or None; got {design!r}. To describe the rows "
            "yourself, pass groups, strata, ordered, adjust_for or sample_weight."
        )
    if not isinstance(ordered, bool | np.bool_):
        raise ValueError(
            f"ordered must be True or False; got {ordered!r}. Sort the rows by time "
            "first."
        )
    estimators = _read_estimator(estimator)
    if is_auto(test_size) and all(map(is_refitted, estimators)):
        estimators = list(map(_as_in_the_paper, estimators))
    return Options(
        estimators,
        combine,
        check_integer("n_resamples", n_resamples, 1),
        check_fraction("alpha", alpha),
        None
        if is_auto(test_size)
        else check_fraction("test_size", test_size, "'auto'"),
        check_n_landmarks(n_landmarks),
        n_jobs,
        make_generator(random_state),
        int(verbose)
        if isinstance(verbose, bool)
        else check_integer("verbose", verbose, 0),
        bool(ordered),
        adjust_for,
        0.0
        if np.isscalar(tolerance) and tolerance == 0
        else check_fraction("tolerance", tolerance, "0"),
        finds_design=design is not None,
        ignore=ignore,
    )


def is_refitted(estimator: Any) -> bool:
    """Tell whether an estimator can be fitted anew for every labeling."""
    last = last_step(estimator)
    return isinstance(last, KernelDivergence) and str(last.direction) != "learned"


def _as_in_the_paper(estimator: Any) -> Any:
    """Return a clone whose "auto" settings are quick, and hold no rows out."""
    copy = clone(estimator)
    for part in parts_of(copy):
        if isinstance(part, KernelDivergence | KernelProjection):
            part.direction = "means" if is_auto(part.direction) else part.direction
        if isinstance(part, KernelProjection) and is_auto(part.cv):
            part.cv = None
    return copy


def _read_estimator(estimator: Any) -> list[Any]:
    if estimator is None:
        return []
    if isinstance(estimator, KernelDivergence | list | tuple):
        members = [*estimator] if isinstance(estimator, list | tuple) else [estimator]
        if not (members and all(isinstance(m, KernelDivergence) for m in members)):
            raise ValueError(
                "A list as estimator must hold one or more KernelDivergence instances; "
                f"got {estimator!r}."
            )
        for member in members:
            read_direction(member)
            read_measure(member)
        if len(set(map(is_pairwise, members))) > 1:
            raise ValueError("Either every member has kernel='precomputed', or none.")
        return members
    has_tags = hasattr(estimator, "__sklearn_tags__")
    is_instance = has_tags and not isinstance(estimator, type)
    if not (is_instance and is_classifier(estimator)):
        raise ValueError(
            "estimator must be None, a KernelDivergence, a list of them, or another "
            f"classifier, as an instance; got {estimator!r}."
        )
    if isinstance(estimator, FrozenEstimator):
        check_is_fitted(estimator.estimator)
    return [estimator]
