"""Depth images, masks and cameras in the forms that users bring."""

import json
from argparse import ArgumentParser
from dataclasses import asdict, astuple

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter

from dae.cli.advice import ADVICE
from dae.cli.frame_options import add_frame_options, load_frame
from dae.data.formats.cameras import PRESETS, read_camera
from dae.data.formats.depth import read_depth
from dae.data.formats.masks import read_mask
from dae.data.frames import checked_scan, read_frame
from dae.support.errors import InputWarning, advised
from render.camera import NYU, Camera
from tests.data.files import npy, picture, refused, saved, upload

SHAPE = (48, 64)
CAMERA = Camera(64, 48, 52.0, 53.0, 32.5, 25.25)
MILLIMETRES = np.random.default_rng(0).integers(1000, 4000, SHAPE).astype(np.uint16)
MILLIMETRES[0, :3] = 0
METRES = MILLIMETRES / 1000
HOLED = METRES.copy()
HOLED[0, :3] = np.nan, np.inf, -np.inf
MASK = np.zeros(SHAPE, bool)
MASK[10:30, 21:50] = True
ONES = MASK.astype(np.uint8)
INSTANCES = ONES * 3
INSTANCES[35:, :20] = 255


def tiff(array, **options):
    return saved(lambda file: tifffile.imwrite(file, array, **options))


def camera_json(**changes):
    return json.dumps(asdict(CAMERA) | {"depth_scale": 1000} | changes)


DEPTHS = {
    "png": (picture(MILLIMETRES), 1000),
    "tum": (picture(MILLIMETRES * 5), "TUM"),
    "sun": (picture(MILLIMETRES * 8), "SUN RGB-D"),
    "saturated": (picture(np.where(MILLIMETRES, MILLIMETRES, 65535).astype(np.uint16)), "mm"),
    "tiff": (picture(MILLIMETRES, "TIFF"), "1000"),
    "lzw tiff": (picture(MILLIMETRES, "TIFF", compression="tiff_lzw"), 1000),
    "big-endian tiff": (tiff(MILLIMETRES, byteorder=">", compression="zlib", predictor=True), 1000),
    "float tiff": (picture(np.float32(HOLED), "TIFF"), None),
    "lzw float tiff": (picture(np.float32(HOLED), "TIFF", compression="tiff_lzw"), None),
    "double tiff": (tiff(HOLED, byteorder=">", compression="zlib"), None),
    "npy": (npy(HOLED), None),
    "npy with a channel": (npy(np.asfortranarray(HOLED[..., None] * 1000)), 1000),
    "integer npy": (npy(MILLIMETRES.astype(">i4")), 1000),
    "pgm": (b"P5 64 48 65535\n" + MILLIMETRES.astype(">u2").tobytes(), 1000),
    "12-bit pgm": (b"P5\n# 7\n64 48\n4095\n" + MILLIMETRES.astype(">u2").tobytes(), 1000),
    "text pgm": (("P2 64 48 4000\n" + " ".join(map(str, MILLIMETRES.ravel()))).encode(), 1000),
}


@pytest.mark.parametrize("form", DEPTHS)
def test_every_form_of_depth_gives_metres(form):
    content, scale = DEPTHS[form]
    depth = read_depth(upload(content), scale)
    assert depth.dtype == np.float32 and depth.flags.c_contiguous and depth.flags.writeable
    np.testing.assert_allclose(depth, METRES, rtol=1e-6, equal_nan=False)


def test_sun_bits_wrap_around():
    stored = MILLIMETRES * 8
    stored[5, 5] = (9000 << 3) & 0xFFFF | 9000 >> 13
    assert read_depth(upload(picture(stored)), "sunrgbd")[5, 5] == 9


