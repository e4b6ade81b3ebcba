"""Run a module with the emulator as its GPU: `python -m tests.cuda_emulator dae train ...`."""

import runpy
import sys

from tests import cuda_emulator

sys.argv.pop(0)
with cuda_emulator.installed():
    runpy.run_module(sys.argv[0], run_name="__main__")
