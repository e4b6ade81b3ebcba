"""What compiled code needs beyond Numba: a safe cache, vectors in registers, and threads."""
