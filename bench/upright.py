"""How often the upward axis is found, on meshes whose true one is known.

    python -m bench.upright ModelNet10-605.zip z

Each mesh is judged as its file has it, and turned so that the other of y and z is up.
"""

import argparse
from dataclasses import replace

import numpy as np

from dae.data.upright import DECLARED, DOUBTS, OTHER
from dae.support.parallel import thread_map
from render.collection import UP_AXES, Collection
from render.upright import defy_claim, evidence_for_y

CLAIMS = {
    "OFF": ("z", DOUBTS[".off", "z"]),
    "STL, PLY, STEP": ("z", DOUBTS[".stl", "z"]),
    "OBJ": ("z", DOUBTS[".obj", "z"]),
    "glTF, Blender's OBJ": ("y", DECLARED),
}
FOLDER = 20  # files in a small folder


def evidence(collection: Collection, up: str) -> dict[str, np.ndarray]:
    """By the axis that is truly up, each mesh's evidence for y."""
    turn = np.eye(4)
    turn[:3, :3] = np.transpose(UP_AXES[up]) @ UP_AXES[OTHER[up]]

    def both(name: str) -> list[float]:
        model = collection.load(name, up)
        turned = replace(model, from_file=model.from_file @ turn)
        return [evidence_for_y(model), evidence_for_y(turned)]

    return dict(
        zip((up, OTHER[up]), np.transpose(list(thread_map(both, collection.names))), strict=True)
    )


def report(found: dict[str, np.ndarray]) -> None:
    """Print the share of files that come out upright, for each kind of file and of folder."""
    count, rng = len(found["y"]), np.random.default_rng(0)
    print(f"{count} meshes. Upright: each alone; in folders of {FOLDER} neighbours; in one folder")
    for kind, (claim, doubt) in CLAIMS.items():
        for lying, share in ("z up", 0), ("y up", 1), ("half of each", 0.5):
            is_y = rng.random(count) < share
            against = np.where(is_y, found["y"], found["z"]) * (1 if claim == "z" else -1)
            shares = []
            for folders in count, count // FOLDER, 1:
                defy = [defy_claim(group, doubt) for group in np.array_split(against, folders)]
                shares.append(np.mean(np.concatenate(defy) == (is_y ^ (claim == "y"))))
            print(f"{kind:20} {lying:13}", *(f"{share:.3f}" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("meshes", help="a folder or zip")
    parser.add_argument("up", choices=list(OTHER), help="the axis that is up in all of them")
    given = parser.parse_args()
    report(evidence(Collection(given.meshes), given.up))
