"""Pose CAD models in a depth scan, and measure how well they explain it.

Everything here works on arrays. The world has z up and the camera at its origin. Read
`reference.py` first: it is the method in plain NumPy.
"""
