"""Days of orders, with a weekly rhythm, for the monitor's tests."""

import numpy as np
import pandas as pd

from sklearn_kscore import DriftMonitor

START = pd.Timestamp("2024-01-01")  # a Monday
SHARES = {"NO": 0.4, "SE": 0.3, "DK": 0.2, "FI": 0.1}


def date(day):
    return START + pd.Timedelta(days=day)


def orders(rng, first, count=1, growth=0.0, sizes=(400, 100)):
    parts = []
    for day in range(first, first + count):
        is_weekend = day % 7 > 4
        n = rng.poisson(sizes[is_weekend] * np.exp(growth * day + rng.normal(0, 0.02)))
        columns = {
            "amount": rng.lognormal(3 + growth * day, 0.4, n),
            "items": rng.normal(is_weekend, size=n),
            "country": rng.choice(list(SHARES), n, p=list(SHARES.values())),
        }
        parts.append(pd.DataFrame(columns).assign(date=date(day)))
    return pd.concat(parts, ignore_index=True)


def fitted(history, **params):
    monitor = DriftMonitor("1D", time="date", alpha=0.02, random_state=0)
    return monitor.set_params(**params).fit(history)


def zeroed(rows):
    return rows.assign(amount=rows.amount.mask(rows.country == "FI", 0))
