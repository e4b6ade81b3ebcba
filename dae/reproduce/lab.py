"""Run trials, share the work that they have in common, and keep each outcome in a file."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from time import monotonic, process_time

import numpy as np

import retrieval
from dae.data.dataset import Dataset, TrainingData, parse_categories
from dae.data.labelled import ScanSet
from dae.evaluation.scores import rank_galleries
from dae.methods import METHODS, ON_IMAGES
from dae.methods.autoencoder import Pool
from dae.methods.base import Method
from dae.methods.pairwise.extract import learn
from dae.methods.pairwise.method import Pairwise
from dae.methods.published.method import Published
from dae.methods.trainer import Trainer
from dae.nn import Backend
from dae.reproduce.forecast import Forecast, duration
from dae.reproduce.trials import GUESSES, Outcome, Size, Trial
from dae.support.parallel import thread_map
from dae.support.progress import say, track
from dae.support.storage import Tensors, load_tensors, save_tensors
from render.mesh import Model
from render.views import VIEW_COUNT

AFTER_TRAINING = ("semantic", "metric")  # trials that differ only in these share a network
TOP = 10
SAMPLE_EVERY = 12  # of a model's views, for plots
RECONSTRUCTED = 6  # scans, and as many views


@dataclass
class Lab:
    """Runs trials on one dataset at one size. A trial whose file is in `folder` is done.

    The test scans also rank the `unseen` models, which nothing is trained on.
    """

    dataset: Dataset
    size: Size
    ops: Backend
    folder: Path
    renderer: str = "auto"
    unseen: Sequence[Model] = ()

    def __post_init__(self) -> None:
        self._pools: dict[str, tuple[Pool, np.ndarray, list[np.ndarray]]] = {}

    def data(self, trial: Trial) -> tuple[TrainingData, ScanSet]:
        """What a trial learns from, and its queries."""
        dataset = self.dataset.of_classes(parse_categories(trial.categories))
        data = dataset.training(trial.validate, trial.share)
        return data, data.validation if trial.validate else dataset.test

    def others(self, trial: Trial) -> list[Model]:
        """The unseen models that a trial ranks."""
        classes = () if trial.validate else parse_categories(trial.categories)
        return [model for model in self.unseen if model.label in classes]

    def rooms(self, trial: Trial) -> list[str]:
        """The room of each query."""
        return [record.scene for record in self.data(trial)[1].records]

    def done(self, trial: Trial) -> bool:
        """Whether `outcome` has an answer."""
        return self._path(trial).exists()

    def outcome(self, trial: Trial) -> Outcome:
        """Read what a trial left."""
        try:
            tensors, info = load_tensors(self._path(trial))
        except ValueError as error:
            raise ValueError(f"{error}; delete it, and that trial will be run again") from error
        return Outcome(tensors, **info)

    def run(self, wanted: Sequence[Trial], others: Sequence[Trial] = ()) -> None:
        """Do what is missing of `wanted`, and any of `others` that needs no more training."""
        groups: dict[str, dict[Path, Trial]] = defaultdict(dict)
        for trial in (*wanted, *others):
            if not self.done(trial):
                groups[self._key(trial, AFTER_TRAINING)].setdefault(self._path(trial), trial)
        needed = {self._key(trial, AFTER_TRAINING) for trial in wanted if not self.done(trial)}
        jobs = [list(group.values()) for key, group in groups.items() if key in needed]
        places = list(dict.fromkeys(self._inputs(job[0]) for job in jobs))
        jobs.sort(key=lambda job: places.index(self._inputs(job[0])))  # one pool at a time
        if not jobs:
            return
        expected, started = self._forecast([job[0] for job in jobs]), monotonic()
        say(f"Trials to run: {len(jobs)}. Expect {duration(expected.sum())}")
        for done, job in enumerate(jobs):
            # The more is done, the more the pace so far counts against the forecast's.
            share, left = expected[:done].sum() / expected.sum(), expected[done:].sum()
            left *= 1 - share + (monotonic() - started) / expected.sum()
            say(f"[{done + 1}/{len(jobs)}, {duration(left)} left] {job[0]}")
            for trial, outcome in zip(job, self._outcomes(job), strict=True):
                info = outcome._asdict()
                save_tensors(self._path(trial), info.pop("tensors"), info)

    def _forecast(self, trials: Sequence[Trial]) -> np.ndarray:
        """The seconds that each will take, if they are run in this order."""
        forecast, seconds = Forecast(self.ops, self.size.width * self.size.height), []
        for trial in trials:
            method = None if trial.method in GUESSES else self._method(trial)
            data, queries = self.data(trial)
            seconds.append(forecast.seconds(method, data, len(queries), len(self.others(trial))))
        return np.array(seconds)

    @cached_property
    def _unseen_digest(self) -> str:
        return _digest([(model.label, model.mesh.digest) for model in self.unseen])

    def _method(self, trial: Trial) -> Method:
        classes = len(parse_categories(trial.categories))
        return self.size.method(trial, self.ops, classes, self.renderer)

    def _key(self, trial: Trial, ignoring: Sequence[str] = ()) -> str:
        """A hash of all that decides the outcome. An autoencoder is its settings, not its name."""
        settings = {} if trial.method in GUESSES else asdict(self._method(trial).settings)
        kind = "autoencoder" if METHODS.get(trial.method) == "published" else trial.method
        kept = {name: value for name, value in settings.items() if name not in ignoring}
        facts = kind, kept, trial.categories, float(trial.share), trial.seed, trial.validate
        return f"{kind}-{_digest(facts if trial.validate else (*facts, self._unseen_digest))}"

    def _path(self, trial: Trial) -> Path:
        return self.folder / f"{self._key(trial)}.safetensors"

    def _inputs(self, trial: Trial) -> str:
        """Equal for trials that train on the same images or features."""
        family = METHODS.get(trial.method)
        kind = asdict(self._method(trial).settings)["encoding"] if family in ON_IMAGES else family
        return repr((kind, trial.categories, trial.share, trial.validate))

    def _outcomes(self, job: list[Trial]) -> Iterator[Outcome]:
        trial, trainer = job[0], Trainer(job[0].seed)
        data, queries = self.data(trial)
        models = [*data.models, *self.others(trial)]
        if trial.method in GUESSES:
            descriptors = _guess(trial, data, models, len(queries))
            yield Outcome(_score(data, models, queries, *descriptors, "dot"), [], 0, 0, "none")
        elif isinstance(method := self._method(trial), Published):
            yield from self._autoencoder_outcomes(job, method, data, queries)
        else:
            self._pools.clear()
            if isinstance(method, Pairwise):  # fills the cache, so that no method is timed for it
                learn(data.scans, [model.mesh for model in data.models])
            elapsed = _stopwatch()
            method.fit(data, trainer)
            times = elapsed()
            described = thread_map(lambda model: method.describe_model(model.mesh), models)
            found = list(track(described, "describing", len(models)))
            views, keys = [model.views for model in found], [model.keys for model in found]
            descriptors = method.describe_scans(queries), np.stack(views), np.stack(keys)
            for trial in job:
                tensors = _score(data, models, queries, *descriptors, self._method(trial).metric)
                yield Outcome(tensors, trainer.history, *times, self.ops.name)

    def _autoencoder_outcomes(
        self, job: list[Trial], method: Published, data: TrainingData, queries: ScanSet
    ) -> Iterator[Outcome]:
        """One network, whose pool is also the gallery. Each trial then reads its codes."""
        others = self.others(job[0])
        if (inputs := self._inputs(job[0])) not in self._pools:
            self._pools.clear()
            more = [method.view_pool(others)] if others else []
            self._pools[inputs] = method.pool(data), method.images(queries), more
        (pool, images, more), trainer = self._pools[inputs], Trainer(job[0].seed)
        elapsed = _stopwatch()
        method.fit_network(data, trainer, pool)
        times, models = elapsed(), [*data.models, *others]
        pictures = _reconstruct(method, images, pool.images[: pool.rendered])
        codes, asked = method.outputs(pool.images), method.outputs(images)
        offered = np.concatenate([codes[: pool.rendered], *map(method.outputs, more)])
        for trial in job:
            reader, elapsed = self._method(trial), _stopwatch()
            assert isinstance(reader, Published)
            reader.classes = data.classes
            if reader.settings.semantic:
                reader.fit_semantics(codes, pool.labels, trial.seed)
            seconds, processor = np.add(times, elapsed()).tolist()
            views = reader.descriptors(offered).reshape(len(models), VIEW_COUNT, -1)
            descriptors = reader.descriptors(asked), views, views
            tensors = _score(data, models, queries, *descriptors, reader.metric)
            yield Outcome(tensors | pictures, trainer.history, seconds, processor, self.ops.name)


def _score(
    data: TrainingData,
    models: Sequence[Model],
    scans: ScanSet,
    queries: np.ndarray,
    views: np.ndarray,
    keys: np.ndarray,
    metric: str,
) -> Tensors:
    """The tensors of an `Outcome`. The `models` are the data's own, and then any unseen ones."""
    asked, labels = [r.label for r in scans.records], [model.label for model in models]
    own = len(data.models)
    gallery = retrieval.Gallery(keys[:own], metric)
    tensors = {"queries": queries, "samples": views[:own, ::SAMPLE_EVERY]}
    tensors["top"] = retrieval.search(queries, gallery, min(TOP, own))[1]
    found = rank_galleries(queries, asked, views[:own], gallery, labels[:own], metric)
    if len(models) > own:
        found["unseen"] = retrieval.evaluate(
            queries, asked, keys[own:], labels[own:], metric=metric
        )
    for name, result in found.items():
        tensors[name] = np.stack([result.per_query[f] for f in retrieval.FIGURES], axis=1)
        tensors[f"{name}.pr"] = result.pr
    return tensors


