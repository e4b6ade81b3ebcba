"""The largest mesh that is read."""

MAX_FACES = 5_000_000
MAX_PARTS = 200_000  # nodes and instances of a scene


def check_face_count(count: int) -> None:
    """Refuse a mesh past the limit. Readers call this before they build the triangles."""
    if count > MAX_FACES:
        raise ValueError(f"it has {count:,} faces, and the limit is {MAX_FACES:,}; simplify it")
