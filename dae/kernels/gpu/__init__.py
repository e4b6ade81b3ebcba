"""The operations of `dae.nn` as CUDA kernels, which CuPy compiles and launches.

cuda/     the kernels
source    their text for each precision, and their tile sizes. It needs no CuPy
layer     how a layer lies on the device
program   launches that are written down, then run or replayed as a graph
backend   each operation, as launches
check     the trial that a card must pass before it is used
"""
