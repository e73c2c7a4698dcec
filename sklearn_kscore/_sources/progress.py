"""Progress bars, through tqdm."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(steps: Iterable[T], total: int, what: str, verbose: int) -> Iterable[T]:
    """Return the `total` steps, with a bar on standard error if `verbose`."""
    if not verbose:
        return steps
    from tqdm.auto import tqdm

    return tqdm(steps, what, total)
