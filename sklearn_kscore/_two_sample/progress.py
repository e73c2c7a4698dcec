"""A one-line progress display on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def track(steps: Iterable[T], total: int, what: str, verbose: int) -> Iterator[T]:
    """Yield the `total` steps and, if `verbose`, show how many have been made."""
    if not verbose:
        yield from steps
        return
    start, shown = time.monotonic(), -1.0
    for done, step in enumerate(steps, 1):
        yield step
        elapsed = time.monotonic() - start
        if done == total or elapsed - shown >= 0.5:
            left, shown = elapsed * (total - done) / done, elapsed
            line = (
                f"\r{what}: {done / total:4.0%}, {elapsed:.0f} s, {left:.0f} s left  "
            )
            print(line, end="\n" * (done == total), file=sys.stderr, flush=True)
