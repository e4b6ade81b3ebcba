"""Find and pose models in a simulated room: for one click, and then for every object.

dae train --out runs/builtin
python examples/find_and_pose.py runs/builtin out
"""

import sys
from pathlib import Path

from dae import Index
from dae.data.builtin import builtin_room
from dae.data.scan import Frame
from dae.pictures import query_picture, save_picture
from dae.scene import furnish
from dae.scene.picture import scene_picture
from dae.segment import segment

index, out = Index.open(sys.argv[1]), Path(sys.argv[2])
depth, _, camera = builtin_room(1)  # for your own: dae.data.frames.read_frame(path)
frame = Frame(depth, camera)

# One object, from a click on it.
mask = segment(frame, clicks=[(530, 305)], method=index.method)
result = index.search(frame.scan(mask), top=4)
for match in result.matches:
    print(f"{match.model}: fit error {match.fit_error_cm:.1f} cm")
save_picture(query_picture(index, result), out / "query.png")

# Every object, with no prompt.
scene = furnish(index, frame)
save_picture(scene_picture(scene), out / "scene.png")
(out / "scene.glb").write_bytes(scene.glb(points=True))
