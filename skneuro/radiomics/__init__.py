"""Radiomic features of every region of an image."""

from ._extractor import RadiomicsExtractor

__all__ = ["RadiomicsExtractor"]
