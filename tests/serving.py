"""A real server on loopback, and files to offer it."""

import io
import threading
from contextlib import contextmanager

import numpy as np
from PIL import Image

from dae.data.builtin import builtin_room
from dae.web import create_app, listen, make_server

SOFA, MONITOR, FLOOR = (200, 230), (475, 155), (400, 460)  # pixels of the living room


@contextmanager
def serving(index):
    """Yields the server's address."""
    server = make_server(create_app(index))
    with listen(0) as listener:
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
