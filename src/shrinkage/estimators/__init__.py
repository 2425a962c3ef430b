"""The scikit-learn face of the library, and its only importer."""

# `load` finds them once they are defined.
from shrinkage.estimators import additive as additive
from shrinkage.estimators import regressors as regressors
from shrinkage.estimators import structured as structured
