"""The cameras that a file describes, under the names that programs give their numbers.

A document is flattened to entries. Each entry that holds a focal length or a matrix begins a
camera, whose other numbers are the entries that stand nearest to it.
"""

import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dae.data.formats.pixels import NPY_MAGIC, npy_header
from dae.data.formats.text import dialect_of
from render.camera import Camera

# Names are compared in lower case, without punctuation and without the words of SENSORS and FILLER.
NAMES = {
    "matrix": "k matrix mat mtx intrinsic intrinsics intrinsicmatrix intrinsicsmatrix",
    "fx": "fx flx fu focalx focallengthx",
    "fy": "fy fly fv focaly focallengthy",
    "cx": "cx ppx px cu u0 mx principalpointx centerx",
    "cy": "cy ppy py cv v0 my principalpointy centery",
    "focal": "f focal focallength focallengths",
    "centre": "pp principalpoint center",
    "width": "width w resolutionwidth resolutionx resx",
    "height": "height h resolutionheight resolutiony resy",
    "size": "size resolution shape dimensions intrinsicmatrixreferencedimensions",
    "scale": "scale scalem units unit factor mapfactor shift scalefactor scalingfactor",
    "aligned": "aligned align alignedto alignto isaligned registered",
}
MEANINGS = {name: meaning for meaning, names in NAMES.items() for name in names.split()}
SENSORS = dict.fromkeys(("depth", "d", "ir"), "depth")
SENSORS |= dict.fromkeys(("color", "colour", "rgb"), "colour")
FILLER = {"camera", "cam", "image", "img", "calibration", "png"}
MAX_YAML_BYTES = 1 << 20  # its parser is slow
MAX_MATRIX_CHARACTERS = 10_000
MAX_NODES, MAX_NESTING = 500_000, 32  # YAML's aliases can repeat a part without end
NEIGHBOURS = 64  # entries of one meaning that are compared; a file may have one for each frame
FEWEST_UNITS = 100  # per metre; a smaller `scale` that does not say "depth" is the image's


class Described(NamedTuple):
    """One camera of a file. Its width and height are 0 where the file gives none."""

    camera: Camera
    place: tuple[str, ...] = ()
    sensor: str = ""  # "depth" or "colour", if the file says
    depth_scale: str | None = None
    is_aligned: bool = False  # whether the file says that depth was moved into the colour camera
    region: tuple[int, int, int, int] | None = None  # ROS's crop: x, y, width and height


class Entry(NamedTuple):
    """A value, under the keys of `place`."""

    place: tuple[str, ...]
    sensor: str
    value: Any


def parse_document(content: bytes) -> Any:
    """What a JSON, YAML, `name = value` or .npy file holds, or the numbers of a bare matrix."""
    if content.startswith(NPY_MAGIC):
        with suppress(Exception):  # NumPy fails in many ways on a damaged header
            if math.prod(npy_header(file := io.BytesIO(content))[0]) <= 16:
                return np.load(file, allow_pickle=False)
        raise ValueError("holds no 3x3 matrix of numbers")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text, as a camera's file is") from None
    if is_json := text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):  # with comments, or as Python prints a dict, it is YAML
            return json.loads(text)
    # OpenCV's first line is no valid YAML, and Excel may name its separator there.
    bare = re.sub(r"(?m)^(%YAML|sep=|\s*//).*|#.*", "", "\n".join(text.splitlines()))
    if ":" not in bare:
        named = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(\[[^]=]*\]|.*)", bare))
        return named or _bare_numbers(bare)
    if len(content) > MAX_YAML_BYTES:
        raise ValueError(f"is larger than the limit of {MAX_YAML_BYTES >> 20} MiB for YAML")
    import yaml

    try:  # this loader builds only strings, lists and dictionaries, whatever the tags say
        return next(yaml.load_all(bare.expandtabs(), yaml.BaseLoader), None)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f": see line {mark.line + 1}" if mark else ""
        raise ValueError(f"is not valid {'JSON' if is_json else 'YAML'}{line}") from None


