"""A run: train a method, index its meshes and score it, in a folder from which it can resume.

    run.json                 the request, all settings, digests of the data, and if it is finished
    checkpoint.safetensors   while training: the weights and the solver's state
    history.json             the losses and accuracies, step by step
    decoder.safetensors      the decoder, if the method has one
    method.safetensors       the trained method
    catalogue.sqlite         its models
    metrics.json             the figures on the test scans, if there are any
    report.html

Each is written whole or not at all, in this order, and a resumed run does what is missing.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from dae.data import builtin
from dae.data.dataset import Dataset, load_dataset
from dae.data.folder import read_scans
from dae.data.labelled import ScanSet, inspect_scans
from dae.evaluation.scores import Metrics, evaluate_builtin, evaluate_index
from dae.index import Index
from dae.index.describe import catalogue_models
from dae.kernels import choose_backend
from dae.methods import METHODS, make_method
from dae.methods.base import Method
from dae.methods.saved import METHOD_FILE, RUN_FILE, load_decoder, load_method, save_method
from dae.methods.trainer import Trainer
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


def scans_of(
    folder: Path, classes: Collection[str], path: Path | None = None, raw: bool = False
) -> tuple[ScanSet | None, bool]:
    """The scans at `path`, or else a run's own if it has any, and whether they are built in.

    Those of the given classes are checked.
    """
    if not path and (folder / RUN_FILE).exists():
        request = read_run(folder)[0]
        if request.synthetic:
            return builtin.builtin_scans(), True
        path, raw = Path(request.scans) if request.scans else None, raw or request.raw
        if path and not path.exists():
            raise InputError(f"{path}: the run's scans are no longer there", "moved_scans")
    if not path:
        return None, False
    scans = read_scans(path, raw)
    usable = set(inspect_scans(scans.where(lambda r: r.label in classes), path)[0].records)
    return scans.where(lambda record: record in usable or record.label not in classes), False


def train(
    request: Request, out: Path, device: str = "auto", resume: bool = False, renderer: str = "auto"
) -> Metrics | None:
    """Make the run `out`, or with `resume` finish it. Returns its metrics, if it has test scans."""
    started = _check_destination(out, resume)
    if renderer == "auto" and started.get("renderers") == ["cpu"]:
        renderer = "cpu"  # so that it goes on with the very images that it began with
    ops, why = choose_backend(device, request.precision)
    make_method(request.method, ops, request.settings).check_kernels()  # before any reading
    drawer = choose_renderer(renderer)
    say(f"Device: {why}\nRenderer: {drawer.describe()}")
    dataset, renderers = request.dataset(), {*started.get("renderers", ())}
    chosen = _settings(request, len(dataset.classes), started)
    method = make_method(request.method, ops, chosen, len(dataset.classes), renderer)
    state = {"format": FORMAT, "request": asdict(request), "settings": asdict(method.settings)}

    def record(finished: bool) -> None:
        renderers.add(repr(drawer))  # it changes if OpenGL fails on the way
        progress = {"renderers": sorted(renderers), "finished": finished}
        write_json(out / RUN_FILE, state | dataset.digests | progress)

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
            load_decoder(method, out)
        else:
            _fit(method, request, dataset, out)
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)
        catalogue_models(method, dataset, out)
        index, metrics = Index(out, method), None
        if len(dataset.test):
            metrics = (evaluate_builtin if request.synthetic else evaluate_index)(
                index, dataset.scans
            )
            metrics["synthetic"] = request.synthetic
            write_json(out / METRICS_FILE, metrics)
        from dae.report.learned import learned  # Matplotlib is slow to import

        write_run_report(
            out, method, read_json(out / HISTORY_FILE), metrics, list(learned(index, dataset))
        )
        record(finished=True)
    return metrics


def _settings(request: Request, classes: int, started: dict[str, Any]) -> dict[str, Any]:
    """What overrides the method's preset. A run goes on with the settings that it began with."""
    if "settings" in started:
        return started["settings"]
    if started and METHODS[request.method] == "published" and not _outdated(started, request):
        from dae.methods.published.method import first_settings

        return first_settings(request.method, classes) | request.settings
    builtin_default = request.method == "dae" and request.synthetic
    return BUILTIN | request.settings if builtin_default else request.settings


def _fit(method: Method, request: Request, dataset: Dataset, out: Path) -> None:
    if request.method == "dae" and request.synthetic:
        dataset = _with_more_rooms(dataset, vars(method.settings)["steps"])
    trainer = Trainer(request.seed, out / CHECKPOINT_FILE)
    try:
        method.fit(dataset.training(method.validates), trainer)
    except ValueError:
        if not (out / CHECKPOINT_FILE).exists():  # nothing to resume, so free the folder
            (out / RUN_FILE).unlink()
        raise
    write_json(out / HISTORY_FILE, trainer.history)
    save_method(method, out)


def _with_more_rooms(dataset: Dataset, steps: int) -> Dataset:
    """Built-in scans cost only time, so a longer run gets more of them to train on."""
    count = min(max(steps // STEPS_A_SCAN, BUILTIN_SCANS[0]), BUILTIN_SCANS[1])
    return replace(dataset, scans=builtin.builtin_scans(count, 0)).of_classes(dataset.classes)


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
