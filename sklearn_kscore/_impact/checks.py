"""Read the tables and the labels, and refuse what would give a wrong score."""

from typing import Any

import numpy as np

from .._format import format_list
from .._input.arguments.labels import places_among, read_target
from .._input.arguments.parameters import as_numbers
from .._input.notes import warn_user
from .._input.reading.frames import as_narwhals, is_dask
from .._sources.samples import Samples
from .._typing import TableLike
from .model import Outputs

# Fewer rows could not be cut into folds that teach anything.
FEWEST_REFERENCE, FEWEST_NEW = 20, 10
# On this many rows, a model without a single error has probably seen them.
_SUSPICIOUS_ROWS = 100


def read_samples(given: dict[str, TableLike], names: tuple[str, str]) -> Samples:
    """Read two tables, which are given by the names of their parameters."""
    for parameter, table in given.items():
        if is_dask(table):
            raise TypeError(
                f"{parameter} must be in memory; got a Dask collection. Compute it, or "
                "a random part of it."
            )
    samples = Samples.from_tables(list(given.values()), None, None, 0, names=names)
    needed = FEWEST_REFERENCE, FEWEST_NEW
    for parameter, size, fewest in zip(given, samples.sizes, needed, strict=True):
        if size < fewest:
            raise ValueError(
                f"{parameter} has too few rows: {size}. It needs at least {fewest}."
            )
    return samples


def check_types(outputs: Outputs, X: TableLike, X_new: TableLike) -> None:
    """Tell where giving both tables the same types changes what the model says."""
    frames = [as_narwhals(table) for table in (X, X_new)]
    if not all(hasattr(frame, "columns") for frame in frames):
        return
    old, new = (frame.schema for frame in frames)
    differing = [
        repr(name)
        for name in old
        if name in new
        and old[name] != new[name]
        and not (old[name].is_numeric() and new[name].is_numeric())
    ]
    if not differing:
        return
    cause = f"X and X_new hold {format_list(differing[:5])} in different types"
    said = [outputs["predict"][rows] for rows in outputs.parts]
    if not _agree(outputs.ask("predict", X, "X"), said[0]):
        raise ValueError(
            f"{cause}, and the model tells them apart. Use one type in both."
        )
    try:
        is_same = _agree(outputs.ask("predict", X_new[list(old)], "X_new"), said[1])
    except (ValueError, KeyError, TypeError):
        is_same = False
    if not is_same:
        warn_user(
            f"{cause}. The result is for X_new after conversion. As it stands, the "
            "model refuses it or predicts otherwise, so convert it before you predict."
        )


def _agree(one: Any, other: Any) -> bool:
    return bool(
        np.allclose(one, other) if one.dtype.kind == "f" else (one == other).all()
    )


def read_outcomes(y: Any, name: str, part: int, outputs: Outputs) -> Any:
    """Return one table's labels as numbers, or as positions among the classes."""
    if y is None:
        raise ValueError(f"shift_impact needs the labels of X, but {name} is None.")
    target = read_target(y, len(outputs.parts[part]), ("X", "X_new")[part], name)
    if outputs.classes is None:
        return as_numbers(target, name)
    known = f"the model's classes are {outputs.classes.tolist()!r:.200}"
    return places_among(target, outputs.classes, name, known)


def check_reference(y: Any, outputs: Outputs) -> None:
    """Check that the reference can show how the model errs."""
    if not np.ptp(y):
        raise ValueError(
            f"y has only the value {outputs.labels(y[:1]).tolist()[0]!r}, so it cannot "
            "show how the outcome follows from the columns."
        )
    if len(y) >= _SUSPICIOUS_ROWS and np.allclose(
        outputs.predicted[: len(y)], y, atol=0
    ):
        warn_user(
            "The model makes no error on X. If it was fitted on these rows, every "
            "score here is too high: pass rows that it has not seen."
        )
