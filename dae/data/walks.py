"""Walks: folders of posed frames, with camera.json, depth/NAME.png and pose/NAME.txt."""

import re
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path

import numpy as np

from dae.data.formats.cameras import CameraSpec
from dae.data.formats.depth import DepthScale
from dae.data.formats.pixels import IMAGE_SUFFIXES, read_bytes
from dae.data.frames import Sensor, series_sensor
from dae.support.errors import InputError, warn
from render.camera import Camera
from render.sources import is_ignored

MAX_FRAMES = 100_000
MAX_POSE_BYTES = 1 << 20
RIGID = 0.02  # how far RᵀR may be from the identity: trackers drift, and files round
LONGEST_METRES = 500.0  # of a walk's extent; a longer one has its poses in millimetres

Key = tuple[str | Decimal, ...]


@dataclass(frozen=True, eq=False)
class Walk:
    """The depth `files` of one camera, and their `poses` (N, 4, 4): camera to world, in metres."""

    files: tuple[Path, ...]
    poses: np.ndarray
    sensor: Sensor

    def __len__(self) -> int:
        return len(self.files)

    @property
    def names(self) -> list[str]:
        """Each frame's name."""
        return [file.stem for file in self.files]

    def frame(self, number: int) -> tuple[np.ndarray, Camera]:
        """Depth (H, W) in metres, read now and from any thread, and its camera."""
        return self.sensor.read(self.files[number])


def is_walk(folder: str | PathLike[str]) -> bool:
    """Whether a folder holds poses, in pose/ or as 7-Scenes' NAME.pose.txt."""
    return (Path(folder) / "pose").is_dir() or any(Path(folder).glob("*.pose.txt"))


def read_walk(
    folder: str | PathLike[str],
    camera: CameraSpec | None = None,
    depth_scale: DepthScale | None = None,
) -> Walk:
    """A walk's frames in the natural order of their names, without those that have no pose."""
    folder = Path(folder)
    depths, pose_files = _files(folder, "depth", IMAGE_SUFFIXES), _files(folder, "pose", (".txt",))
    poses = {key: _read_pose(pose_files[key]) for key in sorted(depths) if key in pose_files}
    known = {key: pose for key, pose in poses.items() if pose is not None}
    if not known:
        example = depths[min(depths)]
        raise ValueError(f"{folder}: no frame has a pose, such as pose/{example.stem}.txt")
    if lost := sorted(depths.keys() - known.keys()):
        warn(
            f"{folder}: leaving out {len(lost):,} of {len(depths):,} frames, whose pose is lost or "
            f"missing, such as {depths[lost[0]].name}"
        )
    matrices = np.array(list(known.values()))
    if (extent := np.ptp(matrices[:, :3, 3], axis=0).max()) > LONGEST_METRES:
        raise ValueError(f"{folder}: its cameras lie {extent:,.0f} apart; poses must be in metres")
    if camera is None:
        camera = folder / "camera.json"
        if not camera.is_file():
            raise InputError(f"{folder}: has no camera.json", "camera")
    files = tuple(depths[key] for key in known)
    return Walk(files, _nearest_rigid(matrices), series_sensor(files, camera, depth_scale))


def _files(folder: Path, part: str, suffixes: tuple[str, ...]) -> dict[Key, Path]:
    """The files in the folder `part`, or else those called NAME.part, by their frame's key."""
    paths = (folder / part).iterdir() if (folder / part).is_dir() else folder.glob(f"*.{part}.*")
    found: dict[Key, Path] = {}
    for path in paths:
        if path.suffix.lower() in suffixes and not is_ignored(path.name):
            if (other := found.setdefault(_key(path.stem), path)) != path:
                raise ValueError(f"{path}: names the same frame as {other.name}")
            if len(found) > MAX_FRAMES:
                raise ValueError(f"{folder}: has more than the limit of {MAX_FRAMES:,} frames")
    if not found:
        raise ValueError(f"{folder}: has no {part}/NAME{suffixes[0]}, as a walk has")
    return found


def _key(stem: str) -> Key:
    """What "frame-7.depth" and "frame-007.pose" share. It sorts 2 before 10."""
    name = re.sub("depth|pose", "", stem.lower())
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return tuple(Decimal(part) if i % 2 else part.strip(" ._-") for i, part in enumerate(parts))


def _read_pose(path: Path) -> np.ndarray | None:
    """A rigid motion (4, 4), or None where the tracker was lost and wrote zeros or infinities."""
    if not path.stat().st_size:
        return None
    text = read_bytes(path, MAX_POSE_BYTES).decode("utf-8-sig", "replace")
    if re.search("#(INF|IND|QNAN)", text):  # as Windows prints them
        return None
    try:
        numbers = [float(word) for word in re.findall(r"[^\s,;\[\]]+", re.sub("#.*", "", text))]
        pose = np.reshape(numbers + [0, 0, 0, 1] * (len(numbers) == 12), (4, 4))
    except ValueError:
        raise ValueError(f"{path}: is no 4x4 matrix of numbers in UTF-8 text") from None
    if not np.isfinite(pose).all() or not pose[:3, :3].any():
        return None
    if np.abs(pose[3, :3]).max() > RIGID and not pose[:3, 3].any():  # written column by column
        pose = pose.T
    rotation = pose[:3, :3]
    errors = np.abs(rotation.T @ rotation - np.eye(3)).max(), np.abs(pose[3] - (0, 0, 0, 1)).max()
    if not max(errors) < RIGID or np.linalg.det(rotation) < 0:
        raise ValueError(f"{path}: is no rigid motion: it scales, shears or mirrors")
    return pose


def _nearest_rigid(poses: np.ndarray) -> np.ndarray:
    """The rotation nearest to U Σ Vᵀ is U Vᵀ."""
    u, _, vt = np.linalg.svd(poses[:, :3, :3])
    poses[:, :3, :3], poses[:, 3] = u @ vt, (0, 0, 0, 1)
    return poses
