"""The `dae` command. Each of COMMANDS is a module here, with `configure` and `run`.

Heavy imports stay inside `run`, so that help is instant.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from dae.cli.advice import ADVICE, AFTER_INTERRUPT
from dae.support.errors import advised
from dae.support.tables import printable

CLOSED_PIPE = 141  # the status of a program that SIGPIPE ended
COMMANDS = {
    "train": "train a method, index its meshes and score it",
    "evaluate": "score a run, an index or anyone's distance matrix, or compare runs",
    "index": "make a folder or zip of meshes searchable",
    "query": "find and pose the models closest to a scanned object",
    "scene": "find the objects of a frame or a room, and write them as posed models",
    "serve": "click on scans and see their matches in a browser",
    "encode": "write the codes of scans or meshes as arrays",
    "render": "write the depth views of a mesh, and a contact sheet",
    "reproduce": "run the published experiments and write a report",
    "fetch": "download ModelNet10 and NYU Depth V2",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Read a command line. Only the module of the command that it names is imported."""
    parser = argparse.ArgumentParser(prog="dae", description="Find CAD models from a depth scan.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            import_module(f"dae.cli.{name}").configure(command)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. Bad input ends in a message and status 1, not in a traceback."""
    try:
        try:
            return _run(parse(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return CLOSED_PIPE


def _run(arguments: argparse.Namespace) -> int:
    command = arguments.command
    try:
        with import_module("dae.cli.notices").notices(command):
            return import_module(f"dae.cli.{command}").run(arguments) or 0
    except BrokenPipeError:
        raise
    except (ValueError, OSError, MemoryError) as error:
        print(f"dae {command}: error: {printable(advised(error, ADVICE))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        words = filter(None, [str(interrupt), AFTER_INTERRUPT.get(command)])
        print(f"dae {command}: interrupted.", *words, file=sys.stderr)
        return 130
