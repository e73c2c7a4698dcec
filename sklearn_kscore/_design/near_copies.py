"""Find rows that differ only by a little noise, such as the visits of one subject.

Where rows come from a smooth density, the distances to a row's first, second and later
neighbours grow steadily. Near copies show as a jump in that sequence.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .. import _limits as limits
from .._core.distances import squared_distances
from .._core.matrices import dense, is_sparse
from .._core.memory import slices
from .._core.neighbors import Neighbors
from .._core.scaling import Scaler
from .._input.reading.alignment import select_columns
from .._input.reading.encoding import Encoder
from .._input.reading.tables import Table
from .._typing import Floats, Ints

# Time budgets: the rows that set the scales, and those that are probed for a jump.
_SCALING_ROWS, _PROBES = 300, 96
# With fewer sets of near copies than this, they cannot be told from clusters.
_FEWEST_SETS = 10
# A jump multiplies the distance by at least this much, and a smooth density would make
# it at that neighbour with at most this probability. Both are rules of thumb.
_LEAST_JUMP, _BY_CHANCE = 1.5, 0.01
# This share of the rows must have a jump, beyond the share in a table with shuffled
# columns. Rounded values and categories cause jumps in that table too, and up to a
# third more where they depend on each other.
_LEAST_SHARE = 0.4
# Links to this many neighbours connect a set of any size.
_LINKS = 8


def number_near_copies(table: Table) -> Ints:
    """Number distinct rows so that near copies share a number."""
    n_rows, n_columns = table.values.shape
    own, most = np.arange(n_rows), min(n_rows // _FEWEST_SETS, limits.NEAR_COPIES)
    if most < 2 or (is_sparse(table.values) and n_columns > limits.NEAR_COPY_COLUMNS):
        return own
    if n_columns > limits.NEAR_COPY_COLUMNS:
        columns = _spaced(n_columns, limits.NEAR_COPY_COLUMNS).tolist()
        table = select_columns(table, columns, None)
    table = Table(dense(table.values).astype(np.float64, copy=False), table.schema)
    points, rng = _standardised(table), np.random.default_rng(0)
    radii = _radii_of_jumps(points, most)
    share = np.mean(radii > 0)
    if share >= _LEAST_SHARE:
        shuffled = Table(rng.permuted(table.values, axis=0), table.schema)
        share -= np.mean(_radii_of_jumps(_standardised(shuffled), most) > 0)
    if share < _LEAST_SHARE:
        return own
    sets = _link(points, float(np.median(radii[radii > 0])), rng)
    return np.where(np.bincount(sets)[sets] > 2 * most, n_rows + own, sets)


def _spaced(n: int, count: int) -> Ints:
    return np.linspace(0, n - 1, min(n, count)).astype(np.intp)


def _standardised(table: Table) -> Floats:
    some = table.take(_spaced(len(table), _SCALING_ROWS))
    encoder = Encoder(some)
    scaler = Scaler(encoder(some))
    points = np.empty((len(table), len(encoder.sources)), np.float32)
    for rows in slices(*points.shape, 2**20):
        points[rows] = scaler.common(encoder(table.take(rows)))
    return points


def _radii_of_jumps(points: Floats, most: int) -> Floats:
    """Return for some rows a distance in the middle of their jump, or 0 for no jump."""
    probes = points[_spaced(len(points), _PROBES)]
    squares: Floats = np.empty((len(probes), 0))
    for rows in slices(len(points), len(probes), 2**20):
        squares = np.hstack([squares, squared_distances(probes, points[rows])])
        squares = np.partition(squares, most)[:, : most + 1]
    # The nearest row is the probe itself.
    logs = np.log(np.sort(squares)[:, 1:] + 1e-12) / 2
    jumps = np.diff(logs)
    # Under a smooth density, these are exponential with one mean at every neighbour.
    spacings = jumps * np.arange(1, most)
    usual = np.median(spacings.mean(axis=1))
    jumps[(spacings < -np.log(_BY_CHANCE) * usual) | (jumps < np.log(_LEAST_JUMP))] = 0
    widest = np.arange(len(jumps)), jumps.argmax(axis=1)
    return np.where(jumps[widest] > 0, np.exp(logs[widest] + jumps[widest] / 2), 0)


def _link(points: Floats, radius: float, rng: np.random.Generator) -> Ints:
    """Number the connected sets of rows that are closer than `radius`."""
    n = len(points)
    graph = sparse.csr_matrix((n, n))
    # The search cuts a long table into cells. A second one, with other cuts, joins most
    # of the sets that the first has cut in two.
    for _ in range(2):
        along = points @ rng.normal(size=(points.shape[1], 3))
        near = Neighbors.within_cells(points, _LINKS, along)
        rows, places = np.nonzero(near.distances < radius**2)
        links = np.ones(len(rows)), (rows, near.indices[rows, places])
        graph = graph + sparse.csr_matrix(links, (n, n))
    return np.asarray(connected_components(graph, directed=False)[1])
