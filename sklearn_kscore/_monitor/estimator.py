"""The monitor as a scikit-learn estimator."""

from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._input.arguments.parameters import (
    all_or_nothing,
    check_fraction,
    check_positive,
    is_auto,
    make_generator,
)
from .._input.audit.text import audit_text
from .._input.notes import add_note, collect_notes, warn_user
from .._input.reading.columns import is_dask
from .._input.reading.streams import Stream, as_stream
from .._input.reading.tables import check_features
from .._report.settings import settings_of
from .._storage import stored
from .._typing import Seed, TableLike
from .arrivals import keys_in_time, keys_to_learn, name_gaps, warn_if_cut_short
from .calendar import FEWEST_WINDOWS, Clock, stretches
from .changes import Change
from .choosing import pooling_note
from .extending import accept, extend
from .history import History, learn, note_length, note_model
from .incidents import Incident, least_pvalue
from .intake import blanked, flattened
from .report import DriftReport
from .scanning import Scanner
from .stream_windows import StreamWindows
from .summaries import SmallSegments
from .windows import Edited, LocalWindows, Windows, watched_columns


@stored("DriftMonitor")
class DriftMonitor(BaseEstimator):
    """Learn how ordinary windows of rows vary, and alarm on one that is unusual.

    Real periods always differ, so a test against the pooled past always rejects. The
    monitor asks whether a window differs by more than windows usually do.

    Parameters
    ----------
    window : int, str or timedelta, default=1000
        A number of rows, or a duration along `time`: ``"30s"``, ``"15min"``, ``"6h"``,
        ``"1D"``, ``"1W"`` or ``"1mo"``, with any whole number. Days begin at midnight
        in the history's time zone, and weeks on Monday.
    time : name or position, default=None
        The column, or pandas index, that orders the rows. It is not watched itself.
        With None, rows are taken in the order given.
    alpha : float, default=0.01
        The rate of false alarms per window.
    random_state : int, RandomState, Generator or None, default=None
        Seeds ``fit``. A scan draws nothing.
    season : "auto", None, int, str or timedelta, default="auto"
        Which past windows are like a new one. ``"auto"`` uses weekdays, hours and
        months where the history has about three cycles and shows a pattern. You can
        also give a period, as a number of windows or a duration such as ``"7D"``.
    tolerance : float, default=0.0
        Incidents that touch a smaller share of the rows are left out of the report.
        Its ``alarms`` are not affected.
    by : name or position, default=None
        A column of segments, such as stores. Each segment's share of the rows and its
        columns are watched too, and `alpha` holds for all together. Segments with only
        a few rows in a window are pooled.
    ignore : name, position or list of them, default=None
        Columns that are not watched. New rows need not have them.

    Attributes
    ----------
    windows_ : ndarray of shape (n_windows,)
        The past windows that are kept, at most the latest 500, named as in a report.
    unusual_windows_ : ndarray
        Those of them that were set aside as far from ordinary.
    changes_ : tuple
        The lasting changes that ``fit`` found, and then those that were accepted. Each
        is a :class:`Change`.
    notes_ : tuple of str
        All that the last ``fit`` or ``partial_fit`` warned of or did to the input.
    n_features_in_ : int
        The number of columns seen in ``fit``, with `time`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    two_sample_test : Compares two tables whose rows are independent.

    Notes
    -----
    A fitted monitor holds up to 2,000 rows of its history, to describe alarms, and
    up to 2 MB of the latest rows, to which more may be added.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore import DriftMonitor
    >>> rows = np.random.default_rng(0).normal(size=(12_300, 3))
    >>> history, new = rows[:12_000], rows[12_000:]
    >>> new[100:110, 2] = -999
    >>> print(DriftMonitor(100, random_state=0).fit(history).scan(new).findings[1][0])
    x2 = -999: 10% of the rows, usually none
    """

    def __init__(
        self,
        window: Any = 1000,
        *,
        time: Any = None,
        alpha: float = 0.01,
        random_state: Seed = None,
        season: Any = "auto",
        tolerance: float = 0.0,
        by: Any = None,
        ignore: Any = None,
    ) -> None:
        self.window = window
        self.time = time
        self.alpha = alpha
        self.random_state = random_state
        self.season = season
        self.tolerance = tolerance
        self.by = by
        self.ignore = ignore

    @all_or_nothing
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn from a history of ordinary windows.

        Parameters
        ----------
        X : array, data frame, sparse matrix, LazyFrame, dataset or Dask collection
            The rows of at least 6 windows, and better of 1.2 / `alpha`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted monitor.
        """
        alpha = self._check_parameters()
        seed = int(make_generator(self.random_state).integers(2**63))
        with collect_notes() as notes:
            windows = self._read_history(X, Clock.of(self.window, self.time))
            ignored = watched_columns(windows, "ignore", self.ignore)
            if len(by := watched_columns(windows, "by", self.by)) > 1:
                raise ValueError(f"by must be one column; got {self.by!r}. Join them.")
            if set(by) & set(ignored):
                raise ValueError(f"by={self.by!r} is also among the columns to ignore.")
            if len(ignored) + (self.time is not None) == len(windows.names):
                raise ValueError("ignore leaves no column to watch.")
            windows = Edited(windows, partial(blanked, ignored))
            if len(keys := keys_to_learn(windows)) < FEWEST_WINDOWS:
                raise ValueError(
                    f"The history has {len(keys)} whole windows of {self.window!r} "
                    f"(n_samples={sum(windows.sizes.values())}). At least "
                    f"{FEWEST_WINDOWS} are needed, and {1.2 / alpha:,.0f} are advised "
                    f"at alpha={alpha:g}."
                )
            segments = by[0] if by else None
            history, changes = learn(windows, keys, self.season, seed, segments)
            history.unwatched = tuple(ignored)
            if not history.clock.is_dated and keys[-1] + 1 in windows.sizes:
                (rest,) = windows.map(lambda _, rows: rows, [keys[-1] + 1])
                history.waiting = rest.take(slice(None))
            gaps = [(a[-1] + 1, b[0] - 1) for a, b in pairwise(stretches(keys))]
            if gaps:
                add_note(name_gaps(history.clock, gaps))
            note_model(history, changes, is_auto(self.season))
            self._keep(history, tuple(changes))
        self.notes_ = tuple(notes)
        return self

    @all_or_nothing
    def partial_fit(self, X: TableLike, y: object = None) -> Self:
        """Add rows to the history, in any batches. Rows that it has count once.

        A broken window is set aside, so that it does not hide the next one. A fault
        never becomes normal, unless you :meth:`accept` it. New categories are added to
        what is measured, which otherwise stays as ``fit`` chose it.

        Parameters
        ----------
        X : array, data frame, sparse matrix, LazyFrame or dataset
            Any rows, also late ones. The first call is a ``fit``.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted monitor.
        """
        if not hasattr(self, "_history"):
            return self.fit(X)
        alpha, past = self._check_parameters(), self._history
        with collect_notes() as notes:
            n_waiting = 0 if past.waiting is None else len(past.waiting)
            windows = self._read_new(X, int(past.keys[-1]) + 1, n_waiting)
            keys, faults = keys_in_time(past, windows, [])
            for text, _ in faults:
                warn_user(f"Some rows were not learned: {text}.")
            if keys:
                self._keep(extend(past, windows, keys, alpha), self.changes_)
        self.notes_ = tuple(notes)
        return self

    @all_or_nothing
    def accept(self, incident: Incident) -> Self:
        """Close an incident, and take what it shows for the new normal.

        What it moved is learned anew from its start, and is judged again once seven
        windows show it. Other incidents go on.

        Parameters
        ----------
        incident : Incident
            One of the ``incidents`` in a report of this monitor.

        Returns
        -------
        self
            The monitor. Save it again.
        """
        check_is_fitted(self)
        history = self._history
        if not isinstance(incident, Incident):
            raise TypeError(
                f"accept takes one of report.incidents; got {incident!r:.60}."
            )
        if any(finding.kind in ("time", "replay") for finding in incident.findings[:1]):
            raise ValueError(
                "Rows that repeat, or whose time is wrong, cannot become normal. The "
                "incident ends when they stop coming."
            )
        if incident._seed != history.seed:
            raise ValueError(
                "The incident must be from a report of this monitor, made since its "
                "last fit. Scan the rows again."
            )
        if incident._identity not in history.accepted:
            start, findings = incident._places[0], incident.findings
            change = Change.at(history.clock, start, least_pvalue(findings), findings)
            history = accept(history, incident, self._check_parameters())
            with collect_notes():
                self._keep(history, (*self.changes_, change))
        return self

    def _check_parameters(self) -> float:
        """Check those that may be set anew after `fit`, and return `alpha`."""
        if check_positive("tolerance", self.tolerance, allow_zero=True) > 1:
            raise ValueError(
                "tolerance must be a share of the rows, from 0 to 1; got "
                f"{self.tolerance!r}."
            )
        return check_fraction("alpha", self.alpha)

    def _read_history(self, X: TableLike, clock: Clock) -> Windows:
        if isinstance(X := _small_or_streamed(X), Stream):
            check_features(self, next(iter(X)), reset=True)
            return StreamWindows(X, clock)
        if not is_dask(X):
            return LocalWindows(check_features(self, X, reset=True), clock)
        from .dask_windows import DaskWindows

        is_array = isinstance(X._meta, np.ndarray)
        empty = X._meta.reshape(0, X.shape[1]) if is_array else X._meta
        validate_data(self, empty, skip_check_array=True)
        return DaskWindows(X, clock)

    def _read_new(self, X: TableLike, key: int, n_waiting: int = 0) -> LocalWindows:
        X, clock = _small_or_streamed(X), self._history.clock
        n_before, n_rows = key * clock.length + n_waiting, getattr(X, "shape", [1])[0]
        if isinstance(X, Stream):
            return StreamWindows(X, clock, n_before, is_new=True)
        if not hasattr(X, "columns") or is_dask(X):
            X = check_features(self, X, reset=False) if is_dask(X) or n_rows else X
            return LocalWindows(X, clock, n_before, is_new=True)
        try:  # frames are matched by name, whichever columns they have
            return LocalWindows(flattened(X), clock, n_before, is_new=True)
        except (TypeError, ValueError) as error:
            windows = LocalWindows([], clock)
            windows.untimed = n_rows, f"the table cannot be read. {error}".rstrip(".")
            return windows

    def _keep(self, history: History, changes: tuple[Change, ...]) -> None:
        reference = history.summaries.reference
        audit_text(reference, np.zeros(len(reference), np.intp), None)
        note_length(history, self.alpha, may_warn=True)
        self._history: History = history
        self.changes_: tuple[Change, ...] = changes
        self.windows_ = history.clock.starts(history.keys)
        self.unusual_windows_ = self.windows_[~history.is_used | (history.leads != 0)]

    def scan(
        self, X: TableLike, *, after: DriftReport | None = None, until: Any = None
    ) -> DriftReport:
        """Judge new windows. The monitor does not change.

        Parameters
        ----------
        X : array, data frame, sparse matrix, LazyFrame or dataset
            Any rows. They are added to those of their windows that came earlier. With
            `until`, there may be none.
        after : DriftReport, default=None
            The report on the windows just before. Slight changes, incidents and gaps
            then carry on across scans, as they do within one.
        until : datetime, date or ISO text, default=None
            The time up to which rows should have arrived. A window that ended by then
            and has no rows is an incident, unless such windows are usual. A later one
            is judged when it has ended, or has most of its rows.

        Returns
        -------
        DriftReport
            The incidents, the alarms, and what changed. Print or plot it.
        """
        check_is_fitted(self)
        alpha, history = self._check_parameters(), self._history
        clock, schema = history.clock, history.summaries.reference.schema
        stop = None if until is None else clock.complete_before(until)
        token = after.state["monitor"] if isinstance(after, DriftReport) else None
        if after is not None and token != history.token:
            raise ValueError(
                "after must be a report of this monitor, made since its last fit."
            )
        scanner = Scanner(history, alpha, {} if after is None else after.state)
        last = scanner.last
        with collect_notes() as notes:
            windows = self._read_new(X, 0 if last is None else last + 1)
            if not (windows.sizes or windows.untimed[0]) and stop is None:
                raise ValueError(
                    "X has no rows, so there is no window to scan. If rows were due, "
                    "pass the time as `until` to report that they are missing."
                )
            due = [key for key in (last, stop) if key is not None]
            keys, faults = keys_in_time(history, windows, due or None)
            scanner.scan(windows, keys, stop)
            for fault in faults:
                scanner.add_fault(*fault)
            if scanner.missing:
                gaps = [run[[0, -1]] for run in stretches(scanner.missing)]
                warn_user(name_gaps(clock, gaps))
            judged, latest = scanner.judged, max(windows.sizes, default=None)
            if judged and stop is None and (key := max(judged)) == latest:
                warn_if_cut_short(history, windows, judged[key][0])
            note_length(history, alpha, may_warn=False)
            for rule in history.summaries.rules:
                if isinstance(rule, SmallSegments):
                    add_note(pooling_note(schema.name(rule.subject), len(rule.large)))
        given = {"X": X, "after=report": after, "until=until": until}
        arguments = ", ".join(k for k, value in given.items() if value is not None)
        call = f"DriftMonitor({{}}).fit(history).scan({arguments})"
        settings = settings_of(call, self.get_params())  # type: ignore[no-untyped-call]
        return scanner.report(self.tolerance, tuple(notes), settings)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        given = tags.input_tags
        given.sparse = given.allow_nan = given.string = True
        return tags


def _small_or_streamed(X: TableLike) -> TableLike:
    return X.in_memory() if isinstance(X := as_stream(X), Stream) else X
