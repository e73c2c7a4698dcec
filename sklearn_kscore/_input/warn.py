"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn_user(message: str) -> None:
    """Issue a UserWarning from the first caller outside this package."""
    package = __name__.partition(".")[0]
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
