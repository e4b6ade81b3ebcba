"""Image files to arrays, from paths or from open files, with the stored values untouched."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

Source = str | PathLike[str] | IO[bytes]

SATURATED = 0xFFFF  # the largest value of a 16-bit image
MAX_PIXELS = 4096 * 4096
MAX_IMAGE_BYTES = 8 * MAX_PIXELS + (1 << 20)  # float64, and a header
IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".pfm", ".exr", ".npy")
FORMATS = ("PNG", "TIFF", "PPM", "JPEG", "BMP", "GIF", "WEBP")
NPY_MAGIC, TIFF_MAGIC = b"\x93NUMPY", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_MAGIC, EXR_MAGIC = b"\x89PNG", b"v/1\x01"
WIDE_PNG = ("RGB;16B", "RGBA;16B", "LA;16B")  # Pillow's names for such layouts
LFS_MAGIC = b"version https://git-lfs"
PGM_HEADER = re.compile(rb"P[25](?:(?:\s|#[^\r\n]*+)++(\d{1,9})){3}")  # the last is the maximum


class Pixels(NamedTuple):
    """`values` is (H, W) or (H, W, C). Where they index a palette, `colours` is (H, W, 4)."""

    values: np.ndarray
    colours: np.ndarray | None = None


def source_name(source: Source) -> str:
    """What messages call a path or an open file."""
    if isinstance(source, str | PathLike):
        return str(source)
    return str(getattr(source, "name", "the file"))


@contextmanager
def opened(source: Source, limit: int) -> Iterator[IO[bytes]]:
    """A file at its start, which has from one to `limit` bytes. An open file stays open."""
    name = source_name(source)
    with ExitStack() as exits:
        if isinstance(source, str | PathLike):
            if not Path(source).exists():
                raise ValueError(f"{name}: there is no such file")
            if Path(source).is_dir():
                raise ValueError(f"{name}: is a folder, not a file")
            source = exits.enter_context(Path(source).open("rb"))
        if not source.seekable():  # a pipe
            source = io.BytesIO(source.read(limit + 1))
        size = source.seek(0, io.SEEK_END)
        if size > limit:
            raise ValueError(f"{name}: is larger than the limit of {limit >> 20:,} MiB")
        if not size:
            raise ValueError(f"{name}: the file is empty")
        source.seek(0)
        if source.read(len(LFS_MAGIC)) == LFS_MAGIC:
            raise ValueError(f"{name}: is a Git LFS pointer, not the file; run `git lfs pull`")
        source.seek(0)
        yield source


def read_bytes(source: Source, limit: int) -> bytes:
    """The whole content, which may have at most `limit` bytes."""
    with opened(source, limit) as file:
        return file.read()


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type that a .npy file announces. The file is left at its start."""
    npy = np.lib.format
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    file.seek(0)
    return shape, dtype


def read_pixels(source: Source, what: str) -> Pixels:
    """Decode an image or .npy file, going by its content. It should be `what`, such as "a mask"."""
    name, content = source_name(source), read_bytes(source, MAX_IMAGE_BYTES)
    try:
        values, colours = _decode(content)
    except UnidentifiedImageError:
        if content.startswith(PNG_MAGIC):
            raise ValueError(f"{name}: the image is damaged or truncated") from None
        raise ValueError(f"{name}: is not {what}: it is no PNG, TIFF, PGM, EXR or .npy") from None
    except Image.DecompressionBombError:
        raise ValueError(f"{name}: has far more than the limit of {MAX_PIXELS:,} pixels") from None
    except Unreadable as error:
        raise ValueError(f"{name}: {error}") from None
    except Exception as error:  # the decoders fail in many ways on damaged data
        raise ValueError(f"{name}: the image is damaged or truncated") from error
    return Pixels(one_image(values, name), colours)


def one_image(values: np.ndarray, name: str) -> np.ndarray:
    """(H, W) or (H, W, C), without the axes of length 1 that batches and networks add."""
    shape = values.shape
    while values.ndim > 2 and 1 in values.shape:
        values = values.squeeze(values.ndim - 1 - values.shape[::-1].index(1))
    if values.ndim == 3 and values.shape[0] <= 4 < values.shape[2]:
        values = np.moveaxis(values, 0, 2)
    is_image = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not is_image or not values.size or values.dtype.kind not in "biuf":
        raise ValueError(f"{name}: must be numbers (H, W), one image, not {values.dtype} {shape}")
    return values


