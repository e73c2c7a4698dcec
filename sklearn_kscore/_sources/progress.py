"""Progress bars, through tqdm."""

from collections.abc import Iterable
from typing import TypeVar

from .._input.notes import warn_user

T = TypeVar("T")


def track(steps: Iterable[T], total: int, what: str, verbose: int) -> Iterable[T]:
    """Return the `total` steps, with a bar on standard error if `verbose`."""
    if not verbose:
        return steps
    try:
        from tqdm.auto import tqdm
    except ImportError:
        # Programs that passed verbose to release 0.1.0 must still run.
        warn_user(
            "verbose needs tqdm to show progress: run `pip install tqdm`.", UserWarning
        )
        return steps
    return tqdm(steps, what, total)
