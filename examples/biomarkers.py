"""
Biomarkers
==========

A simulated study measures 200 proteins in 500 people. The disease depends on age and on
two of the proteins. Twenty others only follow age, and five follow the first marker.
"""

import numpy as np
import pandas as pd

from sklearn_kscore import MinimumRiskSelector
from sklearn_kscore.metrics import selection_frequencies
from sklearn_kscore.plotting import RankingDisplay

rng = np.random.default_rng(0)
levels, age = rng.normal(size=(500, 200)), rng.normal(size=500)
risk = age + levels[:, 0] + np.abs(1.5 * levels[:, 1])
levels[:, 2] = levels[:, 0] + 0.02 * levels[:, 2]  # a second assay of the first marker
levels[:, 3:8] += levels[:, [0]]
levels[:, 10:30] += age[:, None]
X = pd.DataFrame(np.exp(levels)).add_prefix("p").assign(age=(55 + 10 * age).round())
is_ill = risk + rng.normal(size=500) > 1.2

# %%
# Many proteins are related to the disease. Most of them only show a person's age.
for covariate in None, "age":
    related = MinimumRiskSelector("auto", adjust_for=covariate).fit(X, is_ill)
    print(f"Adjusted for {covariate}:", *related.get_feature_names_out())

# %%
# Two matter given all the others. The rows cannot tell the two assays apart, so they
# are reported together. That a protein matters does not show that it is a cause.
selector = MinimumRiskSelector("auto", strategy="joint", adjust_for="age")
print(selector.fit(X, is_ill).stand_ins_)
RankingDisplay.from_estimator(selector)

# %%
# In random halves of the study, the two assays share one place on the list.
shares = selection_frequencies(selector, X, is_ill, n_subsamples=10, random_state=0)
print(pd.Series(shares, X.columns).nlargest(4))
