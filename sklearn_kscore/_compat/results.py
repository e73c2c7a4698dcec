"""Migrations of the results and their findings. `estimators.py` explains the names."""

from dataclasses import fields
from typing import Any

import numpy as np

from .._format import rows_were
from .._storage import CLASSES, State, migrates


@migrates("TwoSampleResult", "KSampleResult")
def result_to_0_2(state: State) -> State:
    """The only note of release 0.1.0 was on thinning."""
    if "notes" in state:
        return state
    n_thinned = state.pop("_n_thinned")
    note = f"{rows_were(n_thinned)} left out, to thin groups to one size."
    added = {"is_exact": True, "_tolerance": 0.0, "findings": ()}
    return state | added | {"notes": (note,) if n_thinned else ()}


@migrates("KSampleResult")
def several_samples_to_0_3(state: State) -> State:
    k = len(state["sample_sizes"])
    unknown = np.where(np.eye(k), 0, np.nan)
    return {"names": tuple(range(k)), "effect_sizes": unknown, "_table": {}} | state


@migrates("TwoSampleResult")
def table_to_0_3(state: State) -> State:
    keys = {"column": "names", "score": "scores", "pvalue": "pvalues"}
    return {"_table": {k: state[f"feature_{name}"] for k, name in keys.items()}} | state


@migrates("ClosenessResult")
def closeness_to_0_3(state: State) -> State:
    return {
        "_table": {},
        "_searched": "filters on one or two columns.",
        "_names": ("a", "b"),
        "_is_same": False,
        "_has_copies": True,
        "_reused": (),
        "_can_find_copies": True,
        "_holdout_differs": False,
    } | state


@migrates("Finding")
def finding_to_0_3(state: State) -> State:
    if not isinstance(state["_rule"], dict):
        return state
    return state | {"_rule": as_rule(state["_rule"], {})}


def as_rule(old: dict[str, Any], shared: dict[int, Any]) -> Any:
    """Turn a dictionary of 0.2.0 into a rule. Parts that were `shared` stay so."""
    state, name = dict(old), old["kind"].replace("round", "rounding").title()
    if "parts" in old:
        state["first"], state["second"] = (
            shared.get(id(part)) or shared.setdefault(id(part), as_rule(part, shared))
            for part in old["parts"]
        )
    elif "terms" in old:
        if id(old["terms"]) not in shared:
            shared[id(old["terms"])] = [CLASSES["Term"](**t) for t in old["terms"]]
        state["terms"] = shared[id(old["terms"])]
    elif name in ("Tail", "Range"):
        state["low"] = old.get("above", old.get("from", -np.inf))
        state["high"], state["is_open"] = old.get("below", np.inf), "above" in old
        state["is_isolated"] = old.get("is_odd", False)
    known = state.keys() & {field.name for field in fields(CLASSES[name])}
    return CLASSES[name](**{key: state[key] for key in known})


@migrates("TwoSampleResult", "KSampleResult")
def design_to_0_4(state: State) -> State:
    arguments = (state.get("_settings") or {"arguments": {}})["arguments"]
    is_ordered = arguments.get("ordered") == "True"
    return {"design": {"set_aside": {}, "groups": None, "ordered": is_ordered}} | state
