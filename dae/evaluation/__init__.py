"""Scores of an index on labelled scans, and of anyone's distance matrix."""
