"""A run: train a method, index its meshes and score it, in a folder from which it can resume.

    run.json                 the request, a digest of the data, and whether the run is finished
    checkpoint.safetensors   while training: the weights and the solver's state
    history.json             the losses and accuracies, step by step
    method.safetensors       the trained method
    catalogue.sqlite         its models
    metrics.json             the figures on the test scans, if there are any
    report.html

Each is written whole or not at all, in this order, and a resumed run does what is missing.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dae.data.dataset import Dataset, load_dataset
from dae.evaluation.scores import Metrics, evaluate_index
from dae.index.search import Index
from dae.index.update import catalogue_models
from dae.kernels import choose_backend
from dae.methods import METHOD_FILE, RUN_FILE, load_method, make_method, save_method
from dae.methods.base import Method
from dae.methods.trainer import Trainer
from dae.nn import Backend
from dae.report.summary import write_run_report
from dae.support.progress import say
from dae.support.storage import (
    FORMAT,
    check_format,
    check_unused,
    read_json,
    sole_writer,
    write_json,
)

CHECKPOINT_FILE, HISTORY_FILE = "checkpoint.safetensors", "history.json"
METRICS_FILE = "metrics.json"
BUILTIN_STEPS = 1000  # of the default method on built-in data, which is small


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

    @property
    def synthetic(self) -> bool:
        """Whether the scans are the built-in, simulated ones."""
        return not self.meshes and not self.scans

    def dataset(self) -> Dataset:
        """Read the meshes and the list of scans."""
        meshes, scans = (Path(path) if path else None for path in (self.meshes, self.scans))
        return load_dataset(meshes, scans, self.categories, self.up, self.raw)


def read_run(folder: Path) -> tuple[Request, dict[str, Any]]:
    """A run's request, and all of its run.json."""
    path = folder / RUN_FILE
    if not path.exists():
        raise ValueError(f"{folder}: is not a run, since it has no {RUN_FILE}")
    saved = read_json(path)
    try:
        check_format(saved["format"], path)
        return Request(**saved["request"]), {key: saved[key] for key in ("data", "finished")}
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path}: the file is damaged ({error})") from error


def train(
    request: Request, out: Path, device: str = "auto", resume: bool = False
) -> Metrics | None:
    """Make the run `out`, or with `resume` finish it. Returns its metrics, if it has test scans."""
    _check_destination(out, resume)
    ops, why = choose_backend(device, request.precision)
    make_method(request.method, ops, request.settings)  # refuses bad settings before any reading
    say(f"Device: {why}")
    dataset = request.dataset()
    state = {"format": FORMAT, "request": asdict(request), "data": data_digest(dataset)}
    with sole_writer(out):
        _check_destination(out, resume)
        if (out / RUN_FILE).exists() and read_run(out)[1]["data"] != state["data"]:
            raise ValueError(f"{out}: its meshes or scans have changed since it was started")
        write_json(out / RUN_FILE, state | {"finished": False})
        trained = (out / METHOD_FILE).exists()
        method = load_method(out, ops) if trained else _fit(request, dataset, ops, out)
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)
        catalogue_models(method, dataset.models, out)
        metrics = None
        if len(dataset.test):
            metrics = evaluate_index(Index(out, method), dataset.test)
            metrics["synthetic"] = request.synthetic
            write_json(out / METRICS_FILE, metrics)
        write_run_report(out, method, read_json(out / HISTORY_FILE), metrics)
        write_json(out / RUN_FILE, state | {"finished": True})
    return metrics


def _fit(request: Request, dataset: Dataset, ops: Backend, out: Path) -> Method:
    settings = request.settings
    if request.method == "dae" and request.synthetic:
        settings = {"steps": BUILTIN_STEPS} | settings
    method = make_method(request.method, ops, settings, len(dataset.classes))
    trainer = Trainer(request.seed, out / CHECKPOINT_FILE)
    try:
        method.fit(dataset.training(method.settings.get("stop") == "validation"), trainer)
    except ValueError:
        if not (out / CHECKPOINT_FILE).exists():  # nothing to resume, so free the folder
            (out / RUN_FILE).unlink()
        raise
    write_json(out / HISTORY_FILE, trainer.history)
    save_method(method, out)
    return method


def _check_destination(out: Path, resume: bool) -> None:
    if (out / RUN_FILE).exists():
        if not resume:
            advice = "is a finished run" if read_run(out)[1]["finished"] else "needs --resume"
            raise ValueError(f"{out}: {advice}; for a new run, give another --out or delete it")
    else:
        check_unused(out)


def data_digest(dataset: Dataset) -> str:
    """Changes with the meshes, and with the list of scans."""
    models = [(model.name, model.label, model.mesh.digest) for model in dataset.models]
    return hashlib.sha256(json.dumps([models, dataset.scans.records]).encode()).hexdigest()[:32]
