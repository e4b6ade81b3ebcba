"""Pose upright CAD models in a depth scan, and measure how well they explain it.

Everything here works on arrays. The world has z up, the floor at z = 0 and the camera above the
origin. A *pose* is five numbers (x, y, z, yaw, scale): the unit mesh is scaled, turned about z,
then moved to (x, y, z).
"""
