"""Pose upright CAD models in a depth scan, and measure how well they explain it.

Everything here works on arrays. The world has z up, the floor at z = 0 and the camera above the
origin. Read `reference.py` first: it is the method in plain NumPy.
"""