def same_proportions(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether an image (H, W) can be a resized copy of another."""
    return math.isclose(shape[0] * other[1], shape[1] * other[0], rel_tol=0.01)


class Unreadable(ValueError):
    """An image that is refused for a known cause. The message lacks the file's name."""


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an image of shape (H, W, ...) that is past the limit."""
    if math.prod(shape[:2]) > MAX_PIXELS or math.prod(shape) > 4 * MAX_PIXELS:
        size = "x".join(map(str, shape[1::-1] + shape[2:]))
        raise Unreadable(f"the image is {size}, and the limit is {MAX_PIXELS:,} pixels")


def _decode(content: bytes) -> Pixels:
    file = io.BytesIO(content)
    if content.startswith(NPY_MAGIC):
        shape, dtype = npy_header(file)
        check_size(tuple(sorted(shape, reverse=True)) if len(shape) > 2 else shape)
        if dtype.hasobject:
            raise Unreadable("holds pickled Python objects, not an array of numbers")
        return Pixels(np.load(file, allow_pickle=False))
    if content.startswith(EXR_MAGIC):
        return Pixels(_decode_exr(content))
    if content.startswith(TIFF_MAGIC):
        import tifffile

        # Pillow lacks 16-bit and 64-bit floats, and tifffile lacks LZW and the float predictor.
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            check_size(page.shape)
            if page.bitspersample > 8 and page.compression in (1, 8, 32946) and page.predictor < 3:
                return Pixels(page.asarray())
    elif (pgm := PGM_HEADER.match(content)) and int(pgm[1]) > 255:
        # Pillow would stretch the values so that the stated maximum becomes 65,535.
        file = io.BytesIO(content[: pgm.start(1)] + b"65535" + content[pgm.end(1) :])
    with Image.open(file, formats=FORMATS) as image:
        check_size(image.size[::-1])
        if image.format == "PNG" and image.tile[0][3] in WIDE_PNG:
            return Pixels(_decode_wide_png(content, str(image.tile[0][3])))
        colours = np.asarray(image.convert("RGBA")) if image.mode == "P" else None
        return Pixels(np.asarray(image), colours)


def _decode_wide_png(content: bytes, layout: str) -> np.ndarray:
    """Several channels of 16 bits. Pillow keeps one byte of a sample, so ask for each in turn."""

    def decoded(raw_mode: str) -> np.ndarray:
        with Image.open(io.BytesIO(content)) as image:
            image.tile = [image.tile[0]._replace(args=raw_mode)]
            return np.asarray(image)

    if layout == "LA;16B":  # four bytes a pixel, which pass unchanged as RGBA
        return decoded("RGBA").view(">u2")
    return decoded(layout).astype(np.uint16) << 8 | decoded(layout.replace("16B", "16L"))


def _decode_exr(content: bytes) -> np.ndarray:
    """The channel that is named as depth, or else the only one, or the colours."""
    try:
        import OpenEXR
    except ImportError:
        raise Unreadable("is OpenEXR, which needs an extra: pip install 'depth-dae[exr]'") from None

    for part in OpenEXR.File(io.BytesIO(content), header_only=True).parts:
        low, high = part.header["dataWindow"]
        check_size((int(high[1]) - int(low[1]) + 1, int(high[0]) - int(low[0]) + 1))
    parts = OpenEXR.File(io.BytesIO(content), separate_channels=True).parts
    channels = {name: channel.pixels for part in parts for name, channel in part.channels.items()}
    named = [name for name in channels if re.search("^z$|depth", name, re.IGNORECASE)]
    names = named or [name for name in channels if name.rpartition(".")[2] != "A"]
    if len(names) > 3:
        raise Unreadable(f"has {len(names)} channels, and none is called Z or depth")
    return np.stack([channels[name] for name in sorted(names, reverse=True)], axis=2)
