"""Add rows to a history, decide which windows are broken, and accept an incident.

Each decision is a function of the windows before it, so batches make no difference.

A broken window is set aside. Once a fault has lasted, the forecast needs the newer
windows. They are then used, but with stand-ins for the summaries that the fault
touches. Those keep alarming, until the data return or a person accepts them.
"""

from dataclasses import replace

import numpy as np

from .._input.notes import add_note
from .._input.reading.alignment import stack_tables
from .._typing import Bools, Floats, Ints
from .calendar import FEWEST_WINDOWS, LASTING, MOST_WINDOWS
from .changes import CLEAR_EVIDENCE
from .forecast import ForecastErrors, Series
from .history import History, Replays, excuse, warn_of_broken, with_reference
from .incidents import STILL_OUT, Incident
from .pieces import SUMMED, Received, add_piece, measured, row_hashes, within_budget
from .summaries import Unseen
from .windows import Window, Windows

# A batch with this many distinct rows does not come twice by chance.
_TELLING = 20


def extend(
    history: History, windows: Windows, keys: list[int], alpha: float
) -> History:
    """Add the rows of some windows."""
    summaries, is_dated = history.summaries, history.clock.is_dated
    olds = {key: history.record(key) for key in keys}

    def take_in(key: int, piece: Window) -> tuple[Window, frozenset[int]] | None:
        return add_piece(summaries, olds[key], history.conformed(piece)[0])

    found = zip(keys, windows.map(take_in, keys), strict=True)
    pieces = {key: piece for key, piece in found if piece}
    if n_known := len(keys) - len(pieces):
        add_note(f"The rows of {n_known:,} of the windows had been learned already.")
    if pieces and not is_dated:
        history, pieces = _whole_windows(history, pieces)
    if not pieces:
        return history
    # Categories are learned window by window, so the later ones are measured again.
    start = max(min(pieces), history.fitted + 1)
    later = [key for key in history.keys.tolist() if key >= start]
    records = [history.received.get(key) for key in later]
    if later and all(record and record.rules for record in records):
        summaries = replace(summaries, rules=history.received[later[0]].rules)
        for key in set(later) - set(pieces):
            olds[key] = record = history.received[key]
            pieces[key] = summaries.matched(record.window), record.prints
    new: dict[int, Received] = {}
    is_learned = history.keys <= history.fitted
    for key in sorted(pieces):
        (rows, prints), rules = pieces.pop(key), summaries.rules
        summaries = summaries.watching(rows, history.values[is_learned])
        record = measured(summaries, olds[key], rows, prints)
        is_whole = is_dated and record.rows is not None
        new[key] = replace(record, rules=rules) if is_whole else record.sums
        summaries = summaries.having_seen(rows)
    history = _with_windows(replace(history, summaries=summaries), new)
    history = _decided(history, new, alpha)
    warn_of_broken(history, history.fit(), keys)
    return history


def _whole_windows(
    history: History, pieces: dict[int, tuple[Window, frozenset[int]]]
) -> tuple[History, dict[int, tuple[Window, frozenset[int]]]]:
    """Complete the window of rows that was waiting, and let the last one wait."""
    hashes = np.concatenate([row_hashes(w, is_timed=False) for w, _ in pieces.values()])
    mark, batches = int(hashes.sum()), history.batches
    if len(np.unique(hashes)) >= _TELLING:
        if mark in batches:
            add_note("These rows had been learned already.")
            return history, {}
        batches = (*batches, mark)[-SUMMED:]
    first, last, waiting = min(pieces), max(pieces), None
    if history.waiting is not None:
        earlier = history.summaries.matched(history.waiting)
        rows = stack_tables([earlier, pieces[first][0]])
        window = Window(rows.values, rows.schema, np.arange(len(rows)) * 1.0)
        pieces[first] = window, frozenset()
    if len(pieces[last][0]) < history.clock.length:
        waiting = pieces.pop(last)[0].take(slice(None))
    return replace(history, waiting=waiting, batches=batches), pieces


def _with_windows(history: History, new: dict[int, Received]) -> History:
    """Insert or replace some windows, which count as ordinary so far."""
    records = list(new.values())
    sizes, values = [r.size for r in records], [r.values for r in records]
    series = history.series.then(Series.of(history.clock, list(new), sizes, values))
    from_end = np.unique(series.keys[::-1], return_index=True)[1]
    kept = len(series.keys) - 1 - from_end
    return replace(
        history,
        sketches=np.vstack([history.sketches, *(r.sketch for r in records)])[kept],
        is_used=np.r_[history.is_used, np.ones(len(new), bool)][kept],
        leads=np.r_[history.leads, np.zeros(len(new), np.intp)][kept],
        received=history.received | new,
        **series.take(kept)._asdict(),
    )


