"""Draw the README's picture: `python docs/images/overview.py`."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import shrinkage

comparison = shrinkage.compare(*load_diabetes(return_X_y=True, as_frame=True, scaled=False))
figure = Figure((13, 3.9), layout="constrained")
path, risk, standings = figure.subplots(1, 3, gridspec_kw={"wspace": 0.06})
comparison["lasso"].plot("path", path)
comparison["lasso"].plot("risk", risk)
comparison.plot(standings)
titles = "The lasso's path", "Its cross-validated error", "Six methods on the same folds"
for ax, title in zip(figure.axes, titles, strict=True):
    ax.set_title(title, loc="left", fontweight="bold", pad=24)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=125)
