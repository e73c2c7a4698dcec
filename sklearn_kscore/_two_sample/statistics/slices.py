"""The scan of slices: the prior-weighted sum of their Bayes factors."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import _limits as limits
from ..._core.matrices import dense, factor_flags, is_sparse
from ..._core.permutation.labelings import UnitDesign, membership
from ..._core.permutation.sums import FeatureSums, Labelings, chi2_as_square
from ..._design.resampling import Resampler
from ..._features.bank import Counts, count_slices
from ..._features.cells import Cells
from ..._features.maps import Pilot, Rows
from ..._features.slices.base import Slice, Units, prior_weights
from ..._features.slices.values import Indicators
from ..._features.tallies import Tally
from ..._input.reading.tables import Table
from ..._typing import Floats, Ints, Matrix
from ..._witnesses.linear import LinearWitness
from .base import Part, PortableWitness, Statistic
from .bayes_factors import BayesFactors, square_as_log_bayes_factor
from .workspace import Workspace

# A slice with a smaller z^2 holds next to no evidence, and 98% do. Skipping them saves
# most of the time. No small count gives just this value, so rounding cannot decide.
_LEAST_SQUARE = 5.43
# The evidence of a labeling under which no slice stands out.
NO_EVIDENCE = -30.0
# The scan counts for at most as much as all the other members together.
_MOST_WEIGHT = 21
# With more clusters than this, a time budget, counts are taken as independent.
_FEW_CLUSTERS = 400
# Beyond these rows and cuts, summing a histogram is quicker than one dense product.
_FEWEST_FACTORED, _CUTS_PER_COLUMN = 400, 20


class Hits(NamedTuple):
    """The slices that stand out under each labeling, with log prior plus evidence."""

    slices: Ints
    labelings: Ints
    evidence: Floats


class _SliceCounts:
    """Slices whose counts are one matrix. The first has the number `start`."""

    def __init__(
        self, counts: Counts, start: int, resampler: Resampler, dtype: type
    ) -> None:
        design, total = resampler.design, resampler.design.sizes.sum()
        self.start, self.sizes, self.n_rows = start, counts.sizes, counts.n_rows
        self.sums = resampler.standardise(
            _fastest(counts.by_unit, dtype), dtype, pooled=False
        )
        # Orbits are quicker still.
        if not resampler.in_orbits and _has_few_patterns(counts, design.sizes):
            owners = np.array([entry.rule.subject for entry in counts.listed])
            self.sums.factors = factor_flags(
                counts.by_unit.astype(dtype, copy=False), owners
            )
        # Dense sums have lost this much per row to their centring.
        is_centred = not is_sparse(self.sums.of_units(np.arange(1)))
        self._lost = is_centred * counts.sizes / total
        self._share = counts.n_rows / total
        shares = np.bincount(design.labels, design.sizes) / total
        if design.scores is not None:  # they vary as much as two equal samples do
            shares = np.full(design.n_free, 0.5)
        variances = self.sums.variances
        variances = variances + design.unseen_variance * (variances > 0)
        self._evidence = [
            BayesFactors(counts.sizes, of_class, counts.n_rows, shares[c])
            for c, of_class in zip(design.compared, variances, strict=True)
        ]
        variances = np.where(variances > 0, variances, np.inf)[:, :, None]
        self._least: Floats = np.sqrt(_LEAST_SQUARE * variances).astype(dtype)

    def among(self, part: Part) -> "_SliceCounts":
        by_unit = self.sums.of_units(part.units)
        total = part.resampler.design.sizes.sum()
        sizes = np.ravel(by_unit.sum(axis=0, dtype=np.float64)) + self._lost * total
        n_rows = self._share * total
        counts = Counts([], by_unit, np.clip(sizes, 0, n_rows), n_rows)
        return _SliceCounts(counts, self.start, part.resampler, self.sums.dtype)

    def hits(self, batch: Labelings) -> list[Hits]:
        found = []
        for c, deviations in enumerate(batch.deviations(self.sums)):
            flat = np.flatnonzero(np.abs(deviations) > self._least[c])
            at, labelings = np.divmod(flat, len(batch))
            gaps = deviations[at, labelings]
            evidence = self._evidence[c](at, gaps)
            squares = _LEAST_SQUARE * (gaps / self._least[c][at, 0]) ** 2
            evidence += (batch.design.unbounded(squares) - squares) / 2
            found.append(Hits(self.start + at, labelings, evidence))
        return found


def _dispersion(by_unit: Matrix, design: UnitDesign) -> float:
    """Return Satterthwaite's factor for the chi-squared over a column's values.

    Among few groups or blocks, the values' counts rise and fall together. Unless that
    is allowed for, this one statistic drowns all the others in every labeling.
    """
    clusters = design.clusters(0)
    if not 2 < (n := int(clusters.max()) + 1) < min(_FEW_CLUSTERS, design.n_rows):
        return 1.0
    counts = dense(membership(clusters, n, np.float64) @ by_unit)
    sizes = np.bincount(clusters, design.sizes)
    counts = counts - np.outer(sizes / sizes.sum(), counts.sum(axis=0))
    lengths = np.linalg.norm(counts, axis=0)
    scores = counts[:, lengths > 1e-6] / lengths[lengths > 1e-6]
    df = max(scores.shape[1], 1)
    return max(float(np.sum((scores @ scores.T) ** 2)) / df - df / (n - 1), 1.0)


def _has_few_patterns(counts: Counts, sizes: Ints) -> bool:
    """Tell whether the units are rows, and the slices are many cuts of each column."""
    if is_sparse(counts.by_unit) or len(sizes) < _FEWEST_FACTORED or (sizes != 1).any():
        return False
    columns = [entry.rule.subject for entry in counts.listed if entry.rule.is_span]
    owners = {entry.rule.subject for entry in counts.listed}
    is_costly = any(entry.rule.is_costly for entry in counts.listed[:1])
    return not is_costly and len(columns) > _CUTS_PER_COLUMN * len(owners)


def _fastest(by_unit: Matrix, dtype: type) -> Matrix:
    """Return counts as a dense matrix if it is small, or if over a tenth are set."""
    size = by_unit.shape[0] * by_unit.shape[1]
    if is_sparse(by_unit) and (size <= 2**15 or by_unit.nnz > size / 10):
        by_unit = by_unit.toarray()
    return by_unit.astype(dtype, copy=False)


class Scan(Statistic):
    """Thousands of slices at once. The same evidence then picks the findings.

    Attributes
    ----------
    rules, log_priors : those of the slices, and then of the statistics over all levels.
    owners : the column that each names alone, or -1.
    """

    def __init__(self, space: Workspace) -> None:
        if not space.layout.is_whole:  # the pass computes all features anew
            space.pilot.forget()
        counts, by_value = count_slices(
            space.layout, space.add_up, space.pilot.left_out, space.prepare
        )
        if space.ahead:
            space.ahead.keep(counts)
        dtype, self._tolerance = space.pilot.dtype, space.pilot.tie_tolerance
        starts = np.cumsum([0, *(len(part.listed) for part in counts)]).tolist()
        self.blocks = [
            _SliceCounts(part, start, space.resampler, dtype)
            for part, start in zip(counts, starts, strict=False)
        ]
        self.levels: dict[int, FeatureSums] = {
            at: space.resampler.standardise(_fastest(sums, dtype), dtype, pooled=False)
            for at, (_, sums) in enumerate(by_value, starts[-1])
        }
        self._dispersions = {
            at: _dispersion(sums, space.layout.design)
            for at, (_, sums) in enumerate(by_value, starts[-1])
        }
        listed = [entry for part in counts for entry in part.listed]
        listed += [part.listed for part in by_value]
        self.rules, priors = [entry.rule for entry in listed], prior_weights(listed)
        self.log_priors, self.weight = np.log(priors), min(priors.sum(), _MOST_WEIGHT)
        self.owners = np.array(
            [-1 if r.columns[1:] or r.is_relation else r.subject for r in self.rules],
            dtype=np.intp,
        )
        self.width = max(
            [1, *(len(b.sums) for b in self.blocks), *map(len, self.levels.values())]
        )

    def among(self, part: Part) -> Statistic:
        scan = copy(self)
        scan.blocks = [block.among(part) for block in self.blocks]
        scan.levels = {at: part.standardise(sums) for at, sums in self.levels.items()}
        return scan

    def share_of(self, at: int) -> float:
        """Return the share of all rows in a slice; 1 for a statistic over levels."""
        for block in self.blocks:
            if at < block.start + len(block.sizes):
                return float(block.sizes[at - block.start] / block.n_rows)
        return 1.0

    def hits(self, batch: Labelings) -> Hits:
        """Return all that stands out in a batch."""
        return batch.once(self, partial(self._hits, batch))

    def _hits(self, batch: Labelings) -> Hits:
        found = [Hits(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
        found += [hits for block in self.blocks for hits in block.hits(batch)]
        for at, sums in self.levels.items():
            df = np.count_nonzero(sums.variances[0]) * batch.design.n_free
            chi2 = batch.squares(sums).sum(axis=0, dtype=np.float64)
            scale = self._dispersions[at]
            squares = chi2_as_square(chi2 / scale, max(df / scale, 1))
            labelings = np.flatnonzero(squares > 0)
            evidence = square_as_log_bayes_factor(squares[labelings])
            found.append(Hits(np.full(len(labelings), at), labelings, evidence))
        all_hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
        priors = self.log_priors[all_hits.slices]
        return all_hits._replace(evidence=all_hits.evidence + priors)

    def __call__(self, batch: Labelings) -> Floats:
        _, labelings, evidence = self.hits(batch)
        top = np.full(len(batch), NO_EVIDENCE)
        np.maximum.at(top, labelings, evidence)
        total = np.bincount(labelings, np.exp(evidence - top[labelings]), len(batch))
        return np.asarray(top + np.log(np.maximum(total, 1)))

    def tie_tolerance(self, values: Floats) -> Floats:
        return np.asarray(10 * self._tolerance * (1 + np.abs(values)))


@dataclass(frozen=True)
class _BestSlice:
    """The witness that flags the one slice with the surest gap."""

    scan: Scan
    pilot: Table
    units: Ints
    sizes: Floats
    complexity: int = -1

    def _choose(self, contrasts: Floats) -> list[tuple[Slice, float] | None]:
        sizes = np.where(self.sizes > 0, self.sizes, 1)
        by_unit = np.column_stack(
            [np.bincount(self.units, c, len(sizes)) / sizes for c in contrasts.T]
        )
        chosen: list[tuple[Slice, float] | None] = [None] * contrasts.shape[1]
        best = np.zeros(contrasts.shape[1])
        for block in self.scan.blocks:
            # That rows repeat says nothing of how the distributions differ.
            if not self.scan.rules[block.start].columns:
                continue
            share = block.n_rows / self.sizes.sum()
            gaps = block.sums.deviations(by_unit.astype(block.sums.dtype)) / share
            spreads = block.sizes / block.n_rows * (1 - block.sizes / block.n_rows)
            errors = np.sqrt(np.outer(spreads, (contrasts**2).sum(axis=0) / share))
            # The less prior a slice has, the more of its gap may be chance.
            priors = self.scan.log_priors[block.start :][: len(gaps), None]
            sure = np.abs(gaps) - np.sqrt(2 * (np.log(_MOST_WEIGHT) - priors)) * errors
            for c, at in enumerate(sure.argmax(axis=0).tolist()):
                if sure[at, c] > best[c]:
                    best[c] = sure[at, c]
                    chosen[c] = self.scan.rules[block.start + at], np.sign(gaps[at, c])
        return chosen

    def __call__(self, contrasts: Floats) -> Floats:
        return self.extend(contrasts)(self.pilot)

    def extend(self, contrasts: Floats) -> Callable[[Table], Floats]:
        return partial(_flags, self._choose(contrasts))


def _flags(chosen: list[tuple[Slice, float] | None], table: Table) -> Floats:
    cells, flags = Cells(table), np.zeros((len(table), len(chosen)))
    masks = {rule: rule.rows(cells) for rule in {pair[0] for pair in chosen if pair}}
    for c, pair in enumerate(chosen):
        if pair:
            flags[:, c] = pair[1] * masks[pair[0]]
    return flags


class _Levels:
    """Indicators of all the values of one column that the pilot repeats."""

    def __init__(self, j: int) -> None:
        self._j = j

    def fit(self, pilot: Pilot) -> None:
        tally = Tally.of(Cells(pilot.table), self._j)
        self._indicators = Indicators({self._j: tally.values[tally.counts > 1]})
        self.counts = tally.counts[tally.counts > 1]

    def transform(self, rows: Rows) -> Matrix:
        units = Units(np.arange(len(rows)), len(rows))
        return self._indicators(Cells(rows.table), units).tocsr().astype(np.float64)


def _level_witness(pilot: Pilot, j: int) -> PortableWitness:
    """Score a row by how its value leans among the training rows."""
    levels = pilot.fitted(partial(_Levels, j))
    values = levels.transform(pilot)
    return LinearWitness(
        levels, values, lambda rows, c: rows.T @ c / levels.counts[:, None], 14
    )


def scan(space: Workspace) -> Statistic | None:
    """Values, tails, rounding, segments, broken relations and copies."""
    statistic, layout = space.once(Scan), space.layout
    if not statistic.rules:
        return None
    statistic.witnesses = [
        _BestSlice(statistic, layout.pilot, layout.units, layout.pilot_sizes),
        *(
            _level_witness(space.pilot, int(statistic.owners[at]))
            for at, sums in statistic.levels.items()
            if len(sums) > limits.ENCODED_CATEGORIES and statistic.owners[at] >= 0
        ),
    ]
    return statistic
