from shrinkage.model.projection import Diagnosis

__all__ = ["Diagnosis"]
