"""Searchable catalogues: the file, updating it, and searching it."""
