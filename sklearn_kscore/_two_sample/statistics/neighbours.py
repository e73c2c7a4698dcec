"""Statistics of the pilot's nearest neighbours: their samples and their distances.

The graphs are a weighted form of Schilling's and Henze's nearest-neighbour test.
"""

import numpy as np
from scipy import sparse

from ..._core.scores import normal_scores
from ..._features.distances import neighbours_of
from .base import Statistic
from .witnesses import LinearWitness
from .workspace import Workspace, pooled_squares, quadratic_form


def _most_neighbours(space: Workspace) -> int:
    return int(space.pilot.once(neighbours_of).indices.shape[1])


def _few_neighbours(space: Workspace) -> int:
    widest = _most_neighbours(space)
    return min(max(widest // 3, 2), widest)


def _shared_labels(
    space: Workspace, k: int, *, is_witness: bool = False
) -> Statistic | None:
    graph = space.pilot.once(neighbours_of).graph(k)
    if not graph.nnz:
        return None
    # The diagonal keeps rows that are neighbours of many from dominating the sum.
    degrees = (graph.sum(axis=0) + graph.sum(axis=1)) / (len(space.pilot) - 2)
    matrix = sparse.csr_array(graph + sparse.diags_array(degrees))
    scale = np.sqrt(graph.data @ graph.data) / space.layout.design.sizes.sum()
    witnesses = []
    if is_witness and not space.layout.scores_other_rows:
        witnesses = [LinearWitness(None, graph + graph.T, None, 13)]
    return quadratic_form(space, matrix, float(scale), witnesses)


def near_neighbours(space: Workspace) -> Statistic | None:
    """Rows being in the same sample as their nearest neighbours."""
    return _shared_labels(space, _few_neighbours(space))


def wider_neighbourhoods(space: Workspace) -> Statistic | None:
    """The same, with three times as many neighbours."""
    return _shared_labels(space, _most_neighbours(space), is_witness=True)


def local_density(space: Workspace) -> Statistic | None:
    """One sample lying where rows are closer together."""
    scores = normal_scores(space.pilot.once(neighbours_of).reach())
    return pooled_squares(space, space.pilot_totals((scores - scores.mean())[:, None]))
