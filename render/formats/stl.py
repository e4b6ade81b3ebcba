"""STL, through trimesh."""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

import numpy as np

from render.formats.limits import check_face_count

HEADER_BYTES, FACE_BYTES = 84, 50  # of the binary form, whose header ends with the face count
MAX_TRAILER_BYTES = 256  # such as a closing `endsolid` with a name
NORMAL = re.compile(r"facet\s+normal(?:\s+(?!outer)\S+){0,3}")  # often not numbers at all


def read_stl(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (3F, 3) and triangles (F, 3) of a text or binary STL file."""
    from trimesh.exchange import stl

    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ValueError("it is text in UTF-16; save it as UTF-8")
    # Binary files may begin with "solid" too, but text has no zero byte where the count would be.
    if b"\0" in content[:HEADER_BYTES]:
        count = int.from_bytes(content[HEADER_BYTES - 4 : HEADER_BYTES], "little")
        whole = (len(content.rstrip(b"\0")) - HEADER_BYTES - 1) // FACE_BYTES
        if whole >= count and (len(content) - HEADER_BYTES) % FACE_BYTES == 0:
            count = whole + 1  # some programs count too few, or none
        size = HEADER_BYTES + FACE_BYTES * count
        if len(content.rstrip(b"\0")) > size + MAX_TRAILER_BYTES:
            raise ValueError(f"it is damaged, or no STL file: more follows its {count:,} faces")
        if len(content) < size:
            raise ValueError(
                f"it is truncated, or no STL file: {count:,} faces are announced, "
                f"which take {size:,} bytes, and it has {len(content):,}"
            )
        check_face_count(count)
        header = bytes(HEADER_BYTES - 4) + count.to_bytes(4, "little")
        loaded = stl.load_stl_binary(io.BytesIO(header + content[HEADER_BYTES:size]))
    else:
        # Names may be in any encoding, and trimesh knows only LF as the end of a line.
        text = content.decode("ascii", "ignore").lower().replace("\r", "\n")
        if "solid" not in text:
            raise ValueError("it is no STL file")
        if text.rfind("endsolid") < text.rfind("endfacet") or "endsolid" not in text:
            raise ValueError("it is truncated: `endsolid` is missing")
        check_face_count(text.count("endfacet"))
        text = NORMAL.sub("facet normal 0 0 0 ", text)
        try:
            loaded = stl.load_stl_ascii(io.BytesIO(text.encode()))
        except ValueError as error:
            raise ValueError("a face does not have three vertices of three numbers") from error
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    vertices = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)])
    return vertices, np.arange(len(vertices)).reshape(-1, 3)
