"""
Rank three generators of synthetic data
=======================================

One ignores how the columns go together, one learns it, and one copies its training
rows. The copier has the smallest gap, and only the held-out rows give it away.
"""

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

from sklearn_kscore import closeness_test

rng = np.random.default_rng(0)
age = rng.normal(45, 12, 12_000)
real = pd.DataFrame(
    {
        "age": age,
        "pressure": 90 + 0.8 * age + rng.normal(0, 8, len(age)),
        "pulse": rng.normal(70, 9, len(age)),
        "weight": rng.lognormal(4.3, 0.2, len(age)),
    }
)
training, holdout = real[:8000], real[8000:]

mixture = GaussianMixture(5, random_state=0).fit(training)
generators = {
    "columns apart": training.apply(rng.permutation),
    "mixture": pd.DataFrame(mixture.sample(8000)[0], columns=real.columns),
    "copier": training + rng.normal(0, 0.05, training.shape),
}
results = {
    name: closeness_test(training, made, holdout=holdout, random_state=0)
    for name, made in generators.items()
}
for name, result in sorted(results.items(), key=lambda item: item[1].gap):
    print(f"{name}\n{result}\n")
results["columns apart"].plot()
