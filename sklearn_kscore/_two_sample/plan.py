"""Decide, once, what a test will run: the layout, the resampler and the statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from .. import _limits as limits
from .._core.kernels.directions import landmark_count, require_kernel_memory
from .._core.memory import require_memory
from .._core.permutation.labelings import UnitDesign
from .._design.design import Design, read_design, warn_if_alpha_is_out_of_reach
from .._design.resampling import OrbitResampler, Resampler, resampler_of
from .._divergence import KernelDivergence
from .._features.context import Context
from .._features.maps import Pilot
from .._input.arguments.ids import read_ids
from .._input.arguments.settings import check_gram, is_learned, read_direction
from .._input.notes import note_left_out
from .._input.reading.encoding import TablePreparation, is_plain
from .._input.reading.tables import Table
from .._report.findings.ahead import Ahead
from .._report.table.measure import ColumnTable
from .._sources.balance import Balance
from .._sources.chunks import pilot_capacity
from .._sources.designs import lay_out_design, lay_out_runs
from .._sources.layout import Layout
from .._sources.lazy import LazySource
from .._sources.samples import Samples
from .._typing import Floats, Ints, TableLike
from . import predictors
from .explain.cross_fit import Effect
from .explain.effect import (
    EffectRequest,
    effect_of_panel,
    effect_of_pipeline,
    effect_on_held_out,
    effect_on_pilot,
)
from .fitting import Trainer, is_search, last_step
from .options import Options, is_refitted
from .scheme import Scheme, choose_scheme
from .statistics.base import Statistic
from .statistics.binned_divergence import binned_divergences, with_landmarks
from .statistics.classifier import HeldOut
from .statistics.divergence import (
    RefittedDivergence,
    member_names,
    place_divergences,
    rowwise_divergences,
)
from .statistics.panel import MEMBERS, Member, build_panel
from .statistics.search import ColumnSearch, Search
from .statistics.workspace import Workspace

# The number of landmarks in the default test, a time budget.
_PANEL_LANDMARKS = 256
# Above this many rows, summing them in bins starts to save time.
_PANEL_UNBINNED_ROWS = 2000
# From this many rows in each sample, the labelings of an orbit are as unlike as any.
_ORBIT_ROWS = 128
# Above this many rows the landmarks are halved, or they would take most of the time.
_MANY_ROWS = 200_000
# The most cosines that describe a column's shape in the default test. It is empirical.
_PANEL_SHAPE_TERMS = 16
# The same for the columns' p-values beside a user's estimator. These are enough for
# skew and two modes, and more would take as long as the estimator itself.
_COLUMN_SHAPE_TERMS = 4
# By convention, half of the rows train a classifier and the other half test it.
_HELD_OUT_SHARE = 0.5


@dataclass(frozen=True)
class Plan:
    """All that one test will do.

    Attributes
    ----------
    samples, layout : the rows as they are tested, and those that take part.
    statistics, resampler : what the p-value is computed from.
    estimate_effect : gives the effect size and every row's score.
    fit_predictor : gives a classifier, from each statistic's -log p.
    encodes_text : false if text goes to the user's estimator as it is.
    search : that for the columns and findings, if it shares the statistics' features.
    late_search : else gives it once the verdict is known. Without a rejection it
        leaves out the slices, which would take longer than the test.
    width : the cells per labeling that shared features take.
    kernel_columns : the rows that the predictor needs a precomputed kernel with, if
        not all.
    context : the pilot with its strata or covariates, if there are any.
    is_thinned : whether groups were thinned, which the observed labels decided.
    columns : gives the table of columns, if it is wanted and the samples are two.
    covariates : the positions of the columns that are adjusted for.
    doubt : why a rejection could not be trusted, if the level cannot be held.
    ahead : what the test's pass measured for the findings, if rows are not in memory.
    """

    samples: Samples
    layout: Layout
    statistics: Sequence[Statistic]
    resampler: Resampler
    estimate_effect: Callable[[np.random.Generator, EffectRequest], tuple[Effect, Any]]
    fit_predictor: Callable[[Floats, np.random.Generator], Any]
    encodes_text: bool = True
    search: Search | None = None
    late_search: Callable[[bool], ColumnSearch] | None = None
    width: int = 1
    kernel_columns: Ints | None = None
    context: Context | None = None
    is_thinned: bool = False
    columns: ColumnTable | None = None
    covariates: tuple[int, ...] = ()
    doubt: str = ""
    ahead: Ahead | None = None


@dataclass
class Planner:
    """Makes the plan. `members`, `resample` and `scheme` override what it chooses.

    Of a scheme with several scores, it plans for the first.
    """

    samples: Samples
    options: Options
    with_columns: bool = False
    members: Sequence[Member] = MEMBERS
    resample: Callable[[UnitDesign], Resampler] | None = None
    scheme: Scheme | None = None

    def __post_init__(self) -> None:
        self._scheme = self.scheme or choose_scheme(self.samples, self.options)
        self.samples, self._rows = self._scheme.samples, self._scheme.rows
        self.with_columns &= not self.options.is_pairwise
        self._columns: ColumnTable | None = None
        self.resample_design = self.resample or partial(
            resampler_of, is_exchangeable=not self.options.ordered
        )

    def plan(self) -> Plan:
        """Choose the way of testing from the estimator, and prepare it."""
        options, scheme = self.options, self._scheme
        n_members = len(options.estimators) or len(self.members)
        require_memory(
            8.0 * (4 * n_members + 8) * options.n_resamples,
            f"Keeping the statistics of n_resamples={options.n_resamples:,}",
            "Use fewer resamples.",
        )
        first = next(iter(options.estimators), None)
        if options.is_pairwise and not isinstance(first, FrozenEstimator):
            self._require_rows_in_memory()
            check_gram(self.samples.table().values)
        # A pipeline or a kernel matrix needs labelings, which the bootstrap lacks.
        needs_labels = isinstance(first, Pipeline) or options.is_pairwise
        is_held_out = (
            options.test_size is not None
            or not all(map(is_refitted, options.estimators))
            or (needs_labels and bool(self._rows and self._rows.weighting))
        )
        if is_held_out:
            plan = self._held_out()
        elif first is None:
            plan = self._panel()
        elif isinstance(first, Pipeline):
            plan = self._refit(first)
        else:
            plan = self._divergences()
        if self.with_columns and plan.search is None:
            context = scheme.context(plan.layout)
            late = partial(self._search_after, plan.layout, context)
            plan = replace(plan, context=context, late_search=late)
        warn_if_alpha_is_out_of_reach(
            plan.resampler.design,
            options.n_resamples,
            options.alpha,
            one_sided=is_held_out,
        )
        return replace(
            plan,
            is_thinned=bool(self._rows and self._rows.is_thinned),
            columns=self._columns,
            covariates=tuple(scheme.covariates[1]) if scheme.covariates else (),
            doubt=scheme.doubt,
        )

    def _panel(self) -> Plan:
        samples, options = self.samples, self.options
        rows, n_rows = self._read_rows(is_exact=options.n_landmarks is None)
        # Each further sample costs as much again, so landmarks take over sooner.
        most_exact = limits.PANEL_EXACT_ROWS // max(len(samples.sizes) // 3, 1) ** 0.5
        n_landmarks = landmark_count(
            options.n_landmarks,
            n_rows,
            _PANEL_LANDMARKS,
            max(most_exact, _PANEL_LANDMARKS),
        )
        if options.n_landmarks == "auto" and n_rows > _MANY_ROWS:
            n_landmarks = _PANEL_LANDMARKS // 2
        require_kernel_memory(n_rows, n_landmarks)
        _refuse_too_wide(samples, n_rows)
        limit = np.inf if n_landmarks is None else _PANEL_UNBINNED_ROWS
        layout = self._lay_out(rows, limit)
        pilot = Pilot(
            layout.pilot, shape_terms=_PANEL_SHAPE_TERMS, n_landmarks=n_landmarks
        )
        resampler = self.resample_design(layout.design)
        design = layout.design
        counts = design.counts
        is_plain = type(resampler) is Resampler and len(counts) == design.n_free == 1
        fewest = counts.min() if design.scores is None else counts.sum() / 2
        if is_plain and layout.is_rowwise and fewest >= _ORBIT_ROWS:
            resampler = OrbitResampler(design, resampler.is_exact)
        context = self._scheme.context(layout)
        space = Workspace(layout, pilot, resampler, context, self._for_findings(layout))
        statistics = build_panel(space, self.members)
        search = Search(space) if self.with_columns else None
        space.add_up()
        note_left_out(pilot.left_out)
        return Plan(
            samples,
            layout,
            statistics,
            resampler,
            partial(effect_of_panel, layout, resampler, statistics),
            partial(predictors.strongest_kernel, samples, layout, statistics),
            search=search,
            width=space.width,
            context=context,
            ahead=space.ahead,
        )

    def _for_findings(self, layout: Layout) -> Balance | None:
        """Return the rows' weights, if the findings should share the test's pass."""
        samples, source = self.samples, layout.source
        is_lazy = isinstance(source, LazySource) and source.has_values
        is_plain = samples.strata is None and layout.design.n_rows == layout.n_rows
        is_plain &= layout.weights is None
        if is_lazy and is_plain and self._columns and not layout.is_whole:
            return Balance.of(samples, layout)
        return None

    def _divergences(self) -> Plan:
        samples, options = self.samples, self.options
        estimators = [
            clone(e).set_params(n_landmarks=options.n_landmarks)
            if e.n_landmarks == "auto" and not options.is_pairwise
            else e
            for e in options.estimators
        ]
        settings = list(map(read_direction, estimators))
        # Up to this many rows, every labeling gets a direction of its own.
        limit: float = pilot_capacity(samples.source.width)
        if options.is_pairwise or any(s.n_landmarks is None for s in settings):
            limit = np.inf
        elif any(s.direction == "svm" for s in settings):
            limit = limits.EXACT_ROWS
        rows, n_rows = self._read_rows(options.n_landmarks is None or limit == np.inf)
        layout = self._lay_out(rows, limit)
        on_pilot = resampler = self.resample_design(layout.design)
        # A direction separates the rows that it was fitted on, and the wild bootstrap
        # cannot refit it. So weighted rows take the path that holds some out.
        if n_rows <= limit and layout.weights is None:
            placed = place_divergences(estimators, settings, layout, options.rng)
            statistics = rowwise_divergences(placed, layout)
        else:
            settings = [with_landmarks(s, layout) for s in settings]
            placed = place_divergences(estimators, settings, layout, options.rng)
            statistics, design = binned_divergences(placed, layout, options.rng)
            if design is not layout.design:
                resampler = self.resample_design(design)
        names = member_names(options.estimators)
        for statistic, name, member in zip(statistics, names, placed, strict=True):
            statistic.name, statistic.witnesses = name, [member]
        return Plan(
            samples,
            layout,
            statistics,
            resampler,
            partial(effect_on_pilot, layout, on_pilot, statistics),
            partial(
                predictors.strongest_divergence, samples, layout, estimators, placed
            ),
        )

    def _refit(self, pipeline: Pipeline) -> Plan:
        samples, rng = self.samples, self.options.rng
        rows, layout = self._lay_out_local_rows()
        trainer = Trainer.of(pipeline, samples.joined(), samples, rng)
        # In random order, a step that depends on the order treats all labelings alike.
        positions = rng.permutation(np.flatnonzero(rows.kept))
        shuffled = rows.take(positions)
        return Plan(
            samples,
            layout,
            [RefittedDivergence(trainer, positions, shuffled.units)],
            self.resample_design(shuffled.design),
            partial(
                effect_of_pipeline, trainer, rows, self.resample_design(rows.design)
            ),
            partial(predictors.whole_pipeline, trainer, rows.labels),
            encodes_text=False,
        )

    def _held_out(self) -> Plan:
        samples, options = self.samples, self.options
        rows, layout = self._lay_out_local_rows()
        classifiers, X = self._classifiers()
        trainers = [
            Trainer.of(e, X, samples, options.rng) for e in classifiers.values()
        ]
        share = options.test_size or _HELD_OUT_SHARE
        held_out = HeldOut(trainers, rows, share, options.rng)
        resampler = self.resample_design(held_out.layout.design)
        is_cut = options.is_pairwise and len(held_out.training)
        return Plan(
            samples,
            layout,
            held_out.statistics(list(classifiers)),
            resampler,
            partial(effect_on_held_out, held_out, resampler),
            partial(predictors.strongest_classifier, held_out),
            encodes_text=isinstance(X, Table),
            kernel_columns=held_out.training if is_cut else None,
        )

    def _classifiers(self) -> tuple[dict[str, Any], TableLike]:
        """Return the classifiers by name, and the table in the form that they take."""
        samples, estimators = self.samples, self.options.estimators
        if not estimators:
            stand_ins = {
                "distribution": ("common", "means"),
                "distribution, own units": ("own", "means"),
                "distribution, decorrelated": ("common", "fisher"),
            }
            return {
                name: make_pipeline(
                    TablePreparation(view),
                    KernelDivergence(direction, n_landmarks=self.options.n_landmarks),
                )
                for name, (view, direction) in stand_ins.items()
            }, samples.table()
        first = estimators[0]
        names = [f"held-out {type(last_step(first)).__name__}"]
        if isinstance(first, KernelDivergence):
            names = member_names(estimators)
        inner = first.estimator if is_search(first) else first
        are_plain = map(is_plain, samples.tables)
        takes_table = all(map(is_learned, estimators)) or all(are_plain)
        if isinstance(inner, KernelDivergence) and not takes_table:
            prepared = [make_pipeline(TablePreparation(), e) for e in estimators]
            return dict(zip(names, prepared, strict=True)), samples.table()
        return dict(zip(names, estimators, strict=True)), samples.joined()

    def _search_after(
        self, layout: Layout, context: Context | None, reject: bool
    ) -> ColumnSearch:
        pilot = Pilot(layout.pilot, shape_terms=_COLUMN_SHAPE_TERMS)
        space = Workspace(layout, pilot, self.resample_design(layout.design), context)
        search = Search(space) if reject else ColumnSearch(space)
        space.add_up()
        note_left_out(pilot.left_out)
        return search

    def _require_rows_in_memory(self) -> None:
        if not self.samples.source.is_local:
            raise ValueError(
                "With rows that are not in memory, as on Dask, estimator must be None "
                "or KernelDivergence members, without test_size or a precomputed "
                "kernel. For any other, load the samples or a random part of them."
            )

    def _lay_out(self, rows: Design | Layout | None, limit: float) -> Layout:
        samples, options, scheme = self.samples, self.options, self._scheme
        layout = (
            rows
            if isinstance(rows, Layout)
            else lay_out_design(samples.source, rows, limit, options.rng)
        )
        if samples.groups is not None:
            ids = samples.ids_at(samples.groups, layout.positions)
            layout = replace(layout, groups=read_ids(ids, len(ids), "groups")[0])
        if scheme.rows and (scores := scheme.rows.design.scores) is not None:
            return replace(layout, design=replace(layout.design, scores=scores[:, :1]))
        if self.with_columns and len(samples.sizes) == 2:
            self._columns = ColumnTable(
                samples, layout, options.ordered, scheme.covariates
            )
        return layout

    def _lay_out_local_rows(self) -> tuple[Design, Layout]:
        self._require_rows_in_memory()
        rows = self._design()
        return rows, self._lay_out(rows, pilot_capacity(self.samples.source.width))

    def _read_rows(self, is_exact: bool) -> tuple[Design | Layout | None, int]:
        """Return each row's place in the design, and the number of rows that take part.

        Many independent rows, in one table per sample, need no design by row, which is
        then None. Rows whose groups or strata are not in memory get their layout at
        once.
        """
        samples, n_rows = self.samples, sum(self.samples.sizes)
        if is_exact:
            require_kernel_memory(n_rows, None)
        elif samples.labels is None and n_rows > pilot_capacity(samples.source.width):
            if samples.groups is samples.strata is self._rows is None:
                return None, n_rows
            if samples.runs and (layout := lay_out_runs(samples, self.options.rng)):
                return layout, n_rows
        rows = self._design()
        return rows, int(rows.kept.sum())

    def _design(self) -> Design:
        samples = self.samples.by_row()
        self._rows = rows = self._rows or read_design(
            samples.row_labels(), samples.groups, samples.strata, self.options.rng
        )
        counts = rows.design.counts
        is_compared = counts[np.count_nonzero(counts, axis=1) > 1].any(axis=0)
        if len(samples.sizes) > 2 and not is_compared.all():
            raise ValueError(
                f"Sample {is_compared.argmin()} shares no stratum with another sample, "
                "so it cannot be compared. Leave it out."
            )
        return rows


def _refuse_too_wide(samples: Samples, n_rows: int) -> None:
    width = samples.source.width
    if (held := min(n_rows, pilot_capacity(width))) * width > limits.PANEL_CELLS:
        raise ValueError(
            f"The default test holds {held:,} rows of {width:,} numbers and categories "
            f"at once, and its limit is {limits.PANEL_CELLS:,} cells. Test fewer "
            "rows, or reduce the columns without labels, for example by a random "
            "projection."
        )
