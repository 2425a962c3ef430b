from shrinkage.model.coefficients import Coefficients, Listed, Shrunk, Truncated

__all__ = ["Coefficients", "Listed", "Shrunk", "Truncated"]
