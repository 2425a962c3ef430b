"""The scikit-learn face of the library, and its only importer."""
