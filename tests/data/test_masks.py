"""Masks and instance images as segmenters and editors write them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from PIL import Image, ImageFilter
from scipy import ndimage

from dae.cli.mask_options import instance
from dae.data.formats.masks import clean_mask, read_instances, read_mask
from dae.support.errors import InputWarning, listening
from tests.data.files import npy, picture, refused, upload

SHAPE = (48, 64)
MASK = np.zeros(SHAPE, bool)
MASK[10:30, 21:50] = True
ONES = MASK.astype(np.uint8)
INSTANCES = ONES * 3
INSTANCES[35:, :20] = 255
SOFT = 0.02 + 0.5 * MASK + 0.45 * ndimage.gaussian_filter(MASK * 1.0, 1)
OUTLINED = np.where(ndimage.binary_dilation(MASK, iterations=2) & ~MASK, 255, ONES)
PHOTO = np.random.default_rng(0).integers(0, 256, (*SHAPE, 3), np.uint8)
STRIPES = np.where(np.indices(SHAPE)[1] < 35, 90, 200).astype(np.uint8)

MASKS = {
    "1-bit": picture(MASK),
    "0/1": picture(ONES),
    "0/255": picture(ONES * 255),
    "16-bit": picture(ONES * np.uint16(65535)),
    "blue": picture(ONES[..., None] * np.uint8([0, 0, 128])),
    "opaque RGBA": picture(np.dstack([ONES * 255] * 3 + [ONES * 0 + 255])),
    "black on clear": picture(np.dstack([255 - ONES * 255] * 3 + [ONES * 255])),
    "palette": picture(ONES, palette=[0, 0, 0, 128, 0, 0]),
    "palette with white first": picture(1 - ONES, palette=[255, 255, 255, 0, 0, 0]),
    "palette without black": picture(ONES, palette=[68, 1, 84, 253, 231, 37]),
    "jpeg": picture(ONES * 255, "JPEG"),
    "boolean npy": npy(MASK),
    "float npy": npy(MASK * 1.0),
    "one of 255": npy(MASK / 255),
    "probabilities": npy(SOFT),
    "8-bit probabilities": picture(np.uint8(255 * SOFT)),
    "logits": npy(np.log(SOFT / (1 - SOFT)).astype(np.float16)[None, None]),
    "two classes' logits": npy(np.log([1 - SOFT, SOFT])[None]),
    "spare axes": npy(MASK[None, :, :, None]),
    "channels first": npy(np.stack([ONES * 255] * 3)),
    "void outline": picture(OUTLINED),
    "pascal voc": picture(OUTLINED, palette=[0, 0, 0, *[128, 0, 0] * 254, 224, 224, 192]),
    "false colours": picture(colormaps["viridis"](MASK * 1.0, bytes=True)),
    "a heat map": picture(colormaps["viridis"](SOFT, bytes=True)),
    "red on white": picture(np.where(MASK[..., None], np.uint8([255, 0, 0]), np.uint8(255))),
    "red jpeg": picture(ONES[..., None] * np.uint8([255, 0, 0]), "JPEG", quality=95, subsampling=0),
    "a cut-out photo": picture(np.dstack([PHOTO, ONES * 255]) * ONES[..., None]),
    "a flat cut-out": picture(np.dstack([STRIPES, STRIPES // 2, STRIPES // 3, ONES * 255])),
}


@pytest.mark.parametrize("form", MASKS)
def test_every_form_of_mask(form, recwarn):
    mask = read_mask(upload(MASKS[form]), SHAPE)
    assert mask.dtype == bool and np.array_equal(mask, MASK) and not recwarn


def test_soft_edges_are_cut_at_half():
    soft = np.asarray(Image.fromarray(ONES * 255).filter(ImageFilter.GaussianBlur(2)))
    assert np.array_equal(read_mask(upload(picture(soft)), SHAPE), soft > 127)


@pytest.mark.parametrize("palette", [None, [0, 0, 0, *range(1, 256)] + [200] * 510])
def test_an_instance_image_needs_its_option(palette):
    file = upload(picture(INSTANCES, palette=palette))
    assert np.array_equal(read_mask(file, SHAPE, 3), MASK)
    with refused("--instance"):
        read_mask(file, SHAPE)
    with refused("no instance 2; it has 3, 255"):
        read_mask(file, SHAPE, 2)


def test_bad_masks():
    with refused("mask is empty"):
        read_mask(upload(picture(ONES * 0)), SHAPE)
    with refused("size is 48x64, and the depth image's is 64x48"):
        read_mask(upload(picture(ONES.T)), SHAPE)
    for image in PHOTO, PHOTO[..., 0], PHOTO * ONES[..., None]:
        with refused("is not a mask"):
            read_mask(upload(picture(image)), SHAPE)
    with refused("3 masks"):
        read_mask(upload(npy(np.stack([MASK, ~MASK, MASK]))), SHAPE)


@pytest.mark.parametrize(
    ("image", "note"),
    [(np.kron(ONES, np.full((3, 3), 255, np.uint8)), "scaled from 192x144"), (~MASK, "inverted")],
)
def test_what_is_assumed_of_a_mask_is_said(image, note):
    with pytest.warns(InputWarning, match=note):
        assert np.array_equal(read_mask(upload(picture(image)), SHAPE), MASK)


@given(st.integers(0, 99), st.integers(0, 9))
def test_a_mask_is_scaled_as_pillow_scales_it(half, seed):
    size = 2 * half + 1  # no pixel's centre then lies on an edge
    image = np.random.default_rng(seed).random((3 * size, 4 * size)) < 0.3
    image[0, 0] = True
    with listening(lambda _: None):
        found = clean_mask(image, (27, 36))
    assert np.array_equal(found, Image.fromarray(image).resize((36, 27), Image.NEAREST))


def test_the_colours_that_are_listed_can_be_chosen():
    colours = np.dstack([(INSTANCES == 3) * 200, INSTANCES == 255, ONES * 9]).astype(np.uint8)
    file = upload(picture(colours))
    with refused(r"colours \(0,1,0; 200,0,9\).*--instance"):
        read_mask(file, SHAPE)
    for written in "200,0,9", "#C80009":
        assert np.array_equal(read_mask(file, SHAPE, instance(written)), MASK)


def test_a_void_outline_is_no_instance():
    assert np.array_equal(read_instances(upload(picture(OUTLINED)), SHAPE), ONES)
    on_a_table = np.where(MASK, 3, np.pad(np.full((44, 60), 255), 2)).astype(np.uint8)
    assert np.array_equal(read_instances(upload(picture(on_a_table)), SHAPE), on_a_table)
