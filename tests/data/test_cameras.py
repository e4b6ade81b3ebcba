"""Intrinsics as cameras, data sets and calibration programs write them."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from dae.data.formats.cameras import PRESETS, read_camera
from dae.support.errors import InputWarning
from render.camera import NYU, Camera
from tests.data.files import CAMERA, camera_json, npy, refused, upload

SHAPE = (48, 64)
BY_ROW = [52, 0, 32.5, 0, 53, 25.25, 0, 0, 1]
OTHER = [40, 0, 31.5, 0, 40, 23.5, 0, 0, 1]
LENS = {"fx": 52, "fy": 53, "cx": 32.5, "cy": 25.25}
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
    "ros with a crop": "width: 128\nheight: 96\nk: [52, 0, 62.5, 0, 53, 45.25, 0, 0, 1]\n"
    "roi: {x_offset: 30, y_offset: 20, width: 64, height: 48}",
    "bop": json.dumps({"cam_K": BY_ROW, "cam_R_w2c": [1, 0, 0, 0, 1, 0, 0, 0, 1]}),
    "bop's frames": json.dumps({"6": {"cam_K": OTHER}, "7": {"cam_K": BY_ROW}}),
    "orb-slam": "%YAML:1.0\n" + "".join(f"Camera1.{k}: {v}\n" for k, v in LENS.items()),
    "nerfstudio": json.dumps({"fl_x": 52, "fl_y": 53, "cx": 32.5, "cy": 25.25, "frames": [{}]}),
    "kalibr": "cam0:\n  intrinsics: [52, 53, 32.5, 25.25]\n  resolution: [64, 48]\n",
    "pairs": json.dumps({"focalLength": [52, 53], "principalPoint": [32.5, 25.25], "shape": SHAPE}),
    "both sensors": json.dumps({"color": asdict(NYU), "depth_intrinsics": asdict(CAMERA)}),
    "aligned by size": json.dumps({"rgb": asdict(CAMERA), "depth": asdict(NYU)}),
    "said to be aligned": json.dumps({"aligned": True, "depth_K": OTHER, "color_K": BY_ROW}),
    "a list of streams": json.dumps({"streams": [asdict(NYU), asdict(CAMERA)]}),
    "scannet": "colorWidth = 1296\ncolorHeight = 968\ndepthWidth = 64\ndepthHeight = 48\n"
    + "".join(f"{k}_color = {20 * v}\n{k}_depth = {v}\n" for k, v in LENS.items()),
    "printed dict": str(asdict(CAMERA)),
    "pincam": "64 48 52 53 32.5 25.25",
    "decimal commas": "52;0;32,5\n0;53;25,25\n0;0;1\n",
    "a spreadsheet": 'sep=,\rDepth,,\r52,0,"32,5"\r0,53,"25,25"\r0,0,1\r',
    "matlab": "[52,0,32.5; 0,53,25.25; 0,0,1]",
    "commented": "// depth\n" + camera_json().replace("}", ",}"),
    "npy": npy(CAMERA.matrix),
}


@pytest.mark.parametrize("form", CAMERAS)
def test_every_form_of_camera(form, recwarn):
    assert read_camera(upload(CAMERAS[form]), SHAPE, "depth/000007.png")[0] == CAMERA
    assert not recwarn


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (camera_json(fx=0.81, fy=1.1), "implausible"),
        (camera_json(fx=5200, fy=5300), "implausible"),
        (camera_json(cx=325), "implausible"),
        (camera_json(fx=-52), "positive"),
        (camera_json(cy=float("nan")), "positive"),
        (camera_json(fy=None), "no number for fy"),
        (camera_json()[:-9], "not valid JSON: see line 1\\."),
        ("a: [", "not valid YAML"),
        ("1 2 3", "no 3x3 matrix"),
        ("1 2 3 4 5 6 7 8 9", "not of the form"),
        ("26 0 16 0 26 22 0 0 1", "another size"),
        (json.dumps({"left": {"K": BY_ROW}, "right": {"K": OTHER}}), "cameras, such as left and"),
        (camera_json(fx=None), "no number for fx"),
        ('{"name": "a"}', "holds no fx"),
        (camera_json().encode("utf-16"), "not UTF-8"),
        ("a: &a {b: *a}", "YAML|levels"),
        (npy(np.ones((9, 9))), "no 3x3 matrix"),
    ],
)
def test_a_bad_camera_names_the_option(text, message):
    with refused(f"^upload: .*({message}).*--camera"):
        read_camera(upload(text), SHAPE)


def test_presets():
    assert read_camera("NYU", SHAPE) == (NYU, "mm")
    assert read_camera("tum", SHAPE)[1] == "tum"
    assert read_camera("Kinect v2", SHAPE) == PRESETS["kinect2"][:2]
    assert read_camera("realsense", (480, 640))[0].width == 640
    with refused(r"neither a file nor a preset.*kinect2"):
        read_camera("kinect9", SHAPE)


@pytest.mark.parametrize(
    "text",
    [
        "DepthMapFactor: 5000.0",
        "png_depth_scale: 5000",
        "sensor: {depthUnits: 5000}",
        "scale: 5000",
        "scale: 0.5\nfactor_depth: [[5000]]",
    ],
)
def test_a_depth_scale_under_other_names(text):
    assert read_camera(upload(f"K: {BY_ROW}\n{text}"), SHAPE)[1] == 5000


def test_a_bare_matrix_may_be_the_colour_image_s():
    phone = Camera(1920, 1440, 1590.0, 1590.0, 948.1, 725.3)
    assert read_camera(phone.matrix, (192, 256))[0] == phone
    assert read_camera(NYU.matrix, (384, 512))[0] == NYU


def test_a_choice_between_two_sensors_is_said():
    with pytest.warns(InputWarning, match="took depth; depth that is aligned to colour needs rgb"):
        assert read_camera({"rgb": {"K": OTHER}, "depth": {"K": BY_ROW}}, SHAPE)[0] == CAMERA
