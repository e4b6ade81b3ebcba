"""The CUDA program of each precision: its text, its kernels and its tile sizes."""

from importlib.resources import files
from typing import NamedTuple

from dae.nn.losses import SHORTEST

# Joined in this order rather than #included: CuPy's cache of binaries would miss an edited header.
# They include no header of the CUDA toolkit either, so its version does not matter.
FILES = (
    "ptx.cuh",
    "matrix.cuh",
    "core.cuh",
    "split.cuh",
    "batch.cu",
    "inner_product.cu",
    "update.cu",
    "losses.cu",
    "contrast.cu",
)
KERNELS = (
    "forward<Large>",
    "forward<Small>",
    "backward<Large>",
    "backward<Small>",
    "update",
    "advance",
    "gather<float>",
    "gather<unsigned char>",
    "dropout",
    "reconstruction_loss",
    "squared_error",
    "softmax_loss",
    "contrastive_loss",
    "contrastive_gradient",
)
# Division and roots within two units in the last place take a few instructions, not dozens.
OPTIONS = ("--std=c++17", "--prec-div=false", "--prec-sqrt=false")

WARP = 32
THREADS = 256  # in a block
MAX_SPLITS = 32  # blocks that can meet over one tile: see cuda/split.cuh
ROW_ALIGNMENT = 64  # numbers


class Tile(NamedTuple):
    """A block's share of a product, and how it walks along the sum: see cuda/core.cuh."""

    rows: int
    columns: int
    depth: int
    stages: int
    shared_bytes: int


# Large is for products that are bound by memory or arithmetic, Small for those bound by latency.
# Every card with bf16 grants a block 99 KiB of shared memory, and every older one 48 KiB.
TENSOR_TILES = {
    "Large": Tile(128, 128, depth=64, stages=3, shared_bytes=96 << 10),
    "Small": Tile(32, 64, depth=128, stages=4, shared_bytes=96 << 10),
    "Update": Tile(64, 128, depth=64, stages=3, shared_bytes=72 << 10),
}
PLAIN_TILES = {
    "Large": Tile(64, 128, depth=32, stages=2, shared_bytes=48 << 10),
    "Small": Tile(32, 64, depth=32, stages=4, shared_bytes=48 << 10),
    "Update": Tile(64, 128, depth=32, stages=2, shared_bytes=48 << 10),
}


def tiles(precision: str) -> dict[str, Tile]:
    """The tiles, by their names in the CUDA source."""
    return PLAIN_TILES if precision == "fp32" else TENSOR_TILES


def pitch(columns: int) -> int:
    """The length of a row with its padding."""
    return -(-columns // ROW_ALIGNMENT) * ROW_ALIGNMENT


def read(name: str) -> str:
    """The text of one of `FILES`, without the Greek in its comments.

    CuPy writes a source to a file in the locale's encoding, which may have no Greek.
    """
    return (files("dae.kernels.gpu") / "cuda" / name).read_bytes().decode("ascii", "ignore")


def source(precision: str) -> str:
    """All kernels as one text, for fp32, bf16 or bf16-state."""
    constants = {
        "TENSOR_CORES": int(precision != "fp32"),
        "BF16_STATE": int(precision == "bf16-state"),
        "THREADS": THREADS,
        "SHORTEST": f"{SHORTEST}f",
        "ROW_ALIGNMENT": ROW_ALIGNMENT,
        **{f"{n.upper()}_TILE": ", ".join(map(str, t)) for n, t in tiles(precision).items()},
    }
    text = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    return text + "".join(f'#line 1 "{name}"\n{read(name)}' for name in FILES)
