"""The scikit-learn face of the library, and its only importer."""

from shrinkage.estimators import regressors as regressors  # `load` finds them once they are defined
