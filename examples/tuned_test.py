"""
A tuned and still exact test
============================

The search goes inside the test, which keeps the p-value exact.
"""

import numpy as np
from sklearn.model_selection import GridSearchCV

from sklearn_kscore import KernelDivergence, TwoSampleTest

rng = np.random.default_rng(0)
angles, y = rng.uniform(0, 2 * np.pi, 600), np.repeat(["thin", "thick"], 300)
noise = np.where(y == "thin", 0.04, 0.15)[:, None] * rng.normal(size=(600, 2))
X = np.column_stack([np.cos(angles), np.sin(angles)]) + noise

search = GridSearchCV(KernelDivergence("fisher"), {"gamma": np.logspace(-2, 3, 6)})
test = TwoSampleTest(search, random_state=0).fit(X, y)
print(test.result_)
print("Chosen on the training half:", test.estimator_.best_params_)
test.result_.plot()
