"""
A region of ordinary rows
=========================

Draw a region that holds a chosen share of new rows.
"""

from sklearn.datasets import make_moons

from sklearn_kscore import DensityLevelSet
from sklearn_kscore.plotting import LevelSetDisplay

X, new = (make_moons(1000, noise=0.12, random_state=seed)[0] for seed in (0, 1))

for mass in 0.5, 0.9, 0.99:
    region = DensityLevelSet(mass).fit(X)
    print(
        f"mass={mass}: {(region.predict(new) == 1).mean():.0%} of new rows are inside"
    )
LevelSetDisplay.from_estimator(region, new)
