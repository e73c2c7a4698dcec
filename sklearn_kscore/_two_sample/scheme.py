"""Choose how to resample rows that are ordered, confounded or weighted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._core.permutation.labelings import Design
from .._divergence import KernelDivergence
from .._features.context import Context
from .._input.arguments.design import RowDesign, read_design
from .._input.arguments.parameters import check_sample_weight
from .._input.arguments.settings import is_learned
from .._input.notes import add_note, warn_user
from .._input.reading.tables import Table
from .._resampling.adjusted import (
    covariates_of,
    exact_cells,
    find_covariates,
    overlap_weighting,
)
from .._resampling.base import Resampler
from .._resampling.exchangeable import Exchangeable
from .._resampling.serial import blocks_of
from .._resampling.weighted import WildBootstrap
from .._sources.layout import Layout
from .._sources.samples import Samples
from .._sources.weights import Weighting, effective_sizes
from .options import Options

# A sample gets a warning if its effective size is below this number, or below this
# share of its rows. Both are rules of thumb.
_FEW_EFFECTIVE, _LOW_SHARE = 30, 0.05


@dataclass(frozen=True)
class Scheme:
    """The samples as they are tested, and a way to `resample` their design.

    `rows` is None where groups and strata settle the design. `covariates` are those
    of all rows, with their positions among the columns.
    """

    samples: Samples
    resample: Callable[[Design], Resampler] = Exchangeable
    rows: RowDesign | None = None
    weighting: Weighting | None = None
    covariates: tuple[Table, list[int]] | None = None

    def context(self, layout: Layout) -> Context | None:
        """Return the pilot with its strata or its covariates, if it has any."""
        samples, rows = self.samples, layout.positions
        if self.covariates:
            table, columns = self.covariates
            basis = self.weighting.covariates[rows] if self.weighting else None
            return Context.of_covariates(layout.pilot, table.take(rows), columns, basis)
        if samples.strata is None:
            return None
        strata = samples.strata_at(rows)
        return Context.of_strata(layout.pilot, strata, samples.strata_name)


def choose_scheme(samples: Samples, options: Options) -> Scheme:
    """Read `ordered`, `adjust_for` and `sample_weight`."""
    samples = _with_checked_weights(samples)
    _refuse_combinations(samples, options)
    if options.ordered:
        return Scheme(
            samples, partial(Exchangeable, is_exact=False), blocks_of(samples)
        )
    if options.adjust_for is not None:
        columns = find_covariates(options.adjust_for, samples.tables[0].schema)
        covariates, labels = covariates_of(samples, columns), samples.row_labels()
        samples = samples.blanked(columns)
        if (cells := exact_cells(covariates, labels)) is not None:
            scheme = Scheme(replace(samples, strata=cells))
        else:
            weighting = overlap_weighting(covariates, labels, samples.tables)
            scheme = _weighted(samples, weighting, options)
        return replace(scheme, covariates=(covariates, columns))
    if samples.weights is None:
        return Scheme(samples)
    scheme = _weighted(
        samples, Weighting.of(samples.weights, samples.row_labels()), options
    )
    _report_weights(scheme)
    return scheme


def _with_checked_weights(samples: Samples) -> Samples:
    if samples.weights is None or not samples.source.is_local:
        return samples
    labels = samples.row_labels()
    weights = check_sample_weight(samples.weights, len(labels))
    counts = np.bincount(labels, weights > 0)
    if counts.min() < 2:
        raise ValueError(
            f"sample_weight leaves {counts.min():.0f} rows with any weight in the "
            f"class or sample {samples.names[counts.argmin()]!r}; 2 are needed."
        )
    if all(np.ptp(weights[labels == c]) == 0 for c in range(len(counts))):
        add_note("sample_weight is constant within each sample, so it has no effect.")
        return replace(samples, weights=None)
    return replace(samples, weights=weights)


def _refuse_combinations(samples: Samples, options: Options) -> None:
    asked = {
        "ordered": options.ordered,
        "adjust_for": options.adjust_for is not None,
        "sample_weight": samples.weights is not None,
    }
    first = next((name for name in asked if asked[name]), None)
    if first is None:
        return
    is_own = not all(isinstance(e, KernelDivergence) for e in options.estimators)
    others = asked | {
        first: False,
        "groups": samples.groups is not None and first != "sample_weight",
        "strata": samples.strata is not None,
        "Dask collections": not samples.source.is_local,
        "an estimator other than KernelDivergence": is_own,
        "direction='learned', which holds rows out": any(
            map(is_learned, options.estimators)
        ),
        "a precomputed kernel": options.is_pairwise,
        "test_size": options.test_size is not None,
    }
    for name, is_used in others.items():
        if is_used:
            raise ValueError(f"{first} cannot be combined with {name}.")


def _weighted(samples: Samples, weighting: Weighting, options: Options) -> Scheme:
    # The wild bootstrap gives each group one sign, so groups may differ in size.
    rows = read_design(
        samples.row_labels(), samples.groups, None, options.rng, thin=False
    )
    return Scheme(
        samples, WildBootstrap, replace(rows, kept=weighting.weights > 0), weighting
    )


def _report_weights(scheme: Scheme) -> None:
    assert scheme.rows is not None and scheme.weighting is not None
    design = scheme.rows.design
    by_unit = np.bincount(scheme.rows.units, scheme.weighting.weights) * 1.0
    effective = effective_sizes(by_unit, design.labels)
    what = "rows" if scheme.samples.groups is None else "groups"
    text = (
        "Rows are weighted. The effective sample sizes are "
        f"{' and '.join(f'{n:,.0f}' for n in effective)}, of "
        f"{' and '.join(f'{n:,}' for n in design.counts[0])} {what}."
    )
    if (effective < np.maximum(_FEW_EFFECTIVE, _LOW_SHARE * design.counts[0])).any():
        warn_user(f"{text} So few {what} carry the weight that p may be too small.")
    else:
        add_note(text)
