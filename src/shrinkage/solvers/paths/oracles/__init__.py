"""The gradient and curvature of a loss, however its data is held."""
