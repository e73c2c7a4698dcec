"""Clone a user's estimator with seeds, so that the global random state is not used."""

from collections.abc import Iterator
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator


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
