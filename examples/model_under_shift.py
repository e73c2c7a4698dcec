"""
Does the drift hurt my model?
=============================

A classifier of tumours meets new cases. Their smoothness is measured a little higher,
which hardly matters. In a third of them, a failed measurement was saved as 0.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_kscore import shift_impact

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X = X[["worst radius", "worst texture", "mean symmetry", "smoothness error"]]
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[::3], y[::3])

new = X[2::3].copy()
new["smoothness error"] += 0.002
new.loc[new.index[::3], "worst radius"] = 0

result = shift_impact(model, X[1::3], y[1::3], new, random_state=0)
print(result)
result.plot()

# %%
# Once the labels arrive, they show what happened.

print(shift_impact(model, X[1::3], y[1::3], new, y[2::3], random_state=0))
