"""Pickle objects as a name, a format number and their attributes.

A new pickle refers to one function, `restore`, and to the path of no class. Classes may
therefore move freely. Neither that function nor a stored name may ever change.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T", bound=type)

State: TypeAlias = dict[str, Any]
Migration: TypeAlias = Callable[[State], State]

# Raise this when a stored class's attributes change, and add a migration to `_compat`.
FORMAT = 4
CLASSES: dict[str, type] = {}
_MIGRATIONS: dict[str, list[Migration]] = {}


def migrates(*names: str) -> Callable[[Migration], Migration]:
    """Pass every loaded state of some classes through a function, after earlier ones.

    It must leave a state alone that is recent enough.
    """

    def register(migration: Migration) -> Migration:
        for name in names:
            _MIGRATIONS.setdefault(name, []).append(migration)
        return migration

    return register


def stored(name: str) -> Callable[[T], T]:
    """Make a class pickle under `name`. Its subclasses pickle in the usual way."""

    def register(cls: T) -> T:
        CLASSES[name] = cls

        def set_state(self: object, state: State) -> None:
            for migration in _MIGRATIONS.get(name, ()):
                state = migration(state)
            vars(self).update(state)

        def reduce(self: object, protocol: int) -> Any:
            if type(self) is not cls:
                return object.__reduce_ex__(self, protocol)
            return restore, (name, FORMAT), self.__getstate__()

        cls.__reduce_ex__ = reduce  # type: ignore[method-assign, assignment]
        cls.__setstate__ = set_state  # type: ignore[attr-defined]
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