def _guess(
    trial: Trial, data: TrainingData, models: Sequence[Model], count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random descriptors. For "commonest", the class with most training scans lies nearest."""
    rng = np.random.default_rng(trial.seed)
    queries, views = (
        rng.standard_normal((*shape, 32), np.float32)
        for shape in ((count,), (len(models), VIEW_COUNT))
    )
    queries[:, 0] = views[..., 0] = 0
    if trial.method == "commonest":
        [(commonest, _)] = Counter(record.label for record in data.scans.records).most_common(1)
        queries[:, 0] = 1
        views[[model.label == commonest for model in models], :, 0] = 1000
    return queries, views, views[:, :1]


def _reconstruct(method: Published, scans: np.ndarray, views: np.ndarray) -> Tensors:
    """Evenly spaced scans and views, and what the decoder makes of their codes."""
    if not method.decodes:
        return {}
    places = (np.arange(RECONSTRUCTED) + 0.5) / RECONSTRUCTED
    originals = np.concatenate([x[(places * len(x)).astype(int)] for x in (scans, views)])
    made = np.rint(255 * method.decode(method.codes(originals)))
    shape = len(originals), -1, method.settings.width
    return {
        "originals": originals.reshape(shape),
        "reconstructions": made.astype(np.uint8).reshape(shape),
    }


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _stopwatch() -> Callable[[], tuple[float, float]]:
    """A function that gives the seconds since now, on the clock and of the processor."""
    clock, processor = monotonic(), process_time()
    return lambda: (monotonic() - clock, process_time() - processor)
