"""
Watch a table day by day
========================

Delays vary widely from day to day, and raise no alarm. A few prices in cents do, and so
does a new carrier.
"""

import numpy as np
import pandas as pd

from sklearn_kscore import DriftMonitor

rng = np.random.default_rng(0)
day, n = np.repeat(np.arange(150), 400), 150 * 400
weight = rng.lognormal(0, 0.5, n)
parcels = pd.DataFrame(
    {
        "date": np.datetime64("2025-01-01") + day,
        "delay": rng.exponential(rng.lognormal(0, 0.4, 150)[day]),
        "weight": weight,
        "price": (3 + 2 * weight * rng.lognormal(0, 0.1, n)).round(2),
        "carrier": rng.choice(["air", "rail", "road"], n),
    }
)
parcels.loc[(day == 128) & (rng.random(n) < 0.03), "price"] *= 100
parcels.loc[(day == 141) & (rng.random(n) < 0.03), "carrier"] = "drone"

monitor = DriftMonitor("1D", time="date", random_state=0).fit(parcels[day < 120])
report = monitor.scan(parcels[day >= 120])
print(report)
report.plot()
