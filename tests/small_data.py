"""The built-in data and the hand-made features, cut down so that any method trains in a second."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest import mock

import pytest

from dae.data import dataset
from dae.data.builtin import builtin_models, builtin_scans
from dae.evaluation import shapes
from dae.methods.pairwise import extract

CLASSES = ("bed", "chair", "monitor")


@cache
def small_dataset():
    whole = dataset.Dataset((), builtin_models(3), builtin_scans(12, 6)).of_classes(CLASSES)
    return replace(whole, scans=replace(whole.scans, read_frame=cache(whole.scans.read_frame)))


def few_shapes():
    """A context in which runs on built-in data are scored on two new pieces of each class."""
    return mock.patch.object(shapes, "builtin_models", lambda _, seed: builtin_models(2, seed))


@contextmanager
def as_builtin(tmp_path_factory):
    """Commands then take it for the built-in data. Its features have a cache of their own."""
    small = small_dataset()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAE_CACHE", str(tmp_path_factory.getbasetemp() / "small-cache"))
        patch.setattr(extract, "ATOM_SAMPLES", 1500)
        patch.setattr(extract, "ATOM_ROUNDS", 2)
        patch.setattr(extract, "WORD_ROUNDS", 2)
        patch.setattr(dataset, "builtin_models", lambda: small.models)
        patch.setattr(dataset, "builtin_scans", lambda: small.scans)
        patch.setattr("dae.data.builtin.builtin_scans", lambda: small.scans)
        yield small
