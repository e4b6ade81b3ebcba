"""Depth images, masks and cameras in the forms that users bring."""

import struct
import sys
import zlib
from argparse import ArgumentParser
from dataclasses import asdict, astuple

import numpy as np
import pytest
import tifffile

from dae.cli.advice import ADVICE
from dae.cli.frame_options import add_frame_options, load_frame
from dae.cli.mask_options import add_mask_options, load_mask
from dae.data.formats.cameras import PRESETS
from dae.data.frames import checked_scan, read_frame
from dae.support.errors import InputWarning, advised
from tests.data.files import CAMERA, camera_json, npy, picture, refused, saved, upload

SHAPE = (48, 64)
MILLIMETRES = np.random.default_rng(0).integers(1000, 4000, SHAPE).astype(np.uint16)
MILLIMETRES[0, :3] = 0
METRES = MILLIMETRES / 1000
HOLED = METRES.copy()
HOLED[0, :3] = np.nan, np.inf, -np.inf
MASK = np.zeros(SHAPE, bool)
MASK[10:30, 21:50] = True
ONES = MASK.astype(np.uint8)


def tiff(array, **options):
    return saved(lambda file: tifffile.imwrite(file, array, **options))


def wide_png(*channels):
    """16 bits in each of several channels, which Pillow does not write."""
    rows = b"".join(b"\0" + row.tobytes() for row in np.dstack(channels).astype(">u2"))
    header = struct.pack(">IIBB3x", 64, 48, 16, {2: 4, 3: 2, 4: 6}[len(channels)])
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def read_depth(file, scale):
    return read_frame(file, CAMERA, scale)[0]


