"""Local differences among the pilot's rows: who is whose neighbour, and how near.

The graphs are a weighted form of Schilling's and Henze's nearest-neighbour test.
"""

import numpy as np
from scipy import sparse

from ..._core.scores import normal_scores
from ..._features.distances import neighbours_of
from .base import Statistic
from .witnesses import LinearWitness
from .workspace import Workspace, pooled_squares, quadratic_form


def _widest_reach(space: Workspace) -> int:
    return int(space.pilot.once(neighbours_of).indices.shape[1])


def _near_reach(space: Workspace) -> int:
    widest = _widest_reach(space)
    return min(max(widest // 3, 2), widest)


def _shared_labels(
    space: Workspace, reach: int, *, is_witness: bool = False
) -> Statistic | None:
    graph = space.pilot.once(neighbours_of).graph(reach)
    if not graph.nnz:
        return None
    # This diagonal cancels the pull of rows that are neighbours of many.
    degrees = (graph.sum(axis=0) + graph.sum(axis=1)) / (len(space.pilot) - 2)
    matrix = sparse.csr_array(graph + sparse.diags_array(degrees))
    scale = np.sqrt((graph**2).sum()) / space.layout.design.sizes.sum()
    witnesses = []
    if is_witness and not space.layout.scores_other_rows:
        witnesses = [LinearWitness(None, graph + graph.T, None, 13)]
    return quadratic_form(space, matrix, float(scale), witnesses)


def near_neighbours(space: Workspace) -> Statistic | None:
    """Near rows sharing a sample."""
    return _shared_labels(space, _near_reach(space))


def wider_neighbourhoods(space: Workspace) -> Statistic | None:
    """The same, three times as far."""
    return _shared_labels(space, _widest_reach(space), is_witness=True)


def local_density(space: Workspace) -> Statistic | None:
    """One sample lying where rows are closer together."""
    scores = normal_scores(space.pilot.once(neighbours_of).reach())
    return pooled_squares(space, space.pilot_totals((scores - scores.mean())[:, None]))
