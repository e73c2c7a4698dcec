"""Pickle objects as a name, a format number and their attributes.

A new pickle refers to one function, `restore`, and to the path of no class. Classes may
therefore move freely. Neither that function nor a stored name may ever change.
"""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

# Raise this when a stored class's attributes change, and migrate the older states in
# that class's `__setstate__`. Releases 0.1.0 and 0.2.0 wrote no number.
FORMAT = 4
CLASSES: dict[str, type] = {}


def stored(name: str) -> Callable[[T], T]:
    """Make a class pickle under `name`. Its subclasses pickle in the usual way."""

    def register(cls: T) -> T:
        CLASSES[name] = cls

        def reduce(self: object, protocol: int) -> Any:
            if type(self) is not cls:
                return object.__reduce_ex__(self, protocol)
            return restore, (name, FORMAT), self.__getstate__()

        cls.__reduce_ex__ = reduce  # type: ignore[method-assign, assignment]
        return cls

    return register


def restore(name: str, format_number: int) -> object:
    """Return an empty object, which `pickle` then fills with its attributes."""
    if format_number > FORMAT or name not in CLASSES:
        raise ValueError(
            f"This {name} was pickled by a later release of sklearn-kscore, in format "
            f"{format_number}. This release reads formats up to {FORMAT}. Upgrade it."
        )
    return object.__new__(CLASSES[name])
