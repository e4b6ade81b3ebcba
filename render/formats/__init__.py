"""Mesh files to triangles, in the file's own coordinates.

trimesh reads STL and glTF. OFF, OBJ and PLY have readers here, because trimesh accepts a truncated
OFF, misplaces negative OBJ indices, refuses a binary PLY of mixed polygons, and fills in the
notches of concave polygons. Every reader raises ValueError with the cause, and no file name.
"""
