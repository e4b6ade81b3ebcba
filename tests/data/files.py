"""Files in memory, as the page's uploads are."""

import io
import json
import re
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

from dae.cli.advice import ADVICE
from dae.support.errors import advised
from render.camera import Camera

CAMERA = Camera(64, 48, 52.0, 53.0, 32.5, 25.25)


@contextmanager
def refused(pattern):
    """The library names no option, and with the command line's advice its message matches."""
    with pytest.raises(ValueError) as caught:
        yield
    assert "--" not in str(caught.value) and re.search(pattern, advised(caught.value, ADVICE))


def upload(content, name="upload"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def picture(array, kind="PNG", palette=None, **options):
    image = Image.fromarray(array)
    if palette:
        image.putpalette(palette)
    return saved(lambda file: image.save(file, kind, **options))


def npy(array):
    return saved(lambda file: np.save(file, array))


def camera_json(**changes):
    return json.dumps(asdict(CAMERA) | {"depth_scale": 1000} | changes)
