"""Searchable catalogues: the file, updating it, and searching it."""

from dae.index.search import Index, Match, Result

__all__ = ["Index", "Match", "Result"]
