"""Check parameters, seed estimators, and make a `fit` all or nothing."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from functools import partial, wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import get_routing_for_object

from ..._typing import Floats, Seed
from ..reading.cells import is_missing, seconds
from ..reading.columns import column_as_array

# Weights beyond this size are no counts, and are scaled to keep their products finite.
_HEAVIEST = 1e50
F = TypeVar("F", bound=Callable[..., Any])


def _require(is_met: bool, name: str, rule: str, value: object, also: str = "") -> None:
    """Raise unless a rule is met. `also` names other values that the caller accepts."""
    if not is_met:
        rule = f"{also} or {rule}" if also else rule
        raise ValueError(f"{name} must be {rule}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of the strings in `choices`."""
    is_known = isinstance(value, str) and value in choices
    _require(is_known, name, f"one of {', '.join(map(repr, choices))}", value)
    return str(value)


def check_integer(name: str, value: Any, minimum: int, also: str = "") -> int:
    """Return `value` if it is a whole number of at least `minimum`."""
    rule = f"a whole number of at least {minimum}"
    _require(_is_integer(value) and value >= minimum, name, rule, value, also)
    return int(value)


def check_positive(
    name: str, value: object, also: str = "", *, allow_zero: bool = False
) -> float:
    """Return `value` if it is a finite number above 0."""
    number = _as_float(value)
    is_met = 0 < number < math.inf or (allow_zero and number == 0)
    bound = "of at least 0" if allow_zero else "above 0"
    _require(is_met, name, f"a finite number {bound}", value, also)
    return number


def check_fraction(name: str, value: object, also: str = "") -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    number = _as_float(value)
    _require(0 < number < 1, name, "a number strictly between 0 and 1", value, also)
    return number


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _as_float(value: object) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return float(value) if is_number else math.nan  # type: ignore[arg-type]


def check_names(names: Any) -> tuple[str, str]:
    """Return what two samples are called. A year or a date is taken as its text."""
    is_ordered = not isinstance(names, str | bytes | Set | Mapping)
    pair = list(names) if is_ordered and np.iterable(names) else []
    texts = [
        " ".join(str(name).split())
        for name in pair
        if isinstance(name, str) or not (name is None or np.iterable(name))
    ]
    if not (len(pair) == len(set(texts)) == 2 and all(texts)):
        raise ValueError(
            "names must be two different names that are not blank, one for each "
            f"sample, such as ('last week', 'today'); got {names!r:.200}."
        )
    return texts[0], texts[1]


def check_n_jobs(n_jobs: object) -> None:
    """Raise unless joblib can take `n_jobs`."""
    is_met = n_jobs is None or (_is_integer(n_jobs) and n_jobs != 0)
    _require(is_met, "n_jobs", "a whole number other than 0", n_jobs, "None")


def as_numbers(cells: NDArray[Any], name: str) -> Floats:
    """Return an argument as a new array of floats, with NaN for an empty cell."""
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    if cells.dtype.kind in "Mc":
        raise ValueError(f"{name} must hold real numbers; got the type {cells.dtype}.")
    if cells.dtype.kind == "m":
        return np.asarray(seconds(cells))
    numbers = np.full(cells.shape, np.nan)
    for at, cell in np.ndenumerate(cells):
        try:
            numbers[at] = np.nan if is_missing(cell) else float(cell)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{name} must hold numbers; got {cell!r:.60}.") from None
    return numbers


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    """Return one finite, non-negative weight per row. The result is never a view."""
    if sample_weight is None:
        return np.ones(n_rows)
    given = column_as_array(sample_weight)
    if given.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have shape ({n_rows},), one weight per row; "
            f"got {f'shape {given.shape}' if given.ndim else repr(sample_weight)}."
        )
    weights = as_numbers(given, "sample_weight")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(
            f"sample_weight must be finite and not negative; got {weights[bad][0]}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; some weight is needed.")
    if not 1 / _HEAVIEST < weights.max() < _HEAVIEST:
        return np.asarray(weights / weights.max())
    return weights


def make_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator that never touches NumPy's global random state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    if random_state is not None:
        check_integer("random_state", random_state, 0, "None, a NumPy generator")
    return np.random.default_rng(random_state)


def steady_generator(random_state: Seed) -> np.random.Generator:
    """Do as `make_generator`, but make the same draws in every fit without a seed."""
    return make_generator(0 if random_state is None else random_state)


def is_auto(value: object) -> bool:
    """Tell whether a parameter is the string "auto"."""
    return isinstance(value, str) and value == "auto"


def check_row_limit(
    estimator: object, n_rows: int, limit: int, alternative: str
) -> None:
    """Refuse more rows than a solver that is quadratic in them can take."""
    if n_rows > limit:
        raise ValueError(
            f"{type(estimator).__name__} fits at most {limit:,} rows; got {n_rows:,}. "
            f"Fit it on a random subsample and predict the rest, or use {alternative}."
        )


def splits_by_groups(cv: object) -> bool:
    """Tell whether `cv` is a splitter that needs groups."""
    return hasattr(cv, "get_n_splits") and bool(
        get_routing_for_object(cv).consumes("split", ["groups"])
    )


def parts_of(thing: Any) -> Iterator[Any]:
    """Yield all that an estimator is made of: steps, splitters and grids' values."""
    if isinstance(thing, FrozenEstimator | type):
        return
    yield thing
    if hasattr(thing, "get_params"):
        thing = thing.get_params(deep=False)
    if isinstance(thing, np.ndarray) and thing.dtype == object:
        thing = thing.tolist()
    if isinstance(thing, dict | list | tuple):
        for part in thing.values() if isinstance(thing, dict) else thing:
            yield from parts_of(part)


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """Clone an estimator, and seed whatever in it has no seed."""
    copy = clone(estimator, safe=False)  # a pipeline's step need not have `get_params`
    if copy is estimator:  # it is frozen
        return copy
    seed = int(rng.integers(2**31))
    for part in parts_of(copy):
        # Splitters have no `get_params`, and OneClassSVM's seed is no parameter.
        if getattr(part, "__dict__", {}).get("random_state", seed) is None:
            part.random_state = seed
        if hasattr(part, "get_params"):
            params = part.get_params(deep=False)
            if params.get("random_state", seed) is None:
                part.set_params(random_state=seed)
            if _is_unseeded(function := params.get("score_func")):
                part.set_params(score_func=partial(function, random_state=seed))
    return copy


def _is_unseeded(function: Any) -> bool:
    seed = signature(function).parameters.get("random_state") if function else None
    return seed is not None and seed.default is None


def all_or_nothing(fit: F) -> F:
    """Put the estimator back as it was if `fit` does not finish."""

    @wraps(fit)
    def guarded(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(estimator))
        try:
            return fit(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(F, guarded)