def _bare_numbers(text: str) -> str:
    """The lines that begin with a number, with decimal points."""
    lines = re.findall(r"(?m)^(?:array)?[^\w\n]*+\d.*", text[:MAX_MATRIX_CHARACTERS])
    if (dialect := dialect_of([line + "\n" for line in lines])).decimal_comma:
        return " ".join(cell.replace(",", ".") for line in lines for cell in dialect.cells(line))
    return " ".join(lines)


def described_cameras(document: Any) -> list[Described]:
    """Every camera of a document. With none, the error is about the first that was tried."""
    if not isinstance(document, Mapping) and not _holds_mappings(document):
        return [Described(_from_numbers(document))]
    entries: dict[str, dict[tuple[str, ...], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for meaning, entry in _entries(document):
        for length in range(len(entry.place) + 1):  # found from each place that encloses it
            entries[meaning][entry.place[:length]].append(entry)
    cameras, errors, seen = [], [], set()
    for meaning in ("fx", "matrix", "focal"):
        for entry in entries[meaning][()]:
            try:
                if (entry.place, entry.sensor) not in seen:
                    cameras.append(_describe(meaning, entry, entries))
                    seen.add((entry.place, entry.sensor))
            except ValueError as error:
                errors.append(error)
    if not cameras:
        raise errors[0] if errors else ValueError("holds no fx, fy, cx and cy, and no 3x3 matrix")
    return cameras


def _holds_mappings(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], Mapping)


def _entries(document: Any) -> Iterator[tuple[str, Entry]]:
    """The values whose names mean something, and what they mean."""
    pending: list[tuple[tuple[str, ...], str, Any]] = [(("",), "", document)]
    for path, sensor, value in pending:
        if len(pending) > MAX_NODES or len(path) > MAX_NESTING:
            raise ValueError(f"has more than {MAX_NODES:,} entries, or {MAX_NESTING} levels")
        words = re.findall(r"[a-z]+\d*|\d+", re.sub("([a-z])([A-Z])", r"\1 \2", path[-1]).lower())
        sensor = next((SENSORS[word] for word in words if word in SENSORS), sensor)
        meaning = MEANINGS.get("".join(w for w in words if w not in SENSORS and w not in FILLER))
        if isinstance(value, Mapping) and "data" in value and meaning:  # OpenCV's matrices
            value = value["data"]
        if path[-1] == "roi" and isinstance(value, Mapping):
            yield "region", Entry(path[1:-1], sensor, value)
        elif isinstance(value, Mapping) or _holds_mappings(value):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            pending += [((*path, *str(key).strip().split(".")), sensor, v) for key, v in items]
        elif meaning and (_flat(value) or meaning == "fx"):
            # ORB-SLAM's "Camera.fx" brings a place, and perhaps a sensor, in its name.
            named = (SENSORS[key.lower()] for key in path if key.lower() in SENSORS)
            yield meaning, Entry(path[1:-1], sensor or next(named, ""), value)


def _describe(
    meaning: str, first: Entry, entries: Mapping[str, Mapping[tuple[str, ...], list[Entry]]]
) -> Described:
    def nearest(wanted: str, sensor: str = first.sensor) -> Entry | None:
        """The entry in the innermost enclosing place that is not another sensor's."""
        for length in range(len(first.place), -1, -1):
            found = entries[wanted].get(first.place[:length], [])[:NEIGHBOURS]
            if found := [e for e in found if not sensor or e.sensor in ("", sensor)]:
                return min(found, key=lambda e: (e.sensor != sensor, len(e.place)))
        return None

    def numbers(wanted: str, count: int) -> list[float]:
        entry = nearest(wanted)
        if not entry or len(found := _numbers(entry.value, wanted)) not in (1, count):
            raise ValueError(f"has no number for {wanted}")
        return found * (count // len(found))

    def pair(x: str, y: str, both: str) -> list[float]:
        return (
            numbers(both, 2) if nearest(both) and not nearest(x) else numbers(x, 1) + numbers(y, 1)
        )

    if meaning == "matrix":
        camera = _from_numbers(first.value)
    else:
        camera = Camera(0, 0, *pair("fx", "fy", "focal"), *pair("cx", "cy", "centre"))
    if nearest("width") or nearest("height"):
        camera = _sized(camera, *pair("width", "height", "size"))
    elif (size := nearest("size")) and len(
        sides := re.findall(r"\d+\.?\d*", _flat(size.value))
    ) > 1:
        # Programs differ on the order. The principal point lies farther along the longer side.
        camera = _sized(camera, *sorted(map(float, sides[:2]), reverse=camera.cx > camera.cy))
    aligned, region = nearest("aligned", ""), nearest("region")
    is_aligned = bool(aligned and _flat(aligned.value).lower() in ("true", "1", "color", "rgb"))
    scale = _depth_scale(nearest("scale", "depth"))
    return Described(camera, first.place, first.sensor, scale, is_aligned, _region(region))


def _depth_scale(entry: Entry | None) -> str | None:
    text = _flat(entry.value) if entry else ""
    is_large = re.fullmatch(r"\d+\.?\d*", text) and float(text) >= FEWEST_UNITS
    return text if entry and (entry.sensor or is_large) else None


def _region(entry: Entry | None) -> tuple[int, int, int, int] | None:
    if entry is None or "x_offset" not in entry.value:
        return None
    sides = [
        _flat(entry.value.get(key)) or 0 for key in ("x_offset", "y_offset", "width", "height")
    ]
    if len(numbers := _numbers(sides, "roi")) != len(sides):
        raise ValueError("its roi must be four numbers")
    x, y, width, height = _whole(numbers, "roi")
    return (x, y, width, height) if width and height else None


def _sized(camera: Camera, *size: float) -> Camera:
    width, height = _whole(list(size), "width and height")
    return Camera(width, height, camera.fx, camera.fy, camera.cx, camera.cy)


def _whole(numbers: list[float], what: str) -> list[int]:
    if not all(number.is_integer() for number in numbers):
        raise ValueError(f"its {what} must be whole numbers")
    return list(map(int, numbers))


def _from_numbers(value: Any) -> Camera:
    """From a matrix by rows or by columns, which may be padded, or from `[w h] fx fy cx cy`."""
    numbers = _numbers(value, "the matrix")
    if len(numbers) in (4, 6):
        camera = Camera(0, 0, *numbers[-4:])
        return _sized(camera, *numbers[:2]) if len(numbers) == 6 else camera
    if len(numbers) not in (9, 12, 16):
        raise ValueError("holds no 3x3 matrix of numbers")
    square = np.reshape(numbers, (math.isqrt(len(numbers)), -1))[:3, :3]
    for matrix in (square, square.T):
        if matrix[2].tolist() == [0, 0, 1] and matrix[1, 0] == 0:
            return Camera(0, 0, *matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())
    raise ValueError("its matrix is not of the form fx 0 cx, 0 fy cy, 0 0 1")


def _numbers(value: Any, what: str) -> list[float]:
    text = _flat(value)
    numbers = []
    for word in re.findall(r'[^\s,;|"()\[\]]+', text.replace("array", "")):
        try:
            numbers.append(float(word))
        except ValueError:
            raise ValueError(f"has {word[:20]!r} in {what}, which is no number") from None
    return numbers


def _flat(value: Any, depth: int = 0) -> str:
    """A number, a text or a small nest of them, as words."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and len(value) <= 16 and depth < 3:
        return " ".join(_flat(item, depth + 1) for item in value)
    return str(value).strip() if isinstance(value, str | int | float) else ""
