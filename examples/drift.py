"""
What changed between two tables
===============================

Two months of orders, with text and empty cells. A finding's mask gives its rows.
"""

import numpy as np
import pandas as pd

from sklearn_kscore import two_sample_test

rng = np.random.default_rng(0)


def orders(n, app_share, missing_age):
    shares = [app_share, 0.9 - app_share, 0.1]
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n),
            "channel": rng.choice(["app", "web", "phone"], n, p=shares),
            "age": np.where(rng.random(n) < missing_age, np.nan, rng.normal(40, 12, n)),
            "returning": rng.random(n) < 0.6,
        }
    )


last_month, this_month = orders(1200, 0.3, 0.02), orders(900, 0.45, 0.1)
result = two_sample_test(last_month, this_month, random_state=0)
print(result)

print(this_month[result.findings[0].mask(this_month)].head())
result.plot()
