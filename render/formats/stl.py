"""STL, through trimesh."""

import io

import numpy as np

from render.formats.limits import check_face_count

HEADER_BYTES, FACE_BYTES = 84, 50  # of the binary form, whose header ends with the face count


def read_stl(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (3F, 3) and triangles (F, 3) of a text or binary STL file."""
    from trimesh.exchange import stl

    # Binary files may begin with "solid" too, but text has no zero byte where the count would be.
    if b"\0" in content[:HEADER_BYTES]:
        count = int.from_bytes(content[HEADER_BYTES - 4 : HEADER_BYTES], "little")
        size = HEADER_BYTES + FACE_BYTES * count
        if len(content) < size:
            raise ValueError(
                f"it is truncated, or no STL file: {count:,} faces are announced, "
                f"which take {size:,} bytes, and it has {len(content):,}"
            )
        check_face_count(count)
        loaded = stl.load_stl_binary(io.BytesIO(content[:size]))
    else:
        # Names may be in any encoding, and trimesh knows only LF as the end of a line.
        text = content.decode("ascii", "ignore").lower().replace("\r", "\n")
        if "solid" not in text:
            raise ValueError("it is no STL file")
        if text.rfind("endsolid") < text.rfind("endfacet") or "endsolid" not in text:
            raise ValueError("it is truncated: `endsolid` is missing")
        check_face_count(text.count("endfacet"))
        loaded = stl.load_stl_ascii(io.BytesIO(text.encode()))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    vertices = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)])
    return vertices, np.arange(len(vertices)).reshape(-1, 3)
