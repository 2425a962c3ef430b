from shrinkage.model.path import Path, Tuning

__all__ = ["Path", "Tuning"]
