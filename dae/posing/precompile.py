"""`python -m dae.posing.precompile` fits a box to a wall, to compile the fit's kernels."""

import numpy as np

from dae.data.scan import Scan
from dae.posing.cascade import rerank
from dae.posing.fitter import shape_of
from render.camera import NYU, tilted_up
from render.mesh import normalise
from render.shapes import box

if __name__ == "__main__":
    cube, wall = box((0, 1), (0, 1), (0, 1)), np.full((30, 40), 2, np.float32)
    mesh = normalise(cube.vertices, cube.faces)[0]
    scan = Scan(wall, wall > 0, NYU.resized(40, 30), tilted_up(0), 1.0)
    rerank(scan, np.zeros(1), lambda _: shape_of(mesh), lambda _: mesh, top=1)
