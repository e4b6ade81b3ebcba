"""Frames, scans and the data sets that they make up."""
