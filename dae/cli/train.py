"""`dae train`: make a run, and print its metrics."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dae.cli.options import add_data, add_device, add_renderer, add_table
from dae.methods import METHODS

if TYPE_CHECKING:
    from dae.run import Request

RUNS = Path("runs")
PATHS = "meshes", "scans", "table"  # the options that name files


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", type=str.lower, choices=METHODS, metavar="NAME", help=", ".join(METHODS))
    add("--arch", help="the encoder's widths, a slash, the decoder's, as in 1000-500-30/500")
    add_data(parser)
    add_table(parser)
    add("--categories", metavar="5|7|10|a,b,c", help="the classes (default: all that have meshes)")
    add("--steps", type=int, metavar="N", help="training steps (default: the method's)")
    add(
        "--stop",
        choices=("steps", "accuracy", "validation"),
        help="stop early by the accuracy on real scans, or by validation rooms",
    )
    add(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="CLASS=METRES[,ABOVE]",
        help="a class's typical diagonal, and how far above the floor it stands",
    )
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other setting of the method, such as rate=0.1 or metric=cosine",
    )
    add("--seed", type=int, metavar="N", help="fixes the result (default: 0)")
    add_device(parser)
    add_renderer(parser)
    add(
        "--precision",
        choices=("auto", "fp32", "bf16", "bf16-state"),
        help="of the GPU's kernels (default: bf16-state on tensor cores, and else fp32)",
    )
    add("--out", type=Path, metavar="RUN", help="default: runs/METHOD, numbered if that exists")
    add("--resume", action="store_true", help="finish an interrupted run, with its own options")


def run(arguments: Namespace) -> None:
    from dae.methods.saved import RUN_FILE
    from dae.run import METRICS_FILE, Request, read_run, train
    from dae.support.progress import say
    from dae.support.storage import read_json
    from dae.support.tables import metrics_table

    given: dict[str, Any] = {f.name: getattr(arguments, f.name, None) for f in fields(Request)}
    given |= {name: str(Path(given[name]).resolve()) for name in PATHS if given[name]}
    given = {name: value for name, value in given.items() if value is not None}
    request = Request(**given, settings=_settings(arguments))
    if request.seed < 0:
        raise ValueError(f"--seed must be 0 or more, not {request.seed}")
    out = arguments.out or _default_folder(request.method, arguments.resume)
    finished = False
    if arguments.resume and (out / RUN_FILE).exists():
        saved, state = read_run(out)
        request, finished = _resumed(saved, given, request.settings, out), state["finished"]
    elif arguments.resume:
        say(f"{out} has no run to resume, so a new one starts")
    if not finished:
        train(request, out, arguments.device, arguments.resume, arguments.renderer)
    say(f"The run is in {out}")
    if (out / METRICS_FILE).exists():
        print(metrics_table(read_json(out / METRICS_FILE)))
    else:
        say(f"There are no test scans. Score it with `dae evaluate {out} --scans PATH`")


def _settings(arguments: Namespace) -> dict[str, Any]:
    named = {name: getattr(arguments, name) for name in ("arch", "steps", "stop")}
    named["sizes"] = dict(arguments.size) or None
    return dict(arguments.set) | {name: value for name, value in named.items() if value is not None}


def _resumed(
    saved: "Request", given: dict[str, Any], settings: dict[str, Any], out: Path
) -> "Request":
    """The saved request, if the options agree with it. The data may have moved."""
    was = vars(saved) | saved.settings
    moved = {name: given[name] for name in PATHS if name in given and was[name]}
    for name, value in (given | settings).items():
        if name not in moved and was.get(name) != value:
            started = "its default" if was.get(name) is None else was[name]
            raise ValueError(f"{out}: was started with {name} as {started}, not as {value}")
    return replace(saved, **moved)


def _default_folder(method: str, resume: bool) -> Path:
    """The first of runs/METHOD, runs/METHOD-2, ... that is free, or to resume the last in use."""
    last = RUNS / method
    for number in count(2):
        if not last.exists():
            break
        following = RUNS / f"{method}-{number}"
        if resume and not following.exists():
            break
        last = following
    return last


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, value if name == "arch" else json.loads(value)
    except ValueError:
        return name, value


def _size(text: str) -> tuple[str, list[float]]:
    from dae.data.formats.table import class_name

    name, _, value = text.partition("=")
    try:
        return class_name(name), [*map(float, value.split(",", 1)), 0.0][:2]
    except ValueError:
        raise ArgumentTypeError(f"expected CLASS=METRES[,ABOVE], not {text!r}") from None
