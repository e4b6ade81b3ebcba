"""When two readings lie on the same surface.

A structured-light sensor measures disparity, so its error grows with the square of the depth z.
Neighbouring pixels of a slanted surface also differ, in proportion to z.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable


class Tolerance(NamedTuple):
    """The difference in depth that one surface may show: constant + linear·z + quadratic·z²."""

    constant: float = 0.0
    linear: float = 0.0
    quadratic: float = 0.0


@register_jitable
def limit_at(tolerance: Tolerance, z: Any) -> Any:
    """A tolerance in metres at the depth z. It serves NumPy's arrays and compiled code."""
    return tolerance.constant + tolerance.linear * z + tolerance.quadratic * z * z


SENSOR_NOISE = Tolerance(constant=0.005, quadratic=0.0045)  # of a Kinect: about 3σ
NEXT_PIXEL = Tolerance(linear=0.05)  # a larger step from one pixel to the next is an edge
NEXT_CELL = Tolerance(constant=0.02, linear=0.025)  # the same in a frame reduced to 160 x 120
ANY_SURFACE = Tolerance(constant=float("inf"))
