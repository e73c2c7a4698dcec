"""
Check the balance, then compare outcomes
========================================

Older and sicker patients get the treatment more often, so it looks harmful. Weights
remove that imbalance. In truth, it lowers the blood pressure by 4.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sklearn_kscore import two_sample_test

rng = np.random.default_rng(0)
age, is_diabetic = rng.normal(60, 10, 3000), rng.random(3000) < 0.3
treated = rng.random(3000) < expit((age - 62) / 12 + 0.8 * is_diabetic)
pressure = 80 + 0.9 * age + 6 * is_diabetic - 4 * treated + rng.normal(0, 8, 3000)
table = pd.DataFrame({"age": age, "diabetic": is_diabetic, "pressure": pressure})
covariates = ["age", "diabetic"]

chance = (
    LogisticRegression()
    .fit(table[covariates], treated)
    .predict_proba(table[covariates])[:, 1]
)
table["weight"] = np.where(treated, 1 / chance, 1 / (1 - chance))


def compare(columns, **design):
    a, b = table.loc[~treated, columns], table.loc[treated, columns]
    return two_sample_test(a, b, random_state=0, **design)


print("Covariates as they are: p =", compare(covariates).pvalue)
weighted = compare([*covariates, "weight"], sample_weight="weight")
print("Covariates after weighting: p =", weighted.pvalue)

print("Unadjusted:", compare(["pressure"]).findings[0])
print("Weighted:", compare(["pressure", "weight"], sample_weight="weight").findings[0])

# adjust_for finds weights of its own, and allows for their being estimated.
adjusted = compare([*covariates, "pressure"], adjust_for=covariates)
print(adjusted)
adjusted.plot()
