"""Mesh files to triangles, in the file's own coordinates.

Libraries decode STL, STEP, 3MF, COLLADA, USD, Draco and meshopt. OFF, OBJ and PLY have readers
here, because trimesh accepts a truncated OFF, misplaces negative OBJ indices, refuses a binary PLY
of mixed polygons, and fills in the notches of concave polygons. So has glTF, where it passes over
fans, skins, sparse and normalised values. Every reader raises ValueError with the cause, and no
file name.
"""
