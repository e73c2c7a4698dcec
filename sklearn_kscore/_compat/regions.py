"""What a stored region needs whose classifiers this package no longer fits."""

from dataclasses import dataclass

import numpy as np

from .._core.equality import scramble
from .._features.cells import Cells
from .._features.slices.copies import Copies
from .._storage import State, migrates, stored
from .._typing import Bools, Floats, Ints
from .._witnesses.classifiers import Classifier
from .._witnesses.trees import Codes


@stored("BinnedTrees")
@dataclass(frozen=True, eq=False)
class BinnedTrees:
    """For each tree and node, the column that it reads and the bins that go right.

    Each tree has five levels, and the children of node i are 2i + 1 and 2i + 2.
    """

    columns: Ints
    goes_right: Bools
    leaves: Floats

    def scores(self, codes: Codes) -> Floats:
        rows, total = np.arange(codes.shape[1]), np.zeros(codes.shape[1])
        trees = zip(self.columns, self.goes_right, self.leaves, strict=True)
        for columns, right, leaves in trees:
            at = np.zeros(len(rows), np.intp)
            for _ in range(5):
                at = 2 * at + 1 + right[at, codes[columns[at], rows]]
            total += leaves[at - len(columns)]
        return total


@stored("HashedFolds")
class HashedFolds:
    """Four folds, which a row's cells decide."""

    def __call__(self, cells: Cells) -> Ints:
        return (scramble(Copies(()).hashes(cells)) % np.uint64(4)).astype(np.intp)


@migrates("Region")
def region_with_classifiers(state: State) -> State:
    if "models" not in state:
        return state
    bins, models = state.pop("bins"), state.pop("models")
    classifiers = [Classifier(bins, model) for model in models]
    return state | {"fold_of": HashedFolds(), "classifiers": classifiers}


@migrates("ColumnBins")
def bins_with_columns(state: State) -> State:
    return {"columns": list(range(len(state["marks"])))} | state


@migrates("Parity")
def parity_with_cuts(state: State) -> State:
    return {"cuts": state.pop("start")} | state if "start" in state else state
