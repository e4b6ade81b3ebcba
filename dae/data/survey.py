"""Posed frames of one place: a walk's, or views rendered from a point cloud, or a single frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dae.data.scan import HIGHEST, Frame, Scan, frame_of
from dae.geometry.voxels import voxel_means
from render.camera import Camera, transform

SPACING = 0.025  # metres between the fused points
FARTHEST = 6.0  # metres: a sensor's readings beyond are too rough to fuse
THROUGH = 0.1  # metres that a camera must see beyond a point, to show that it lies in empty space


@dataclass(frozen=True, eq=False)
class Survey:
    """`frames`, and their `poses` (N, 4, 4) from camera to *world*, in metres.

    The world is the file's own. `to_room` (4, 4) leads from it to where z is up and the floor is
    z = 0. A `cloud` (M, 3) in the room is given if the frames were rendered from one.
    """

    frames: Sequence[Frame]
    poses: np.ndarray
    to_room: np.ndarray
    cloud: np.ndarray | None = None

    @classmethod
    def of_frame(cls, frame: Frame) -> "Survey":
        """One frame, whose world is its camera."""
        return cls([frame], np.eye(4)[None], np.linalg.inv(frame.ground.to_camera))

    @classmethod
    def grounded(
        cls,
        images: Sequence[tuple[np.ndarray, Camera]],
        poses: np.ndarray,
        to_room: np.ndarray,
        cloud: np.ndarray | None = None,
    ) -> "Survey":
        """A survey of depth images, each of which is told where the room's floor is."""
        frames = [
            Frame(*image, in_room[2, :3], float(in_room[2, 3].clip(0, HIGHEST)))
            for image, in_room in zip(images, to_room @ poses, strict=True)
        ]
        return cls(frames, poses, to_room, cloud)

    @property
    def only_frame(self) -> Frame | None:
        """The frame, if that is all there is."""
        return self.frames[0] if len(self.frames) == 1 and self.cloud is None else None

    @cached_property
    def points(self) -> np.ndarray:
        """The place as one thinned cloud (M, 3), in the room."""
        if self.cloud is not None:
            return self.cloud
        each = (voxel_means(self.readings(i)[1], SPACING) for i in range(len(self.frames)))
        return voxel_means(np.vstack(list(each)), SPACING)

    def readings(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame's mask (H, W) of readings that are near enough to fuse, and them in the room."""
        frame = self.frames[number]
        near = (frame.depth > 0) & (frame.depth < FARTHEST)
        in_room = self.to_room @ self.poses[number]
        return near, transform(in_room, frame.camera.back_project(frame.depth)[near])

    def empty_share(self, points: np.ndarray) -> float:
        """The share of world points (N, 3) that more cameras saw through than saw."""
        votes = np.zeros(len(points))
        for frame, pose in zip(self.frames, self.poses, strict=True):
            own = transform(np.linalg.inv(pose), points)
            ahead = np.flatnonzero(own[:, 2] > THROUGH)
            pixels = frame.camera.project(own[ahead]).round()
            shown = ((pixels >= 0) & (pixels < frame.depth.shape[::-1])).all(axis=1)
            u, v = pixels[shown].astype(int).T
            beyond = frame.depth[v, u] - own[ahead[shown], 2]
            votes[ahead[shown]] += (beyond > THROUGH) * 1.0 - (np.abs(beyond) <= THROUGH)
        return float(np.mean(votes > 0))


def survey_of(seen: Survey | Frame | Scan) -> Survey:
    """A survey itself, or that of one frame."""
    return seen if isinstance(seen, Survey) else Survey.of_frame(frame_of(seen))
