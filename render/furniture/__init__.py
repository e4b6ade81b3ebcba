"""Procedural furniture of the ten ModelNet10 classes."""

import math

# An everyday piece's width, depth and height in metres, and the height of what it stands on.
_EVERYDAY = {
    "bathtub": (1.65, 0.78, 0.55, 0.0),
    "bed": (1.5, 2.1, 1.0, 0.0),
    "chair": (0.55, 0.57, 0.9, 0.0),
    "desk": (1.45, 0.72, 0.8, 0.0),
    "dresser": (1.1, 0.48, 1.0, 0.0),
    "monitor": (0.52, 0.2, 0.44, 0.74),
    "night_stand": (0.5, 0.42, 0.6, 0.0),
    "sofa": (2.05, 0.95, 0.85, 0.0),
    "table": (1.35, 0.85, 0.68, 0.0),
    "toilet": (0.44, 0.72, 0.77, 0.0),
}

# Each class's typical diagonal and elevation, in metres.
TYPICAL: dict[str, tuple[float, float]] = {
    label: (round(math.hypot(*sides), 2), elevation)
    for label, (*sides, elevation) in _EVERYDAY.items()
}
