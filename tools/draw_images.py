"""Draw the pictures in docs/images."""

from pathlib import Path

from matplotlib import pyplot as plt
from sklearn.datasets import load_diabetes, load_wine, make_moons

from sklearn_kscore import (
    DensityLevelSet,
    KernelProjection,
    MinimumRiskSelector,
    plotting,
    two_sample_test,
)

IMAGES = Path(__file__).parents[1] / "docs" / "images"

patients = load_diabetes(as_frame=True, scaled=False).data
a, b = patients[::2], patients[1::2].copy()
b.loc[b.index[:22], "age"] = -999
b["bp"] += 8
two_sample_test(a, b, random_state=0).plot().savefig(IMAGES / "overview.png", dpi=80)

figure, axes = plt.subplots(2, 2, figsize=(11, 7.5), layout="constrained")
X, y = load_wine(return_X_y=True, as_frame=True)
standard = (X - X.mean()) / X.std()
projection = KernelProjection("fisher").fit(standard[::2], y[::2])
plotting.ProjectionDisplay.from_estimator(
    projection, standard[1::2], y[1::2], ax=axes[0, 0]
)
plotting.RankingDisplay.from_estimator(MinimumRiskSelector(5).fit(X, y), ax=axes[0, 1])
plotting.RiskCurveDisplay.from_risks(ax=axes[1, 0])
moons = make_moons(1000, noise=0.12, random_state=0)[0]
plotting.LevelSetDisplay.from_estimator(
    DensityLevelSet().fit(moons), moons, ax=axes[1, 1]
)
figure.savefig(IMAGES / "displays.png", dpi=80)
