"""A run: train a method, index its meshes and score it, in a folder from which it can resume.

    run.json                 the request, digests of the data, the renderers, and if it is finished
    checkpoint.safetensors   while training: the weights and the solver's state
    history.json             the losses and accuracies, step by step
    method.safetensors       the trained method
    catalogue.sqlite         its models
    metrics.json             the figures on the test scans, if there are any
    report.html

Each is written whole or not at all, in this order, and a resumed run does what is missing.
"""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from dae.data.builtin import builtin_scans
from dae.data.dataset import Dataset, load_dataset
from dae.evaluation.scores import Metrics, evaluate_index
from dae.index import Index
from dae.index.describe import catalogue_models
from dae.kernels import choose_backend
from dae.methods import make_method
from dae.methods.base import Method
from dae.methods.saved import METHOD_FILE, RUN_FILE, load_method, save_method
from dae.methods.trainer import Trainer
from dae.nn import Backend
from dae.report.summary import write_run_report
from dae.support.errors import InputError, warn
from dae.support.progress import say
from dae.support.storage import (
    FORMAT,
    check_format,
    check_unused,
    read_json,
    sole_writer,
    write_json,
)
from render.depth import choose_renderer

CHECKPOINT_FILE, HISTORY_FILE = "checkpoint.safetensors", "history.json"
METRICS_FILE = "metrics.json"
BUILTIN = {"steps": 1200, "copies": 6}  # the default method's settings on built-in data
BUILTIN_SCANS = 20, 150  # of each class, at least and at most...
STEPS_A_SCAN = 8  # ...and between those, one for so many steps


@dataclass(frozen=True)
class Request:
    """All that decides a run's result. `settings` override the method's own."""

    method: str = "dae"
    settings: dict[str, Any] = field(default_factory=dict)
    meshes: str | None = None
    scans: str | None = None
    categories: str | None = None
    up: str | None = None
    raw: bool = False
    seed: int = 0
    precision: str = "auto"
    table: str | None = None

    @property
    def synthetic(self) -> bool:
        """Whether the scans are the built-in, simulated ones."""
        return not self.meshes and not self.scans

    def dataset(self) -> Dataset:
        """Read the meshes and the list of scans."""
        paths = self.meshes, self.scans, self.table
        meshes, scans, table = (Path(path) if path else None for path in paths)
        return load_dataset(meshes, scans, self.categories, self.up, self.raw, table)


def read_run(folder: Path) -> tuple[Request, dict[str, Any]]:
    """A run's request, and all of its run.json."""
    path = folder / RUN_FILE
    if not path.exists():
        raise ValueError(f"{folder}: is not a run, since it has no {RUN_FILE}")
    saved = read_json(path)
    try:
        check_format(saved["format"], path)
        return Request(**saved["request"]), saved | {
            key: saved[key] for key in ("data", "finished")
        }
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path}: the file is damaged ({error})") from error


def train(
    request: Request, out: Path, device: str = "auto", resume: bool = False, renderer: str = "auto"
) -> Metrics | None:
    """Make the run `out`, or with `resume` finish it. Returns its metrics, if it has test scans."""
    started = _check_destination(out, resume)
    if renderer == "auto" and started.get("renderers") == ["cpu"]:
        renderer = "cpu"  # so that it goes on with the very images that it began with
    ops, why = choose_backend(device, request.precision)
    make_method(request.method, ops, request.settings)  # refuses bad settings before any reading
    drawer = choose_renderer(renderer)
    say(f"Device: {why}\nRenderer: {drawer.describe()}")
    dataset, renderers = request.dataset(), {*started.get("renderers", ())}

    def record(finished: bool) -> None:
        renderers.add(repr(drawer))  # it changes if OpenGL fails on the way
        state = {"format": FORMAT, "request": asdict(request), **dataset.digests}
        write_json(out / RUN_FILE, state | {"renderers": sorted(renderers), "finished": finished})

    with sole_writer(out):
        started = _check_destination(out, resume)
        if started and _outdated(started, request):
            if (out / CHECKPOINT_FILE).exists():
                warn(f"{out}: an earlier release began it another way, so training starts again")
                (out / CHECKPOINT_FILE).unlink()
            started = {} if request.meshes is None else started
        if any(started.get(name, digest) != digest for name, digest in dataset.digests.items()):
            raise ValueError(f"{out}: its meshes or scans have changed since it was started")
        record(finished=False)
        if (out / METHOD_FILE).exists():
            method = load_method(out, ops, renderer)
        else:
            method = _fit(request, dataset, ops, renderer, out)
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)
        catalogue_models(method, dataset, out)
        metrics = None
        if len(dataset.test):
            metrics = evaluate_index(Index(out, method), dataset.scans)
            metrics["synthetic"] = request.synthetic
            write_json(out / METRICS_FILE, metrics)
        write_run_report(out, method, read_json(out / HISTORY_FILE), metrics)
        record(finished=True)
    return metrics


def _fit(request: Request, dataset: Dataset, ops: Backend, renderer: str, out: Path) -> Method:
    settings = request.settings
    if request.method == "dae" and request.synthetic:
        settings = BUILTIN | settings
        dataset = _with_more_rooms(dataset, settings["steps"])
    method = make_method(request.method, ops, settings, len(dataset.classes), renderer)
    trainer = Trainer(request.seed, out / CHECKPOINT_FILE)
    try:
        method.fit(dataset.training(method.validates), trainer)
    except ValueError:
        if not (out / CHECKPOINT_FILE).exists():  # nothing to resume, so free the folder
            (out / RUN_FILE).unlink()
        raise
    write_json(out / HISTORY_FILE, trainer.history)
    save_method(method, out)
    return method


def _with_more_rooms(dataset: Dataset, steps: int) -> Dataset:
    """Built-in scans cost only time, so a longer run gets more of them to train on."""
    count = min(max(steps // STEPS_A_SCAN, BUILTIN_SCANS[0]), BUILTIN_SCANS[1])
    return replace(dataset, scans=builtin_scans(count, 0)).of_classes(dataset.classes)


def _outdated(started: dict[str, Any], request: Request) -> bool:
    """Format 1 had another default network, and other built-in data."""
    return started["format"] == 1 and (request.method == "dae" or request.meshes is None)


def _check_destination(out: Path, resume: bool) -> dict[str, Any]:
    """Refuse a folder that is in use. Returns the run.json of a run to resume, or else nothing."""
    if not (out / RUN_FILE).exists():
        check_unused(out)
        return {}
    state = read_run(out)[1]
    if not resume and state["finished"]:
        raise InputError(f"{out}: is a finished run", "out")
    if not resume:
        raise InputError(f"{out}: is an unfinished run", "unfinished_run")
    return state
