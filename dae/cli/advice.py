"""What the command line adds to the library's errors and warnings, by what they are about."""

ADVICE = {
    "arch": "See --arch",
    "camera": "--camera takes a JSON, YAML, text or .npy file with the intrinsics, or one of "
    "nyu, tum, kinect2 and realsense",
    "categories": "Check --categories",
    "classes": "To search meshes that have no classes, use `dae index`",
    "cloud_units": "--scan-units m|cm|mm|in gives a cloud's unit. `dae scene` takes a room, "
    "and `dae query` one object",
    "damaged_model": "`dae index` with its meshes mends an index, and makes a new one from a run",
    "depth_scale": "--depth-scale, or depth_scale in camera.json, is the stored units per metre: "
    "1000 for millimetres, 1 for metres, tum (5000), or sunrgbd (rotated bits)",
    "device": "--device cpu needs no GPU",
    "device_failure": "Try --device cpu, with --resume for a run that had begun",
    "finding": "Name the objects with --click, --box or --instances, or train the default method "
    "again",
    "force": "Name another, or give --force to replace it",
    "ground": "Check --up-vector and --camera-height",
    "instance": "Choose one of them with --instance",
    "intrinsics": "Give this image's own intrinsics with --camera",
    "kernel": "--device numpy runs dae/nn as it stands, and docs/extending.md shows how to add "
    "to the kernels",
    "moved_scans": "Name them where they now are, as --scans or as the SOURCE of dae encode",
    "nyu": "`dae fetch nyu` downloads it beside the .mat file",
    "out": "Give --out an empty or new folder",
    "port": "Give another --port",
    "precision": "Leave --precision out",
    "prune": "If they are meant to go, give --prune",
    "rate": "Try a lower rate, with --set rate=...",
    "scale": "Check --scale",
    "scans": "Give labelled scans with --scans",
    "sizes": "--size CLASS=METRES gives a class's diagonal",
    "source": "--add indexes it beside what is there, and --prune in its place",
    "table": "--table takes a CSV file with a row for each model, named in the column `file`",
    "top": "Check --top",
    "unfinished_index": "Finish it with `dae index`",
    "unfinished_run": "Finish it with `dae train --resume`, or start anew in another folder",
    "units": "`dae index --units` gives the meshes' unit: m, cm, mm or in",
    "up_axis": "--up gives the upward axis: x, y, z, or as in --up=-y",
    "where": "--where COLUMN=VALUE keeps the models that have that value in the index's table",
}

# How to go on after Ctrl-C.
AFTER_INTERRUPT = {
    "train": "Go on with --resume.",
    "index": "The same command goes on from there.",
    "reproduce": "The same command goes on from there.",
}
