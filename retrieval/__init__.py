"""Vectors and points to rankings."""
