"""The monitor as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._input.arguments.atomic import all_or_nothing
from .._input.arguments.parameters import check_fraction, make_generator
from .._input.notes import add_note, collect_notes, warn_user
from .._input.reading.frames import as_narwhals, is_dask
from .._input.reading.tables import Table, check_features
from .._report.settings import settings_of
from .._report.table.figures import named_columns
from .._storage import stored
from .._typing import Floats, Seed, TableLike
from . import notes
from .history import MOST_WINDOWS, History, WindowResult
from .report import DriftReport
from .summaries import Summaries
from .windows import Clock, LocalWindows, Windows

_FEWEST_WINDOWS = 6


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

    Attributes
    ----------
    windows_ : ndarray of shape (n_windows,)
        The past windows that are kept, at most the latest 500, named as in a report.
    unusual_windows_ : ndarray
        Those of them that were set aside as far from ordinary.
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
    A fitted monitor holds up to 2,000 rows of its history, to describe alarms.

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
    ) -> None:
        self.window = window
        self.time = time
        self.alpha = alpha
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn from a history of ordinary windows.

        Parameters
        ----------
        X : array, data frame, sparse matrix or Dask collection
            The rows of at least 6 windows, and better of 1.2 / `alpha`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted monitor.
        """
        alpha = check_fraction("alpha", self.alpha)
        self._seed = int(make_generator(self.random_state).integers(2**63))
        if is_dask(X):
            validate_data(
                self,
                X._meta.reshape(0, X.shape[1]) if hasattr(X, "chunks") else X._meta,
                skip_check_array=True,
            )
        else:
            X = check_features(self, X, reset=True)
        with collect_notes() as said:
            windows = _windows_of(X, Clock.of(self.window, self.time))
            keys = _complete(windows)
            if len(keys) < _FEWEST_WINDOWS:
                raise ValueError(
                    f"The history has {len(keys)} whole windows of {self.window!r} "
                    f"(n_samples={sum(windows.sizes.values())}). At least "
                    f"{_FEWEST_WINDOWS} are needed, and {1.2 / alpha:,.0f} are advised "
                    f"at alpha={alpha:g}."
                )
            notes.note_gaps(windows.clock, keys, is_scan=False)
            summaries, values = Summaries.of(windows, keys, self._seed)
            self._clock, sizes = windows.clock, [windows.sizes[key] for key in keys]
            self._learn(summaries, keys, sizes, values, keys)
        self.notes_ = tuple(said)
        return self

    @all_or_nothing
    def partial_fit(self, X: TableLike, y: object = None) -> Self:
        """Add ordinary windows to the history. A period that it has is replaced.

        What is measured stays as ``fit`` chose it. New categories become known.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            The rows of whole windows. The first call is a ``fit``.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted monitor.
        """
        if not hasattr(self, "_history"):
            return self.fit(X)
        past, summaries, rows = self._history, self._history.summaries, []

        def take_in(key: int, window: Table) -> None:
            nonlocal summaries
            rows.append(summaries.measure(key, window))
            summaries = summaries.having_seen(window)

        with collect_notes() as said:
            windows = LocalWindows(
                self._checked(X), self._clock, int(past.keys[-1]) + 1, is_new=True
            )
            new = _complete(windows)
            windows.map(take_in, new)
            sizes = [*past.sizes, *(windows.sizes[key] for key in new)]
            self._learn(
                summaries,
                [*past.keys, *new],
                sizes,
                np.vstack([past.values, *rows]),
                new,
            )
        self.notes_ = tuple(said)
        return self

    def _learn(
        self,
        summaries: Summaries,
        keys: list[int],
        sizes: list[Any],
        values: Floats,
        new: list[int],
    ) -> None:
        history = History.of(
            summaries, np.array(keys), np.array(sizes, np.float64), values, self._seed
        )
        notes.note_history(history, self._clock, new)
        notes.note_length(history, self.alpha, may_warn=True)
        self._history: History = history
        self.windows_ = self._clock.starts(history.keys)
        self.unusual_windows_ = self.windows_[~history.is_used]

    def _checked(self, X: TableLike) -> TableLike:
        # Frames are matched by name, in any order, with errors that name the column.
        return X if as_narwhals(X) is not None else check_features(self, X, reset=False)

    def scan(self, X: TableLike, *, after: DriftReport | None = None) -> DriftReport:
        """Judge new windows. The monitor does not change.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            The rows of one or more whole windows.
        after : DriftReport, default=None
            The report on the windows just before. Slight changes then add up across
            scans, as they do within one.

        Returns
        -------
        DriftReport
            The alarms, and what changed. Print or plot it.
        """
        check_is_fitted(self)
        alpha, history, clock = (
            check_fraction("alpha", self.alpha),
            self._history,
            self._clock,
        )
        last, recent = self._carried_over(after)

        def judge(_: int, window: Table) -> WindowResult:
            nonlocal recent
            verdict = history.judge(window, recent, alpha)
            recent = verdict.recent
            return verdict

        with collect_notes() as said:
            windows = LocalWindows(
                self._checked(X), clock, last[0] + 1 if last else 0, is_new=True
            )
            if not (keys := list(windows.sizes)):
                raise ValueError("X has no rows, so there is no window to scan.")
            if last and keys[0] <= last[0]:
                raise ValueError(
                    f"X begins in {clock.name(keys[0])}, but `after` has already "
                    f"covered {clock.name(last[0])}. Scan whole windows, in order."
                )
            notes.note_gaps(clock, last + keys, is_scan=True)
            verdicts = windows.map(judge, keys)
            notes.note_last_window(windows, history.baseline.size)
            notes.note_length(history, alpha, may_warn=False)
        schema = history.summaries.reference.schema
        pvalues = np.array([verdict.pvalue for verdict in verdicts])
        by_column = np.array([verdict.column_pvalues for verdict in verdicts])
        call = f"DriftMonitor({{}}).fit(history).scan(X{', after=report' * bool(last)})"
        return DriftReport(
            windows=clock.starts(np.array(keys)),
            sizes=np.array(list(windows.sizes.values())),
            pvalues=pvalues,
            alarms=pvalues <= alpha,
            findings=tuple(verdict.findings for verdict in verdicts),
            alpha=alpha,
            notes=tuple(said),
            state={
                "monitor": self._token(),
                "last": keys[-1],
                "recent": recent.tolist(),
            },
            _columns=(*map(schema.name, range(schema.n_columns)), "(whole rows)"),
            _column_pvalues=by_column.astype(np.float32),
            _table=named_columns(schema) | {"pvalue": by_column[:, :-1].min(axis=0)},
            _settings=settings_of(call, self.get_params()),  # type: ignore[no-untyped-call]
        )

    def _token(self) -> list[int]:
        return [self._seed, len(self._history.summaries.rules)]

    def _carried_over(self, after: DriftReport | None) -> tuple[list[int], Floats]:
        """Return the last window's key, if there is one, and the recent z-scores."""
        width = len(self._history.moving_sums.followed)
        if after is None:
            return [], np.empty((0, width))
        if (
            not isinstance(after, DriftReport)
            or after.state["monitor"] != self._token()
        ):
            raise ValueError(
                "after must be a report of this monitor, made since its last fit."
            )
        return [after.state["last"]], np.reshape(after.state["recent"], (-1, width))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = (
            True
        )
        return tags


def _windows_of(X: TableLike, clock: Clock) -> Windows:
    if not is_dask(X):
        return LocalWindows(X, clock)
    from .dask_windows import DaskWindows

    return DaskWindows(X, clock)


def _complete(windows: Windows) -> list[int]:
    """Return the keys of the windows to learn from."""
    keys, clock = list(windows.sizes), windows.clock
    if (
        keys
        and clock.unit == "rows"
        and (left := windows.sizes[keys[-1]] % clock.length)
    ):
        keys.pop()
        (add_note if keys else warn_user)(
            f"The last {left:,} rows fill no window, and were left out."
            if left > 1
            else "The last row fills no window, and was left out."
        )
    if len(keys) > MOST_WINDOWS:
        add_note(f"Only the latest {MOST_WINDOWS} of {len(keys):,} windows are used.")
    return keys[-MOST_WINDOWS:]
