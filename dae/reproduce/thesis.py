"""The figures that the thesis on supervised autoencoders published, on the official NYU Depth V2.

Its autoencoder rows appear to rank views. PNN has one descriptor a model, and so one gallery.
"""

FIGURES = ("nn", "ft", "st", "dcg", "map")
ROWS = {
    "5": {
        "pnn": (0.1974, 0.3533, 0.5529, 0.6754, 0.3798),
        "sda": (0.5631, 0.4877, 0.6963, 0.8927, 0.5351),
        "ssda1": (0.6084, 0.5250, 0.6769, 0.8937, 0.5811),
        "ssda2": (0.6160, 0.5274, 0.6719, 0.8972, 0.5811),
        "ssdaa": (0.6343, 0.5387, 0.6798, 0.8967, 0.5960),
        "s3da": (0.6893, 0.5632, 0.6792, 0.9005, 0.6138),
        "s3daa": (0.6375, 0.5601, 0.6782, 0.9011, 0.6154),
    },
    "7": {
        "pnn": (0.0659, 0.1843, 0.3400, 0.5947, 0.2255),
        "sda": (0.4995, 0.3746, 0.5586, 0.8532, 0.4194),
        "ssda1": (0.5178, 0.3919, 0.5683, 0.8576, 0.4273),
        "ssda2": (0.5178, 0.3936, 0.5815, 0.8583, 0.4287),
        "ssdaa": (0.5453, 0.4035, 0.5729, 0.8601, 0.4411),
        "s3da": (0.5746, 0.4259, 0.5700, 0.8622, 0.4669),
        "s3daa": (0.5727, 0.4357, 0.5719, 0.8635, 0.4758),
    },
    "10": {
        "pnn": (0.0729, 0.1115, 0.2326, 0.5517, 0.1373),
        "sda": (0.3472, 0.2429, 0.4090, 0.8089, 0.2606),
        "ssda1": (0.3535, 0.2557, 0.4221, 0.8133, 0.2734),
        "ssda2": (0.3986, 0.2624, 0.4265, 0.8172, 0.2796),
        "ssdaa": (0.3618, 0.2759, 0.4526, 0.8192, 0.2998),
        "s3da": (0.4326, 0.2925, 0.4588, 0.8223, 0.3151),
        "s3daa": (0.4188, 0.2976, 0.4647, 0.8240, 0.3230),
    },
}
# SSDA-2's NN, by the share of the real training scans.
NN_BY_SHARE = {
    "5": {1.0: 0.6160, 0.5: 0.6030, 0.0: 0.5976},
    "7": {1.0: 0.5178, 0.5: 0.4785, 0.0: 0.4822},
    "10": {1.0: 0.3986, 0.5: 0.3132, 0.0: 0.1611},
}
# An SVM's accuracy on three principal components: S3DA's over SSDA-2's.
PCA_RATIO = {"5": 1.18, "7": 1.14, "10": 1.12}


def published(categories: str, method: str) -> dict[str, float]:
    """A method's FIGURES on a class set, or nothing if the thesis has no such row."""
    return dict(zip(FIGURES, ROWS.get(categories, {}).get(method, ()), strict=False))
