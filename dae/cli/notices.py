"""What the command line says while the library works: its warnings, and that it is compiling."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL, Popen
from typing import Any

from numba.core import event

from dae.cli.advice import ADVICE
from dae.support.errors import advised, listening
from dae.support.progress import say
from dae.support.tables import printable
from retrieval.compiled.threads import cores

PARSERS = ("laspy", "tifffile")
FITTING = ("query", "scene", "serve")  # the commands that fit models as soon as they have begun


class _FirstCompile(event.Listener):
    """Numba tells its listeners of each function that it does not find in its cache.

    It compiles on one core. So while this process compiles the network's kernels, another puts
    those of the fit in the cache.
    """

    def __init__(self, fits: bool, exits: ExitStack) -> None:
        self.fits, self.exits, self.said = fits, exits, False

    def on_start(self, _: Any) -> None:
        if self.said:
            return
        self.said = True
        say("Compiling kernels for this machine, which takes a while the first time only")
        if self.fits and cores() > 1:
            command = [sys.executable, "-P", "-m", "dae.posing.precompile"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            helper = Popen(command, stdout=DEVNULL, stderr=DEVNULL, env=environment)
            self.exits.enter_context(helper)
            self.exits.callback(helper.kill)

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def notices(command: str) -> Iterator[None]:
    """Print both to standard error. What parsers log of a damaged file is not for the user."""
    for parser in PARSERS:
        logging.getLogger(parser).handlers = [logging.NullHandler()]
    with (
        ExitStack() as exits,
        listening(lambda warning: say(printable(advised(warning, ADVICE)))),
        event.install_listener("numba:compile", _FirstCompile(command in FITTING, exits)),
    ):
        yield
