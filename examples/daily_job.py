"""
A daily job
===========

The job loads its monitor, scans the new rows, learns from them and saves its state. It
returns 1 if there is an incident, for ``sys.exit``. Here it runs on three made-up days.
"""

import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_kscore import DriftMonitor


def save(state, path):
    """Replace the file in one step, so that a crash cannot leave half of it."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(state))
    os.replace(draft, path)


def daily_job(rows, today, path):
    monitor, report = pickle.loads(path.read_bytes())
    report = monitor.scan(rows, after=report, until=today)
    monitor.partial_fit(rows)  # it sets a broken day aside by itself
    save((monitor, report), path)
    print(report)
    return 1 if report.incidents else 0


def orders(day, rng):
    n = rng.poisson(100 if day.weekday() > 4 else 300)
    return pd.DataFrame({"date": [day] * n, "amount": rng.lognormal(3, 0.5, n)})


rng, days = np.random.default_rng(0), pd.date_range("2025-01-06", periods=129)
history = pd.concat([orders(day, rng) for day in days[:126]])
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "monitor.pickle")
    save((DriftMonitor("1D", time="date", random_state=0).fit(history), None), path)
    # An ordinary day, a day that never arrives, and one that is cut short.
    for day, n_rows in zip(days[126:], (None, 0, 100), strict=True):
        status = daily_job(orders(day, rng)[:n_rows], day + pd.Timedelta("1D"), path)
        print(f"Exit status: {status}\n")
