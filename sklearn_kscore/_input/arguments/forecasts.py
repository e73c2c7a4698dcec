"""Read outcomes and their forecast probabilities, by the rules of `sklearn.metrics`."""

from typing import Any

import numpy as np

from ..._typing import Floats
from ..reading.columns import column_as_array
from .labels import read_target, sorted_classes
from .parameters import as_numbers, check_sample_weight


def read_forecasts(
    y_true: Any, y_proba: Any, pos_label: Any, sample_weight: Any, order: Any
) -> tuple[Floats, Floats, Floats]:
    """Return 0/1 outcomes, probabilities and weights, for the rows that have weight."""
    proba = as_numbers(column_as_array(y_proba), "y_proba")
    if not proba.size or proba.ndim == 0 or proba.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(
            "y_proba must hold one or two probabilities for each of at least one row; "
            f"got shape {proba.shape}. Only two classes are supported."
        )
    outside = ~((proba >= 0) & (proba <= 1))
    if outside.any():
        raise ValueError(f"y_proba must lie between 0 and 1; got {proba[outside][0]}.")
    target = read_target(y_true, len(proba), "y_proba")
    labels = sorted_classes(target, "y_true")[0].tolist()
    if len(labels) > 2 or any(isinstance(v, float) and v % 1 for v in labels):
        raise ValueError(f"y_true must have at most two classes; got {labels[:10]}.")
    if order is not None:
        labels, found = np.asarray(order).ravel().tolist(), labels
        if len(labels) != 2 or labels[0] == labels[1] or not set(found) <= set(labels):
            raise ValueError(
                f"labels must list the two classes, among them {found}; got {order!r}."
            )
    if pos_label is not None and len(labels) == 2 and pos_label not in labels:
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {labels}.")

    if proba.shape[1:] == (2,):
        if not np.allclose(proba.sum(axis=1), 1, atol=1e-5):
            raise ValueError(
                "The two columns of y_proba must add up to 1 in every row."
            )
        # The columns follow the labels' order, whichever is called positive.
        pos_label = (labels if len(labels) == 2 else _both_labels(labels, pos_label))[1]
    elif pos_label is None and order is not None:
        if labels != sorted(labels):
            raise ValueError(
                f"labels={labels} is not sorted, so one column of y_proba could be "
                "either class's. scikit-learn's scorers pass that of the greater "
                "label. Say which it is with pos_label."
            )
        pos_label = labels[1]
    elif pos_label is None:
        pos_label = _default_positive(labels)
    weights = check_sample_weight(sample_weight, len(proba))
    rows = weights > 0
    happened = (target == pos_label).astype(np.float64)
    return happened[rows], proba.reshape(len(proba), -1)[rows, -1], weights[rows]


def _both_labels(labels: list[Any], pos_label: Any) -> list[Any]:
    """Return the two classes in order, where only one of them occurs."""
    known = {*labels, pos_label} - {None}
    if len(known) == 2:
        return sorted(known)
    if known <= {-1, 0, 1}:
        return [min(*known, 0), 1]
    raise _one_label(labels, "labels")


def _default_positive(labels: list[Any]) -> Any:
    if set(labels) <= {0, 1} or set(labels) <= {-1, 1}:
        return 1
    if isinstance(labels[0], str | bytes):
        raise ValueError(
            f"y_true has the labels {labels} and pos_label is not specified. Pass the "
            "label whose probability y_proba gives."
        )
    if len(labels) == 1:
        raise _one_label(labels, "pos_label")
    return labels[-1]


def _one_label(labels: list[Any], cure: str) -> ValueError:
    return ValueError(
        f"y_true holds only the label {labels[0]!r}, so it does not tell which class "
        f"y_proba is about. Pass {cure}."
    )