GREY = (MILLIMETRES // 16).astype(np.uint8)
BAD_DEPTHS = {
    "8-bit": (picture(GREY), 1000, "8-bit"),
    "8-bit as RGB": (picture(np.dstack([GREY] * 3)), 1000, "8-bit"),
    "colourised": (picture(np.dstack([GREY, 255 - GREY, GREY])), 1000, "colourised"),
    "no unit": (picture(MILLIMETRES), None, "unit is not known. --depth-scale"),
    "float millimetres": (npy(METRES * 1000), None, "implausible. --depth-scale"),
    "inverse scale": (picture(MILLIMETRES), 0.001, "implausible. --depth-scale"),
    "tum as millimetres": (picture(MILLIMETRES * 5), 1000, "implausible.*tum"),
    "sun as millimetres": (picture(MILLIMETRES * 8), 1000, "implausible.*sunrgbd"),
    "blank": (npy(np.full(SHAPE, np.nan)), None, "no depth readings"),
    "truncated": (picture(MILLIMETRES)[:-200], 1000, "truncated"),
    "text": (b"hello", 1000, "no PNG"),
    "pickle": (npy(np.array([{}])), 1, "damaged"),
    "stack": (npy(np.ones((5, *SHAPE))), 1, "not one image"),
    "large": (b"P5 5000 5000 65535\n", 1000, "5000x5000.*limit"),
    "enormous": (b"P5 90000 90000 65535\n", 1000, "limit"),
    "large npy": (npy(METRES).replace(b"(48, 64), }      ", b"(48000, 64000), }"), 1, "limit"),
}


@pytest.mark.parametrize("form", BAD_DEPTHS)
def test_each_bad_depth_has_its_message(form):
    content, scale, message = BAD_DEPTHS[form]
    with refused(f"^upload: .*{message}"):
        read_depth(upload(content), scale)


@pytest.mark.parametrize("scale", [0, -1, "nan", "feet"])
def test_a_bad_scale_names_the_option(scale):
    with refused("--depth-scale"):
        read_depth(upload(picture(MILLIMETRES)), scale)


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
}


@pytest.mark.parametrize("form", MASKS)
def test_every_form_of_mask(form):
    mask = read_mask(upload(MASKS[form]), SHAPE)
    assert mask.dtype == bool and np.array_equal(mask, MASK)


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


BY_ROW = [52, 0, 32.5, 0, 53, 25.25, 0, 0, 1]
OPEN3D = {"width": 64, "height": 48, "intrinsic_matrix": [52, 0, 0, 0, 53, 0, 32.5, 25.25, 1]}
CAMERAS = {
    "ours": "\ufeff" + camera_json().replace(", ", ",\r\n\t"),
    "open3d": json.dumps(OPEN3D),
    "open3d with a pose": json.dumps({"extrinsic": [], "intrinsic": OPEN3D}),
    "realsense": camera_json().replace('"c', '"pp'),
    "matrix": "# K: depth\n5.2e+01 0 32.5\r\n0\t53\t25.25\r\n0 0 1",
    "printed matrix": str(np.reshape(BY_ROW, (3, 3))),
    "4x4 matrix": "52,0,32.5,0\n0,53,25.25,0\n0,0,1,0\n0,0,0,1\n",
    "ros": f"image_width: 64\nimage_height: 48\ncamera_matrix:\n  rows: 3\n  data: {BY_ROW}\n",
    "ros topic": f"header:\n  seq: 1\nheight: 48\nwidth: 64\nK: {BY_ROW}\n---\n",
    "opencv": f"%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n  dt: d\n  data: {BY_ROW}\n",
}


@pytest.mark.parametrize("form", CAMERAS)
def test_every_form_of_camera(form):
    assert read_camera(upload(CAMERAS[form]), SHAPE)[0] == CAMERA


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (camera_json(fx=0.81, fy=1.1), "implausible"),
        (camera_json(fx=5200, fy=5300), "implausible"),
        (camera_json(cx=325), "implausible"),
        (camera_json(fx=-52), "positive"),
        (camera_json(cy=float("nan")), "positive"),
        (camera_json(fy=None), "no number for fy"),
        (camera_json()[:-9], "not valid JSON"),
        ("a: [", "not valid YAML"),
        ("1 2 3", "no 3x3 matrix"),
        ("1 2 3 4 5 6 7 8 9", "not of the form"),
        ("26 0 16 0 26 12 0 0 1", "another size"),
    ],
)
def test_a_bad_camera_names_the_option(text, message):
    with refused(f"^upload: .*{message}.*--camera"):
        read_camera(upload(text), SHAPE)


