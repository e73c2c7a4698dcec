"""Turn the arguments that describe the rows into one design."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.equality import equalise
from .._core.memory import require_memory
from .._design.covariates import adjust, exact_cells, find_covariates
from .._design.design import (
    Design,
    design_of,
    effective_groups,
    is_nested,
    normalised,
    read_design,
    weighted_design,
)
from .._design.units import first_of_pairs, pair_codes
from .._divergence import KernelDivergence
from .._features.context import Context
from .._input.arguments.ids import read_ids
from .._input.arguments.parameters import check_sample_weight
from .._input.notes import add_note, warn_user
from .._input.reading.tables import Table
from .._serial.blocks import blocks_of
from .._serial.views import rows_in_order, view_of, views_of
from .._sources.layout import Layout
from .._sources.lazy import LazySource
from .._sources.samples import Samples
from .._typing import Floats, Ints
from .options import Options

# A sample gets a warning if its effective size is below this number, or below this
# share of its rows. Both are rules of thumb.
_FEW_EFFECTIVE, _LOW_SHARE = 30, 0.05
# What each row of a series takes at the peak, as measured.
_BYTES_PER_ROW = 80


@dataclass(frozen=True)
class Scheme:
    """The samples as they are tested, and the design of their `rows`.

    `rows` is None where the design needs no entry for each row, since they may be too
    many to list. `covariates` are those of all rows, with their positions.
    `doubt` says why a rejection could not be trusted, if the level cannot be held.
    """

    samples: Samples
    rows: Design | None = None
    covariates: tuple[Table, list[int]] | None = None
    doubt: str = ""

    def context(self, layout: Layout) -> Context | None:
        """Return the pilot with its strata or its covariates, if it has any."""
        samples, rows = self.samples, layout.positions
        if self.covariates and self.rows:
            table, columns = self.covariates
            basis = self.rows.weighting.basis[rows] if self.rows.weighting else None
            return Context.of_covariates(layout.pilot, table.take(rows), columns, basis)
        if samples.strata is None:
            return None
        strata = samples.ids_at(samples.strata, rows)
        return Context.of_strata(layout.pilot, strata, samples.strata_name)


def choose_scheme(samples: Samples, options: Options) -> Scheme:
    """Read `groups`, `strata`, `ordered`, `adjust_for` and `sample_weight` together.

    Units are permuted if they can be: without weights or terms to regress out, and if
    each lies in one sample and one stratum. Any other design is bootstrapped.
    """
    source, is_weighted = samples.source, samples.weights is not None
    if isinstance(source, LazySource):
        if is_weighted or options.adjust_for is not None:
            raise ValueError(
                f"{'sample_weight' if is_weighted else 'adjust_for'} cannot be "
                "combined with Dask collections or streamed tables."
            )
        is_nested_design = samples.groups is None or samples.has_nested_groups()
        if is_nested_design and not options.ordered:
            return Scheme(samples)
        require_memory(
            _BYTES_PER_ROW * sum(samples.sizes),
            "Keeping each row's block of time or subject",
            "Test a shorter period, or fewer subjects.",
        )
        samples = samples.by_row()
    elif samples.groups is samples.strata is options.adjust_for is None and not (
        is_weighted or options.ordered
    ):
        return Scheme(samples)

    labels = samples.row_labels()
    samples, groups, strata, weights = read_rows(samples)
    if groups is not None and _are_pairs(groups, labels, strata):
        samples = replace(samples, groups=None, strata=samples.groups)
        groups, strata = None, groups
    basis: Floats = np.empty((len(labels), 0))
    (samples, covariates), doubt = covariates_of(samples, options), ""
    if covariates:
        table = covariates[0]
        if (cells := exact_cells(table, labels, strata)) is not None:
            samples, strata = replace(samples, strata=cells), cells
        else:
            weights, basis, doubt = adjust(
                table, labels, samples.tables, weights, groups
            )

    groupings = [] if groups is None else [groups]
    kept = np.ones(len(labels), bool)
    if options.ordered:
        found = options.found
        measured = samples.blanked(found.unmeasured) if found.unmeasured else samples
        if isinstance(source, LazySource):
            views = views_of(measured, found.clock, None)
            in_order = rows_in_order(labels, source.times(found.clock))
        else:
            in_order = rows_in_order(labels, found.times)
            views = [view_of(measured, in_order)]
        blocks, kept, too_short = blocks_of(views, in_order, not found.ordered)
        doubt = doubt or too_short
        groupings.append(blocks)
    cells = labels if strata is None else pair_codes(strata, labels)
    is_weighted = bool(basis.size) or samples.weights is not None
    if not (is_weighted or options.ordered):
        rows = design_of(labels, groups, strata, options.rng)
    elif not is_weighted and groups is None and is_nested(blocks, cells):
        rows = read_design(labels, blocks, strata, options.rng, thin=False)
        by_block = replace(rows.design, sizes=np.bincount(rows.units[kept]))
        rows = Design(by_block, rows.units, kept)
    else:
        rows = weighted_design(labels, weights * kept, basis, strata, groupings)
    return Scheme(samples, rows, covariates, doubt)


def read_rows(samples: Samples) -> tuple[Samples, Ints | None, Ints | None, Floats]:
    """Return the samples with checked weights, and the groups, strata and weights."""
    labels = samples.row_labels()
    if samples.weights is not None:
        samples = replace(samples, weights=_checked_weights(samples, labels))
    groups, strata = (
        ids if ids is None else read_ids(ids, len(labels), role)[0]
        for role, ids in [("groups", samples.groups), ("strata", samples.strata)]
    )
    if samples.weights is None:
        return samples, groups, strata, np.ones(len(labels))
    weights = normalised(samples.weights, labels)
    _report_weights(weights, labels, groups)
    return samples, groups, strata, weights


def covariates_of(
    samples: Samples, options: Options
) -> tuple[Samples, tuple[Table, list[int]] | None]:
    """Take the columns of `adjust_for` out, and return them with their positions."""
    if options.adjust_for is None:
        return samples, None
    _refuse_reading_covariates(options)
    columns = find_covariates(options.adjust_for, samples.tables[0].schema)
    table = samples.columns(columns)
    values = equalise(table.values, samples.source.single[columns])
    return samples.blanked(columns), (Table(values, table.schema), columns)


def _are_pairs(groups: Ints, labels: Ints, strata: Ints | None) -> bool:
    """Tell whether each group has one row in every sample, and so is a stratum."""
    n_parts = pair_codes(groups, labels).max() + 1
    is_complete = n_parts == len(labels) == (groups.max() + 1) * (labels.max() + 1)
    return is_complete and (strata is None or is_nested(groups, strata))


def _checked_weights(samples: Samples, labels: Ints) -> Floats | None:
    weights = check_sample_weight(samples.weights, len(labels))
    counts = np.bincount(labels, weights > 0)
    if counts.min() < 2:
        raise ValueError(
            f"sample_weight leaves {counts.min():.0f} rows with any weight in the "
            f"class or sample {samples.names[counts.argmin()]!r}; 2 are needed."
        )
    if all(np.ptp(weights[labels == c]) == 0 for c in range(len(counts))):
        add_note("sample_weight is constant within each sample, so it has no effect.")
        return None
    return weights


def _refuse_reading_covariates(options: Options) -> None:
    if options.is_pairwise or not all(
        isinstance(estimator, KernelDivergence) for estimator in options.estimators
    ):
        raise ValueError(
            "adjust_for cannot be combined with a precomputed kernel or an estimator "
            "other than KernelDivergence, which would also read the covariates."
        )


def _report_weights(weights: Floats, labels: Ints, groups: Ints | None) -> None:
    effective, counts = effective_groups(weights, labels, groups), np.bincount(labels)
    what = "rows"
    if groups is not None:
        what, counts = "groups", np.bincount(labels[first_of_pairs(groups, labels)])
    text = (
        "Rows are weighted. The effective sample sizes are "
        f"{' and '.join(f'{n:,.0f}' for n in effective)}, of "
        f"{' and '.join(f'{n:,}' for n in counts)} {what}."
    )
    if (effective < np.maximum(_FEW_EFFECTIVE, _LOW_SHARE * counts)).any():
        warn_user(f"{text} So few {what} carry the weight that little can be found.")
    else:
        add_note(text)
