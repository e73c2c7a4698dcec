"""Run a test: choose the method, evaluate it on all labelings, and combine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed

from .._core.directions import EXACT_ROWS, landmark_count, require_kernel_memory
from .._core.labelings import Design
from .._core.memory import require_memory
from .._core.pvalues import merge_ties, rank_pvalues
from .._core.sums import Labelings
from .._input.design import RowDesign, read_design, warn_if_alpha_is_out_of_reach
from .._input.settings import check_gram
from .._typing import Floats, Ints
from .data.layout import lay_out, pilot_capacity
from .data.samples import Samples
from .options import Options
from .progress import track
from .resampling.combiners import combine, log_evidence
from .statistics.base import Method
from .statistics.binned_divergence import BinnedDivergenceTest
from .statistics.classifier import HeldOutTest
from .statistics.columns import ColumnTest
from .statistics.divergence import DivergenceTest, rowwise_limit
from .statistics.panel import MEMBERS, PanelTest
from .statistics.refit import RefitTest

BATCH_CELLS = 2**22
# Products are at full speed by this width, and narrower arrays are reused, not new.
_WIDEST_BATCH = 256
_REFITS_PER_TASK = 16
_PANEL_LANDMARKS = 256


@dataclass(frozen=True)
class Outcome:
    """A test's verdict, and what is needed to explain it."""

    method: Method
    columns: ColumnTest | None
    statistics: Floats  # the observed labeling's first
    member_pvalues: dict[str, float]
    evidence: Floats
    n_thinned: int

    @property
    def pvalue(self) -> float:
        """The share of labelings whose statistic is at least the observed one."""
        return float(np.mean(self.statistics >= self.statistics[0]))

    @property
    def is_exhaustive(self) -> bool:
        """Whether every labeling was tried."""
        return len(self.statistics) == self.method.design.n_labelings


def run_test(
    samples: Samples, options: Options, *, with_columns: bool = False
) -> Outcome:
    """Compute the p-value and, if asked, test the columns on the same labelings."""
    n_members = len(options.estimators) or len(MEMBERS)
    require_memory(
        8.0 * (4 * n_members + 8) * options.n_resamples,
        f"Keeping the statistics of n_resamples={options.n_resamples:,}",
        "Use fewer resamples.",
    )
    rows = _read_rows(samples, options)
    method = _choose_method(samples, rows, options)
    warn_if_alpha_is_out_of_reach(
        method.design,
        options.n_resamples,
        options.alpha,
        one_sided=options.path == "held-out",
    )
    columns = None
    if with_columns and not options.is_pairwise:
        columns = method.columns or ColumnTest.of(method.layout)

    values = _evaluate(method, columns, options)
    slacks = np.broadcast_to(method.slack(values), values.shape)
    merged = np.array([merge_ties(*pair) for pair in zip(values, slacks, strict=True)])
    return Outcome(
        method,
        columns,
        combine(merged, method.weights, options.combine, options.rng),
        {
            name: float(rank_pvalues(row)[0])
            for name, row in zip(method.names, merged, strict=True)
        },
        np.array([log_evidence(row)[0] for row in merged]),
        0 if rows is None else int(np.count_nonzero(~rows.kept)),
    )


def _read_rows(samples: Samples, options: Options) -> RowDesign | None:
    """Return each row's place in the design; None if Dask's rows need none."""
    is_plain = samples.groups is None and samples.strata is None
    is_exact = options.n_landmarks is None or (
        options.path == "divergences" and rowwise_limit(options, 0) == np.inf
    )
    n_rows = sum(samples.sizes)
    if is_exact and options.path in ("panel", "divergences"):
        require_kernel_memory(n_rows, None)
    if not samples.source.is_local:
        if options.path not in ("panel", "divergences") or options.is_pairwise:
            raise ValueError(
                "With Dask collections, estimator must be None or KernelDivergence "
                "members, without test_size or a precomputed kernel. For any other "
                "estimator, compute the samples or a random part of them."
            )
        if is_plain and not is_exact and n_rows > pilot_capacity(samples.source.width):
            return None
    rows = read_design(
        samples.row_labels(), samples.groups, samples.strata, options.rng
    )
    counts = rows.design.counts
    is_compared = counts[np.count_nonzero(counts, axis=1) > 1].any(axis=0)
    if len(is_compared) > 2 and not is_compared.all():
        raise ValueError(
            f"Sample {is_compared.argmin()} shares no stratum with another sample, so "
            "it cannot be compared. Leave it out."
        )
    return rows


def _choose_method(
    samples: Samples, rows: RowDesign | None, options: Options
) -> Method:
    source, rng = samples.source, options.rng
    n_rows = sum(samples.sizes) if rows is None else int(rows.kept.sum())
    capacity = pilot_capacity(source.width)
    if options.is_pairwise and not isinstance(options.estimators[0], FrozenEstimator):
        check_gram(samples.table().values)

    if options.path == "panel":
        n_landmarks = landmark_count(options.n_landmarks, n_rows, _PANEL_LANDMARKS)
        require_kernel_memory(n_rows, n_landmarks)
        layout = lay_out(
            source, rows, np.inf if n_landmarks is None else EXACT_ROWS, rng
        )
        return PanelTest(layout, n_landmarks)
    if options.path == "divergences":
        limit = rowwise_limit(options, capacity)
        layout = lay_out(source, rows, limit, rng)
        return (DivergenceTest if n_rows <= limit else BinnedDivergenceTest)(
            samples, layout, options
        )
    assert rows is not None
    layout = lay_out(source, rows, capacity, rng)
    return (RefitTest if options.path == "refit" else HeldOutTest)(
        samples, rows, layout, options
    )


def _batches(design: Design, size: int, what: str, options: Options) -> Iterable[Ints]:
    batches = design.batches(options.n_resamples, options.rng, size)
    return track(
        batches, -(-design.n_draws(options.n_resamples) // size), what, options.verbose
    )


def _batch_size(design: Design, *widths: int) -> int:
    return int(
        np.clip(BATCH_CELLS // max(len(design.labels), *widths), 1, _WIDEST_BATCH)
    )


def _evaluate(method: Method, columns: ColumnTest | None, options: Options) -> Floats:
    """Return every member's value on every labeling, and feed the columns' test."""
    design = method.design
    shares = columns is not None and columns.layout.design is design
    size = _batch_size(design, method.width, columns.width if columns and shares else 1)

    def batches(size: int) -> Iterator[Labelings]:
        for labels in _batches(design, size, "Labelings", options):
            batch = Labelings(design, labels, method.dtype)
            if columns is not None and shares:
                is_alike = columns.dtype is method.dtype
                columns.update(
                    batch if is_alike else Labelings(design, labels, columns.dtype)
                )
            yield batch

    if method.refit is None:
        parts = [method.statistics(batch) for batch in batches(size)]
    else:
        tasks = map(delayed(method.refit), batches(min(size, _REFITS_PER_TASK)))
        parts = Parallel(options.n_jobs)(tasks)
    if columns is not None and not shares:
        own = columns.layout.design
        for labels in _batches(
            own, _batch_size(own, columns.width), "Columns", options
        ):
            columns.update(Labelings(own, labels, columns.dtype))
    return np.concatenate(parts, axis=1)
