"""The default method. Start with `method.py`; `surface.py` and `grids.py` make its input."""