OPAQUE = np.full(SHAPE, 65535)
DEPTHS = {
    "16-bit RGB": (wide_png(*[MILLIMETRES] * 3), 1000),
    "16-bit RGBA": (wide_png(MILLIMETRES, 0 * OPAQUE, 0 * OPAQUE, OPAQUE), 1000),
    "16-bit with alpha": (wide_png(MILLIMETRES, OPAQUE), 1000),
    "a batch of three channels": (npy(np.stack([HOLED] * 3)[None]), None),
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
    "no unit": (
        picture(MILLIMETRES),
        None,
        r"unit is not known \(mm or tum would suit it\). --depth",
    ),
    "float millimetres": (npy(METRES * 1000), None, "implausible.*--depth-scale"),
    "no sense of the scale": (picture(MILLIMETRES), 0.1e-6, "implausible.*--depth-scale"),
    "tum as millimetres": (picture(MILLIMETRES * 5), 1000, "implausible.*tum"),
    "sun as millimetres": (picture(MILLIMETRES * 8), 1000, "implausible.*sunrgbd"),
    "blank": (npy(np.full(SHAPE, np.nan)), None, "no depth readings"),
    "truncated": (picture(MILLIMETRES)[:-200], 1000, "truncated$"),
    "text": (b"hello", 1000, "not a depth image"),
    "pickle": (npy(np.array([{}])), 1, "pickled"),
    "stack": (npy(np.ones((5, *SHAPE))), 1, "one image, not"),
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


@pytest.mark.parametrize("place", ["camera.json", "depth/camera.json"])
def test_the_command_line_finds_the_camera(tmp_path, recwarn, place):
    (tmp_path / "depth").mkdir()
    (tmp_path / "depth" / "a.png").write_bytes(picture(MILLIMETRES))
    parser = ArgumentParser()
    add_frame_options(parser, "a depth image")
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


@pytest.mark.parametrize(("metres", "scale"), [(0.15, 1000), (0.5, 5000), (6.1, 1000), (0.6, 100)])
def test_a_close_up_or_a_hall_is_read_without_a_warning(recwarn, metres, scale):
    stored = np.rint(MILLIMETRES * (metres * scale / np.median(MILLIMETRES))).astype(np.uint16)
    depth, _ = read_frame(upload(picture(stored)), upload(camera_json(depth_scale=scale)))
    assert np.median(depth) == pytest.approx(metres, abs=0.002) and not recwarn


def test_a_close_up_with_its_unit_given_is_read_without_a_warning(recwarn):
    close = (MILLIMETRES * (150 / np.median(MILLIMETRES))).astype(np.uint16)
    depth, _ = read_frame(upload(picture(close)), upload(camera_json()), "mm")
    assert np.median(depth) == pytest.approx(0.15, abs=0.002) and not recwarn


def test_real_frames_draw_no_warning(real_data, recwarn):
    files = [path for part in ("raw", "tabletop") for path in real_data.glob(f"{part}/*_depth.png")]
    for path in files:
        read_frame(path, path.with_name(path.name.replace("_depth.png", ".json")))
    assert len(files) > 30 and not recwarn


@pytest.mark.parametrize(
    ("factor", "scale", "sense"),
    [(1, 0.0010000000474974513, "RealSense"), (4, 0.00025, "RealSense"), (10, 0.1, "BOP")],
)
def test_a_depth_scale_is_taken_in_its_one_plausible_sense(factor, scale, sense):
    file = upload(picture(MILLIMETRES * factor))
    for camera, given in (camera_json(depth_scale=scale), None), (camera_json(), scale):
        with pytest.warns(InputWarning, match=sense):
            assert np.allclose(read_frame(file, upload(camera), given)[0], METRES)


def test_a_depth_scale_with_two_plausible_senses_is_refused():
    file = upload(picture(MILLIMETRES // 50))
    with refused(r"10 could be units per metre or millimetres per unit.*--depth-scale"):
        read_frame(file, upload(camera_json(depth_scale=10)))
    assert np.allclose(read_depth(file, 10), MILLIMETRES // 50 / 10)


@pytest.mark.parametrize("far", [10, 20, 1000, 65504, 1e10])
def test_a_far_plane_is_a_hole(far):
    with pytest.warns(InputWarning, match="read as metres"):
        depth, _ = read_frame(upload(npy(np.where(MASK, METRES, far))), upload(camera_json()))
    assert np.allclose(depth, METRES * MASK)


@pytest.mark.parametrize("channels", [["R"], ["R", "G", "B", "A"], ["G", "View.Depth.Z"]])
def test_openexr_is_read_with_its_extra(channels, tmp_path, monkeypatch):
    exr = pytest.importorskip("OpenEXR")
    images = {name: np.float32(HOLED) for name in channels}
    images |= {channels[0]: np.ones(SHAPE, np.float32)} if len(channels) == 2 else {}
    exr.File({}, images).write(str(tmp_path / "a.exr"))
    assert np.allclose(read_depth(tmp_path / "a.exr", None), METRES)
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    with refused(r"depth-dae\[exr\]"):
        read_depth(tmp_path / "a.exr", None)


def test_a_kinect_v2_is_unmirrored_with_its_masks(tmp_path):
    camera = PRESETS["kinect2-unmirrored"].camera
    depth, mask = (np.resize(image, (424, 512)) for image in (MILLIMETRES, MASK))
    np.save(tmp_path / "d.npy", depth[:, ::-1])
    np.save(tmp_path / "m.npy", mask[:, ::-1])
    parser = ArgumentParser()
    add_frame_options(parser, "a depth image")
    add_mask_options(parser)
    argv = [f"{tmp_path}/d.npy", f"--mask={tmp_path}/m.npy", "--camera=kinect2"]
    with pytest.warns(InputWarning, match="flipped left to right"):
        frame = load_frame(arguments := parser.parse_args(argv))
        of_arrays = checked_scan(depth[:, ::-1], mask[:, ::-1], "kinect2")
    for scan in of_arrays, frame.scan(load_mask(arguments, frame, None)):
        assert scan.camera == camera and np.array_equal(scan.mask, mask)
        assert np.allclose(scan.depth, depth / 1000)


def test_what_is_assumed_is_said():
    with pytest.warns(InputWarning) as caught:
        depth, camera = read_frame(upload(npy(HOLED)), "nyu")
    assert np.allclose(depth, METRES)
    assert astuple(camera) == pytest.approx((64, 48, 51.88579, 51.94696, 32.00824, 24.82362))
    said = " ".join(str(warning.message) for warning in caught)
    assert "read as metres" in said and "scaled to 64x48" in said
    with pytest.warns(InputWarning) as caught:
        read_frame(upload(picture(MILLIMETRES)), "tum")
    assert "out of its reach. --depth-scale" in advised(caught[0].message, ADVICE)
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
