"""`python -m dae` is `dae`."""

import sys

from dae.cli import main

if __name__ == "__main__":
    sys.exit(main())
