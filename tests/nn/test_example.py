import runpy
from pathlib import Path

import numpy as np


def test_tiny_autoencoder_learns_its_images(capsys):
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tiny_autoencoder.py"))
    assert names["loss"].mean() < 1
    assert np.array_equal(names["reconstruction"] > 0.5, names["images"] > 0.5)
    assert "########    ########" in capsys.readouterr().out
