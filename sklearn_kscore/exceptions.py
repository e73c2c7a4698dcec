"""The warnings that can be filtered by class."""

__all__ = ["DataWarning"]


class DataWarning(UserWarning):
    """Something in the data may make the answer mislead.

    The message names the cause and the cure. A test also keeps it in its ``notes``.

    Examples
    --------
    >>> import warnings
    >>> from sklearn_kscore.exceptions import DataWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", DataWarning)  # stop a job on doubtful data
    """
