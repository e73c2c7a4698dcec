"""Keep work within the memory: cut it into slices, or refuse it before it starts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP_LIMITS = (
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
)
_ASSUMED_BYTES = 16 * 2**30
# Temporaries of this many cells stay in the processor's cache.
CACHE_CELLS = 2**17


# An array with more cells than this is kept in single precision, and built in parts.
LARGE_CELLS = 2**23


def slices(n_items: int, cells_each: int, budget: int = CACHE_CELLS) -> Iterator[slice]:
    """Cover ``range(n_items)`` with slices that hold about `budget` cells each."""
    step = max(1, budget // max(1, cells_each))
    for start in range(0, n_items, step):
        yield slice(start, min(start + step, n_items))


@cache
def machine_bytes() -> int:
    """Return the memory of this machine or container; 16 GB where it is unknown."""
    total = _ASSUMED_BYTES
    with suppress(AttributeError, ValueError, OSError):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total


def require_memory(n_bytes: float, request: str, way_out: str) -> None:
    """Raise, before anything is allocated, if `request` cannot fit."""
    available = machine_bytes()
    if n_bytes > available:
        raise ValueError(
            f"{request} needs about {n_bytes / 1e9:,.1f} GB of memory, and this "
            f"machine has {available / 1e9:,.1f} GB. {way_out}"
        )
