"""A real server on loopback, and files to offer it."""

import io
import json
import threading
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import trimesh
from PIL import Image

from dae.data.builtin import builtin_room
from dae.web import create_app, listen, make_server
from render.camera import NYU
from render.mesh import Mesh
from render.raster import rasterise

# Pixels of the living room.
SOFA, TABLE, MONITOR, FLOOR = (200, 230), (200, 345), (475, 155), (400, 460)
SOFA_PLACE = 1.0, 2.0, 0.0  # in `one_sofa`


@contextmanager
def serving(index, port=0):
    """Yields the server's address."""
    server = make_server(create_app(index))
    with listen(port) as listener:
        address = "http://{}:{}".format(*listener.getsockname())
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def png(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def millimetres(seed=1):
    """An example room's depth as a sensor stores it."""
    return (1000 * builtin_room(seed).depth).round().astype(np.uint16)


def camera_json(camera=NYU, **more):
    return json.dumps(asdict(camera) | {"depth_scale": 1000} | more).encode()


def one_sofa(index):
    """A room's mesh in metres with z up: a floor, a wall, and a sofa at SOFA_PLACE."""
    sofa = index.model("sofa/sofa_0002").mesh
    parts = [
        trimesh.Trimesh(2.2 * sofa.vertices, sofa.faces),
        trimesh.creation.box(bounds=[(-2, -2.5, -0.02), (2, 1, 0)]),
        trimesh.creation.box(bounds=[(-2, 1, 0), (2, 1.02, 2.4)]),
    ]
    return trimesh.util.concatenate(parts).apply_translation(SOFA_PLACE)


def walk_files(room):
    """The files of a walk past `one_sofa`, by their paths."""
    camera, mesh = NYU.resized(320, 240), Mesh(room.vertices, room.faces.astype(np.int32))
    files = {"camera.json": camera_json(camera)}
    for number, side in enumerate([-1.0, 0.0, 1.0]):
        eye = np.array([side, -2.6, 1.4])
        forward = trimesh.unitize((0, 0, 0.4) - eye)
        right = trimesh.unitize(np.cross(forward, (0, 0, 1)))
        pose = np.eye(4)
        pose[:3] = np.c_[right, np.cross(forward, right), forward, eye + SOFA_PLACE]
        [depth] = rasterise(mesh, np.linalg.inv(pose)[None], camera)
        files[f"depth/{number}.png"] = png((1000 * depth).round().astype(np.uint16))
        files[f"pose/{number}.txt"] = "\n".join(" ".join(map(str, row)) for row in pose).encode()
    return files
