"""Scan folders: camera.json, objects.csv, depth/FRAME.png and instance/FRAME.png."""

import csv
import re
from os import PathLike
from pathlib import Path

from dae.data.frames import read_frame
from dae.data.images import read_instances
from dae.data.scan import Frame, Record, ScanSet


def class_name(text: str) -> str:
    """The one spelling of a class: "Night Stand" becomes "night_stand"."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def read_scans(path: str | PathLike[str], raw: bool = False) -> ScanSet:
    """The labelled objects of a scan folder."""
    folder = Path(path)
    with (folder / "objects.csv").open(encoding="utf-8-sig") as file:
        records = [
            Record(
                r["frame"],
                int(r["instance"]),
                class_name(r["class"]),
                r["split"],
                r.get("scene") or r["frame"],
            )
            for r in csv.DictReader(file)
        ]

    def read(frame: str) -> Frame:
        depth, camera = read_frame(folder / "depth" / f"{frame}.png", folder / "camera.json")
        return Frame(
            depth, read_instances(folder / "instance" / f"{frame}.png", depth.shape), camera
        )

    return ScanSet(tuple(sorted(records, key=lambda r: r.frame)), read)
