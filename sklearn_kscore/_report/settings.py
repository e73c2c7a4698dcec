"""The settings that reproduce a result, as plain data that quotes no row."""

import sys
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

# These may be given with one entry for each row.
BY_ROW = ("groups", "strata", "sample_weight")


class Settings(TypedDict):
    """A `call` with ``{}`` where its `arguments` go, and the libraries' `versions`."""

    call: str
    arguments: dict[str, str]
    versions: dict[str, str]


def settings_of(call: str, arguments: Mapping[str, Any], n_rows: int = 0) -> Settings:
    """Write down a call on `n_rows` rows. What cannot be typed is put in ``<>``."""
    packages = {"sklearn-kscore": "sklearn_kscore", "scikit-learn": "sklearn"}
    packages |= {"NumPy": "numpy", "SciPy": "scipy"}
    return {
        "call": call,
        "arguments": {
            name: _as_code(name, value, n_rows)
            for name, value in arguments.items()
            if name not in ("verbose", "n_jobs")  # no result depends on them
        },
        "versions": {name: sys.modules[p].__version__ for name, p in packages.items()},
    }


def _as_code(name: str, value: Any, n_rows: int) -> str:
    is_names = isinstance(value, list | tuple) and len(value) != n_rows
    if name in BY_ROW and not (value is None or np.isscalar(value) or is_names):
        return "<one entry per row>"
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return f"<a {type(value).__name__}>"
    return repr(value.tolist() if hasattr(value, "tolist") else value)


def as_call(settings: Settings) -> str:
    """Return the call as Python code."""
    lines = (f"    {name}={code},\n" for name, code in settings["arguments"].items())
    return settings["call"].format("\n" + "".join(lines))


def about_seed(settings: Settings) -> str:
    """Say whether the call gives this result again."""
    seed = settings["arguments"]["random_state"]
    versions = ", ".join(map(" ".join, settings["versions"].items()))
    if seed == "None":
        text = "The run was not seeded, so another run may give slightly other figures."
    elif seed.startswith("<"):
        text = (
            "The run drew from a generator. Only the same state of it repeats the run."
        )
    else:
        text = "On the same rows, this call repeats the result."
    return f"{text} It ran with {versions}."
