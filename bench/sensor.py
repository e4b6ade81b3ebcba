"""The same statistics of real depth frames and of simulated ones, to calibrate `render.sensor`.

    python -m bench.sensor DATA

DATA holds the folders `raw` and `walks`. It prints the table of docs/rendering.md. None of the
statistics needs the true depth. Disparity is in pixels of a Kinect.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from dae.data.builtin import builtin_models
from dae.data.frames import read_frame
from dae.simulated import scan_of
from render.sensor import BASELINE, FOCAL

SOURCES = {
    "Kinect v1, SLAM book": "raw/slambook_*_depth.png",
    "Kinect v1, 7-Scenes": "walks/kitchen/depth/*.png",
    "Xtion, TUM RGB-D": "walks/cabinet/depth/*.png",
    "Kinect v2, SUN RGB-D": "raw/sunrgbd_*_depth.png",
}
FRAMES = 10  # of each source, at most
BORDER = 48  # pixels that are left out, where registration leaves no readings
JUMP = 0.08  # between neighbours, as a share of depth, at an edge
RUN = 16  # rows over which an edge is taken to be straight
SEARCH = 3  # columns, to each side, in which an edge is followed to the next row
TILES = 8, 24, 64  # the sides, in pixels, of the squares to which planes are fitted
COLUMNS = "Holes", "Holes at edges", "Edge wander", "Step", *(f"Off a plane, {n} px" for n in TILES)


def statistics(depth: np.ndarray) -> list[float]:
    """One frame's figure for each of `COLUMNS`."""
    depth = depth[BORDER:-BORDER, BORDER:-BORDER]
    holes = depth == 0
    nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)
    filled = FOCAL * BASELINE / depth[tuple(nearest)].astype(np.float64)
    edges = np.abs(np.diff(np.log(filled), axis=1)) > JUMP  # between a pixel and the next column
    at_edges = (holes[:, 1:][edges].mean() + holes[:, :-1][edges].mean()) / 2
    disparity = np.where(holes, np.nan, filled)
    changes = np.abs(np.diff(disparity, axis=1))
    step = np.median(changes[changes > 0])
    return [holes.mean(), at_edges, wander(edges), step, *(off_plane(disparity, n) for n in TILES)]


def wander(edges: np.ndarray) -> float:
    """The median RMS distance, in pixels, of upright runs of edge from a straight line."""
    offsets = np.array(sorted(range(-SEARCH, SEARCH + 1), key=abs))
    edges = np.pad(edges, ((0, 0), (SEARCH, SEARCH)))
    rows, columns = np.nonzero(edges[:-RUN])
    paths = columns[:, None]  # (runs, rows so far)
    for down in range(1, RUN):
        found = edges[rows[:, None] + down, paths[:, -1:] + offsets]
        paths = np.column_stack([paths, paths[:, -1] + offsets[found.argmax(axis=1)]])
        rows, paths = rows[found.any(axis=1)], paths[found.any(axis=1)]
    line = np.column_stack([np.ones(RUN), np.arange(RUN)])
    return float(np.median(_residuals(paths, line))) if len(paths) else np.nan


def off_plane(disparity: np.ndarray, side: int) -> float:
    """The lower quartile, over squares, of the RMS distance of their disparity from a plane.

    The flattest squares show walls and floors, so what is left there is the sensor's error.
    """
    tiles = sliding_window_view(disparity, (side, side))[:: side // 2, :: side // 2]
    plane = np.column_stack([np.ones(side**2), *np.indices((side, side)).reshape(2, -1)])
    tiles = tiles.reshape(-1, side**2)
    tiles = tiles[np.isfinite(tiles).all(axis=1)]
    return float(np.quantile(_residuals(tiles, plane), 0.25)) if len(tiles) else np.nan


def _residuals(samples: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The RMS residual of each row of `samples` (N, P) after least squares on `basis` (P, K)."""
    return (samples - samples @ np.linalg.pinv(basis).T @ basis.T).std(axis=1)


def _read(file: Path) -> np.ndarray:
    """Depth, by the camera in `NAME.json` if there is one, and otherwise by its folder's."""
    camera = file.with_name(file.name.replace("_depth.png", ".json"))
    return read_frame(file, camera if camera != file else None)[0]


def main() -> None:
    """Print the median of each statistic over each source's frames."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, frames = parser.parse_args().data, {}
    for name, pattern in SOURCES.items():
        if not (files := sorted(data.glob(pattern))):
            parser.error(f"{data} has no {pattern}")
        frames[name] = [_read(file) for file in files[:: -(-len(files) // FRAMES)]]
    for name, clean in (("Simulated, real sensor", False), ("Simulated, clean", True)):
        rng = np.random.default_rng(0)
        frames[name] = [scan_of(model, rng, clean=clean).depth for model in builtin_models(1)]

    print("| Frames |", " | ".join(COLUMNS), "|\n|" + " --- |" * (1 + len(COLUMNS)))
    for name, depths in frames.items():
        medians = np.nanmedian([statistics(depth) for depth in depths], axis=0)
        print(f"| {name} ({len(depths)}) |", " | ".join(f"{value:.3f}" for value in medians), "|")


if __name__ == "__main__":
    main()
