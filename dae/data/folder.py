"""Scan folders: camera.json, objects.csv, depth/FRAME.png and instance/FRAME.png."""

from collections import defaultdict
from os import PathLike
from pathlib import Path

from dae.data.formats.depth import read_stored
from dae.data.formats.masks import read_instances
from dae.data.formats.pixels import IMAGE_SUFFIXES
from dae.data.formats.table import Record, class_name, read_table, whole_number
from dae.data.frames import series_sensor
from dae.data.labelled import LabelledFrame, ScanSet
from dae.support.errors import listening
from render.sources import is_ignored

PARTS = ("camera.json", "objects.csv", "depth", "instance")


def read_scans(path: str | PathLike[str], raw: bool = False) -> ScanSet:
    """The labelled objects of a scan folder or of nyu_depth_v2_labeled.mat.

    `raw` takes that file's sensor depth, with its holes, in place of the in-painted one.
    """
    path = Path(path)
    if not path.exists():
        raise ValueError(f"{path}: there is no such file or folder")
    if path.is_file() and path.suffix.lower() == ".mat":
        from dae.data.nyu import read_nyu

        return read_nyu(path, raw)
    if missing := [part for part in PARTS if not (path / part).exists()]:
        raise ValueError(
            f"{path}: is neither a .mat file nor a scan folder; it lacks {', '.join(missing)}"
        )
    if raw:
        raise ValueError(f"{path}: only nyu_depth_v2_labeled.mat has a separate raw depth")
    return _read_folder(path.absolute())


def is_scan_set(path: Path) -> bool:
    """Whether a path is meant for `read_scans`, even if it lacks a part."""
    return path.suffix.lower() == ".mat" or sum((path / part).exists() for part in PARTS) > 1


def _read_folder(folder: Path) -> ScanSet:
    table = folder / "objects.csv"
    depths, instances = _Images(folder / "depth"), _Images(folder / "instance")
    files: dict[str, tuple[Path, Path]] = {}
    lines: dict[str, dict[int, int]] = defaultdict(dict)  # by frame, then by instance
    splits: dict[str, tuple[str, int]] = {}  # each frame's, and the line that first gave it
    records: list[Record] = []
    for line, record in read_table(table):
        try:
            frame, depth_file = depths.find(record.frame)
            files[frame] = depth_file, instances.find(frame)[1]
            if earlier := lines[frame].get(record.instance):
                raise ValueError(f"repeats the frame and instance of line {earlier}")
            split, first = splits.setdefault(frame, (record.split, line))
            if split != record.split:
                raise ValueError(
                    f"puts the frame {frame} in {record.split}, and line {first} puts it in "
                    f"{split}; a frame cannot be in two splits"
                )
        except ValueError as error:
            raise ValueError(f"{table}: line {line}: {error}") from error
        lines[frame][record.instance] = line
        records.append(record._replace(frame=frame, scene=record.scene or frame))
    if not records:
        raise ValueError(f"{table}: lists no objects")
    records.sort(key=lambda record: (record.frame, record.instance))

    frames = [files[frame] for frame in sorted(files)]
    sensor = series_sensor([depth_file for depth_file, _ in frames], folder / "camera.json")
    read_instances(frames[0][1], read_stored(frames[0][0]).shape)  # gives its warnings, for all

    def read(frame: str) -> LabelledFrame:
        depth_file, instance_file = files[frame]
        depth, camera = sensor.read(
            depth_file
        )  # `inspect_scans` leaves out objects without readings
        with listening(lambda _: None):
            numbers = read_instances(instance_file, depth.shape)
        for instance, line in lines[frame].items():
            if not (numbers == instance).any():
                raise ValueError(
                    f"{table}: line {line}: {instance_file} has no instance {instance}"
                )
        return LabelledFrame(depth, numbers, camera)

    return ScanSet(tuple(records), read)


class _Images:
    """The images under a folder, found by a frame's name as a spreadsheet may have changed it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.alike: dict[int | str, list[tuple[str, Path]]] = defaultdict(list)
        for path in sorted(folder.rglob("*")):
            relative = path.relative_to(folder)
            if path.suffix.lower() in IMAGE_SUFFIXES and not any(map(is_ignored, relative.parts)):
                frame = relative.with_suffix("").as_posix()
                self.alike[self._key(frame)].append((frame, path))

    def find(self, written: str) -> tuple[str, Path]:
        """The frame's true name, and its file."""
        if written.lower().endswith(IMAGE_SUFFIXES):
            written = written.rpartition(".")[0]
        alike = self.alike.get(self._key(written), [])
        found = [(frame, path) for frame, path in alike if frame == written] or alike
        if not found:
            raise ValueError(f"the frame {written!r} has no image in {self.folder}")
        if len(found) > 1:
            raise ValueError(f"the frame {written!r} could be {found[0][1]} or {found[1][1]}")
        return found[0]

    @staticmethod
    def _key(frame: str) -> int | str:
        number = whole_number(frame)
        return class_name(frame) if number is None else number
