"""Migrations of the estimators, and of what they hold.

Each function is named for the first release that wrote all the attributes that it adds.
It tells an older state by their absence, since early pickles have no format number.
"""

import numpy as np

from .. import risks
from .._input.reading.tables import Schema
from .._storage import CLASSES, State, migrates
from .._two_sample.estimator import ANSWERS

# Up to release 0.3.0, each risk had a class, which was pickled by name or by its path.
for _kind in "Polynomial", "Log", "Exp", "LogCos", "Cosh", "Sec", "ZeroOne":
    vars(risks)[f"_{_kind}"] = CLASSES[f"{_kind}Risk"] = CLASSES["NamedRisk"]


def _if_fitted(state: State, added: State) -> State:
    """Add attributes to an estimator that was fitted, unless it has them."""
    is_fitted = any(name.endswith("_") for name in state)
    return added | state if is_fitted else state


@migrates("Schema")
def schema_to_0_2(state: State) -> State:
    return vars(Schema(0)) | state


@migrates("TablePreparation")
def preparation_to_0_2(state: State) -> State:
    """Release 0.1.0 took text as it stands, and what it fitted still does."""
    return _if_fitted(state, {"_is_literal": True})


@migrates("MinimumRiskSelector")
def selector_to_0_4(state: State) -> State:
    """Release 0.1.0 took only classes."""
    added = {"target": "classes", "control": "fwe", "keep": None, "adjust_for": None}
    fitted = {"target_": "classes", "stand_ins_": None, "_id_columns": ()}
    return _if_fitted(added | state, fitted)


@migrates("TwoSampleTest")
def two_sample_test_to_0_4(state: State) -> State:
    state = {"ordered": False, "adjust_for": None, "tolerance": 0.0} | state
    state = {"design": "auto", "ignore": None} | state
    if "result_" in state:
        state = {f"{key}_": getattr(state["result_"], key) for key in ANSWERS} | state
    return _if_fitted(state, {"_id_columns": ()})


@migrates("KernelProjection")
def projection_to_0_4(state: State) -> State:
    fitted = {"target_": "classes", "_stretch": 1.0, "_shift": 0.0}
    return _if_fitted({"target": "auto"} | state, fitted)


@migrates("KernelProjection", "KernelDivergence")
def direction_to_0_4(state: State) -> State:
    fitted = {"direction_": state["direction"], "_learned": None, "_id_columns": ()}
    return _if_fitted(state, fitted)


@migrates("ShrinkingBandwidthClassifier")
def classifier_to_0_4(state: State) -> State:
    """Earlier releases did not scale the columns, and took a hyphen in one loss."""
    if isinstance(state["loss"], str):
        state = state | {"loss": state["loss"].replace("-", "_")}
    return _if_fitted(state, {"scale_": np.ones(state.get("n_features_in_", 0))})