def _decided(history: History, changed: dict[int, Received], alpha: float) -> History:
    """Judge the windows that `changed` and the later ones, in their order."""
    keys, leads, end = history.keys, history.leads, None
    is_due = np.isin(keys, list(changed)) | (keys > max(min(changed), history.fitted))
    for i in np.flatnonzero(is_due & np.isin(keys, list(history.received))).tolist():
        key, record = int(keys[i]), history.received[int(keys[i])]
        history.is_used[i] = False
        # The forecast is learned anew every few windows, to bound the time.
        anchor = max(key // LASTING * LASTING, history.fitted + 1)
        stop = max(int(np.searchsorted(keys, anchor)), FEWEST_WINDOWS)
        if stop != end or i < stop:
            end = stop
            past = history.take(slice(max(stop + SUMMED - MOST_WINDOWS, 0), stop))
            past.fit_forecast()
            replays = Replays(past)
        latest = Series.of(history.clock, [key], [record.size], [record.values])
        between = history.take(slice(stop, i))
        errors = past.errors(latest, between.ordinary)
        replays.keys, replays.sketches = keys[:i], history.sketches[:i]
        is_replay = bool(i and replays.find(record.sketch, key))
        leads[i] = _lead(past, errors, leads[:i], alpha)
        leads[i] = leads[i] or is_replay * history.summaries.n_counts
        has_lasted = i >= LASTING and leads[i + 1 - LASTING : i + 1].all()
        history.is_used[i] = has_lasted or not leads[i]
        history.values[i] = latest.values[0]
        if has_lasted:
            is_off = _touched(past, errors, leads[i]) | is_replay
            history.values[i, is_off] = _stand_in(past, key, record.size)[is_off]
    latest_ones = history.take(slice(-MOST_WINDOWS, None))
    return replace(latest_ones, received=within_budget(history.received))


def _lead(past: History, errors: ForecastErrors, earlier: Ints, alpha: float) -> int:
    """Return a broken window's entry in `History.leads`, or 0."""
    if len(earlier) > 1 and earlier[-2:].all():
        lead = int(earlier[-1])
        if errors.z[abs(lead) - 1] * np.sign(lead) > STILL_OUT:
            return lead
    # An alarm alone is not enough: leaving out every ordinary window that alarms would
    # make the later false alarms ever more frequent.
    level = min(alpha, 0.5 / (len(past.forecast.scores) + 1))
    worst = int(errors.evidence.argmax())
    is_broken = past.pvalue(errors.scores) <= level
    return is_broken * (worst + 1) * (1 if errors.z[worst] > 0 else -1)


def _touched(past: History, errors: ForecastErrors, lead: int) -> Bools:
    """Mark the summaries that are out, and those of the columns that clearly are."""
    rules = past.summaries.rules
    clear = [rules[i] for i in np.flatnonzero(errors.evidence > CLEAR_EVIDENCE)]
    columns = [rules[abs(lead) - 1].subject, *(r.subject for r in clear if r.is_alone)]
    return np.asarray(past.summaries.naming(columns) | (np.abs(errors.z) > STILL_OUT))


def _stand_in(past: History, key: int, size: int) -> Floats:
    """Draw a window's summaries as they were in the last ordinary windows like it."""
    like, n = past.like(key), past.summaries.n_counts
    real = np.flatnonzero(np.isin(like.keys, past.keys[past.leads == 0]))
    like = like.take(real[-2 * LASTING :]) if len(real) >= LASTING else like
    rng = np.random.default_rng([past.seed, abs(key)])
    variances = past.forecast.variances
    noise = rng.normal(size=len(variances)) / np.sqrt(size)
    shares = like.values[:, :n].sum(axis=0, dtype=np.float64) / like.sizes.sum()
    excess = np.maximum(variances[:n] - 1, 0) * (shares * (1 - shares)).clip(0)
    counts = rng.binomial(size, np.clip(shares + noise[:n] * np.sqrt(excess), 0, 1))
    means = like.values[:, n:].mean(axis=0) + noise[n:] * np.sqrt(variances[n:])
    return np.asarray(np.r_[counts, means])


def accept(history: History, incident: Incident, alpha: float) -> History:
    """Return the history in which an incident's windows are the new normal."""
    (start, end), moved = incident._places, incident._moved
    until = max(end, int(history.keys[-1]))
    excuses = {excuse(f) for f in incident.findings if f.kind == "column"}
    new = replace(
        history.take(np.arange(len(history.keys))),
        accepted=history.accepted | {incident._identity: until},
        excused=history.excused | excuses,
    )
    changed = {key: r for key, r in history.received.items() if key >= start}
    # A category was new only once, and its own share is watched from here on.
    is_kept = [not isinstance(rule, Unseen) for rule in history.summaries.rules]
    changed = {key: replace(r, values=r.values * is_kept) for key, r in changed.items()}
    new.received = new.received | changed
    if moved:
        # Older windows may have only their stand-ins.
        cut = max(start, min(history.received, default=start), int(history.keys[1]))
        muted = np.union1d(history.muted.get(cut, []), moved).astype(np.intp)
        new.cuts, new.muted = tuple(sorted({*new.cuts, cut})), new.muted | {cut: muted}
    if moved and changed:
        new = _decided(new, changed, alpha)
        rows = changed[max(changed)].window
        if rows is not None and not new.leads[-1]:
            order = np.random.default_rng(new.seed).permutation(len(rows))
            shuffled = new.summaries.read(rows).take(order)
            new.summaries = with_reference(new.summaries, shuffled)
    new.fit()
    return new
