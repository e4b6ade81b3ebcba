"""`python -m dae.train` is `dae train`."""

import sys

from dae.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
