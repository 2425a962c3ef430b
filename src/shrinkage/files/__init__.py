"""Tables in files, read as typed batches. No cell is changed or lost without a word."""

from shrinkage.files.cells import Kind
from shrinkage.files.opening import Scan, scan
from shrinkage.files.part import Part

__all__ = ["Kind", "Part", "Scan", "scan"]
