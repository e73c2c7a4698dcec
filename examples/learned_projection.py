"""
A learned projection, and the columns behind it
===============================================

The tumours' 30 measurements are in different units, and 30 columns of noise are added
to them. The learned direction needs no scaler, and gives the noise little weight.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from sklearn_kscore import KernelProjection
from sklearn_kscore.plotting import ProjectionDisplay

tumours = load_breast_cancer(as_frame=True)
noise = pd.DataFrame(np.random.default_rng(0).normal(size=tumours.data.shape))
X = tumours.data.join(noise.add_prefix("noise "))
y = tumours.target_names[tumours.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

projection = KernelProjection().fit(X_train, y_train)
importances = pd.Series(projection.feature_importances_, X.columns)
print(f"AUC on new rows: {roc_auc_score(y_test, projection.transform(X_test)):.3f}")
print(f"Importance of all the noise: {importances.filter(like='noise').sum():.0%}")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ProjectionDisplay.from_estimator(projection, X_test, y_test, ax=left)
importances.sort_values().tail(12).plot.barh(ax=right, xlabel="Importance")
