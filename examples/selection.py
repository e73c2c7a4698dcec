"""
Selection in a pipeline
=======================

Columns are selected inside each fold, so that cross-validation stays honest.
"""

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_kscore import MinimumRiskSelector
from sklearn_kscore.plotting import RankingDisplay

rng = np.random.default_rng(0)
X, y = rng.normal(size=(400, 300)), np.arange(400) % 2
X[y == 1, :3] *= 2.5  # three columns differ, in spread alone

for selector in MinimumRiskSelector(k=3), SelectKBest(k=3):
    accuracy = cross_val_score(make_pipeline(selector, SVC()), X, y).mean()
    print(f"{type(selector).__name__}: accuracy {accuracy:.2f}")

significant = MinimumRiskSelector(k="auto", random_state=0).fit(X, y)
print("Significant columns:", significant.get_support(indices=True))
RankingDisplay.from_estimator(significant)