def test_presets():
    assert read_camera("NYU") == (NYU, 1000)
    assert read_camera("tum")[1] == 5000
    assert read_camera("Kinect v2") == PRESETS["kinect2"]
    assert read_camera("realsense", (480, 640))[0].width == 640
    with refused(r"neither a file nor a preset.*kinect2"):
        read_camera("kinect9")


@pytest.mark.parametrize("place", ["camera.json", "depth/camera.json"])
def test_the_command_line_finds_the_camera(tmp_path, recwarn, place):
    (tmp_path / "depth").mkdir()
    (tmp_path / "depth" / "a.png").write_bytes(picture(MILLIMETRES))
    parser = ArgumentParser()
    add_frame_options(parser)
    argv = [str(tmp_path / "depth" / "a.png")]
    with refused(r"intrinsics are not known\. --camera"):
        load_frame(parser.parse_args(argv))
    (tmp_path / place).write_text(camera_json())
    frame = load_frame(parser.parse_args(argv))
    assert frame.camera == CAMERA and np.allclose(frame.depth, METRES)
    assert np.allclose(
        load_frame(parser.parse_args([*argv, "--depth-scale", "2000"])).depth, METRES / 2
    )
    assert not recwarn


def test_a_close_up_is_read_without_a_warning(recwarn):
    close = (MILLIMETRES * (150 / np.median(MILLIMETRES))).astype(np.uint16)
    depth, _ = read_frame(upload(picture(close)), upload(camera_json()), "mm")
    assert np.median(depth) == pytest.approx(0.15, abs=0.002) and not recwarn


def test_what_is_assumed_is_said():
    with pytest.warns(InputWarning) as caught:
        depth, camera = read_frame(upload(npy(HOLED)), "nyu")
    assert np.allclose(depth, METRES)
    assert astuple(camera) == pytest.approx((64, 48, 51.88579, 51.94696, 32.00824, 24.82362))
    said = " ".join(str(warning.message) for warning in caught)
    assert "read as metres" in said and "scaled to 64x48" in said
    with pytest.warns(InputWarning) as caught:
        read_frame(upload(picture(MILLIMETRES)), upload(camera_json(depth_scale=5000)))
    assert "is unusual. --depth-scale" in advised(caught[0].message, ADVICE)
    with refused(r"the camera's is 512x424.*--camera"):
        read_frame(upload(npy(HOLED)), "kinect2")


def test_arrays_get_the_same_checks():
    given = HOLED.copy()
    scan = checked_scan(given, ONES * 255, CAMERA)
    assert np.allclose(scan.depth, METRES) and np.array_equal(scan.mask, MASK)
    assert np.array_equal(given, HOLED, equal_nan=True)
    for depth, mask, message in [
        (MILLIMETRES, MASK, "unit is not known"),
        (METRES, MASK.T, "size"),
        (METRES * ~MASK, MASK, "no readings inside the mask"),
        (METRES[0], MASK, "must be numbers"),
    ]:
        with refused(message):
            checked_scan(depth, mask, CAMERA)


@pytest.mark.parametrize(
    "spec", [CAMERA.matrix, CAMERA.matrix.tolist(), asdict(CAMERA), {"K": CAMERA.matrix}]
)
def test_a_camera_may_be_a_matrix_or_a_dict(spec):
    assert checked_scan(METRES, MASK, spec).camera == CAMERA
    assert read_frame(upload(npy(METRES)), spec)[1] == CAMERA
