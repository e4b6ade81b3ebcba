"""The training loop, for any network on any back end: progress, checkpoints and stopping."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import numpy as np

from dae.nn import Layer, Schedule, Stack, Tick
from dae.support.errors import InputError
from dae.support.progress import progress, say
from dae.support.storage import Tensors, load_tensors, save_tensors

CHUNK = 50  # steps that a device runs on its own, and that one row of the history averages
CHECKPOINT_SECONDS = 60
PATIENCE = 10  # validation checks without a gain, before training stops
CHECK_EVERY = 250  # steps between validation checks
SMOOTHING = 4  # rows of the history behind the accuracy that is shown, and stopped by

History = list[dict[str, float]]


@dataclass(frozen=True)
class Task:
    """A network to train.

    `step` learns from one batch and returns each sample's `figures`. `real` (T, B) tells which
    samples of the schedule are real scans. Training ends early once the accuracy on those reaches
    `enough`, or once `validate` stops rising, in which case the best weights are kept.
    """

    stacks: dict[str, Stack]
    step: Callable[[Tick], Sequence[object]]
    figures: Sequence[str]
    schedule: Schedule
    real: np.ndarray
    enough: float | None = None
    validate: Callable[[], float] | None = None
    title: str = "training"


@dataclass
class Trainer:
    """Runs tasks, and keeps the last one's history. With a `checkpoint` file it can resume."""

    seed: int = 0
    checkpoint: Path | None = None
    history: History = field(default_factory=list)

    def train(self, task: Task) -> None:
        """Train `task`'s stacks in place, continuing from the checkpoint if there is one."""
        ops = next(iter(task.stacks.values())).ops
        total, best, self.history = len(task.schedule.rates), {}, []
        if self.checkpoint and self.checkpoint.exists():
            best = self._resume(task, self.checkpoint)
        saved = monotonic()
        with progress(task.title, total) as show, _deferred_interrupt() as interrupted:
            while self.steps < total and not self._can_stop(task):
                started, chunk = monotonic(), slice(self.steps, self.steps + CHUNK)
                figures = ops.train(task.step, Schedule(*(a[chunk] for a in task.schedule)))
                row = self._summarise(task, figures, task.real[chunk])
                if task.validate and (row["step"] % CHECK_EVERY == 0 or row["step"] == total):
                    row["validation"] = task.validate()
                    if row["validation"] > max(self._column("validation"), default=-np.inf):
                        best = _read(task.stacks)
                self.history.append(row | {"seconds": monotonic() - started})
                show(self.steps, self._note())
                if interrupted.is_set() or monotonic() > saved + CHECKPOINT_SECONDS:
                    self._save(task, best)
                    saved = monotonic()
                if interrupted.is_set():
                    raise KeyboardInterrupt(f"Step {self.steps} is saved." * bool(self.checkpoint))
        if best:
            _write(task.stacks, best)

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return int(self.history[-1]["step"]) if self.history else 0

    def _summarise(self, task: Task, figures: np.ndarray, real: np.ndarray) -> dict[str, float]:
        """Mean figures (T, K, B) over all samples, and over the real and the rendered apart."""
        broken = ~np.isfinite(figures).all(axis=(1, 2))
        if broken.any():
            raise InputError(
                f"the loss is not finite at step {self.steps + broken.argmax() + 1}: training has "
                "diverged",
                "rate",
            )
        row: dict[str, float] = {"step": self.steps + len(figures)}
        for name, values in zip(task.figures, figures.swapaxes(0, 1), strict=True):
            row[name] = float(values.mean())
            for domain, chosen in (("real", real), ("rendered", ~real)):
                if chosen.any():
                    row[f"{name}_{domain}"] = float(values[chosen].mean())
        return row

    def _column(self, name: str) -> list[float]:
        return [row[name] for row in self.history if name in row]

    def _can_stop(self, task: Task) -> bool:
        checks, accuracy = self._column("validation"), self._column("accuracy_real")[-SMOOTHING:]
        if checks and len(checks) - np.argmax(checks) > PATIENCE:
            return True
        enough = np.inf if task.enough is None else task.enough
        return len(accuracy) == SMOOTHING and bool(np.mean(accuracy) >= enough)

    def _note(self) -> str:
        row = self.history[-1]
        losses = [name for name in row if "_" not in name]
        parts = [f"{n} {row[n]:.4g}" for n in losses if n not in ("step", "seconds", "accuracy")]
        if accuracy := self._column("accuracy_real")[-SMOOTHING:]:
            parts.append(f"accuracy on scans {np.mean(accuracy):.2f}")
        return ", ".join(parts)

    def _save(self, task: Task, best: Tensors) -> None:
        if self.checkpoint:
            tensors = _read(task.stacks) | {f"best/{name}": a for name, a in best.items()}
            save_tensors(self.checkpoint, tensors, self.history)

    def _resume(self, task: Task, checkpoint: Path) -> Tensors:
        """Load the weights, the solver's state and the history, and return the best weights."""
        tensors, self.history = load_tensors(checkpoint)
        _write(task.stacks, tensors)
        say(f"Resuming after step {self.steps}")
        return {n.removeprefix("best/"): a for n, a in tensors.items() if n.startswith("best/")}


def shuffled(count: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """`draws` numbers below `count`: one shuffled pass over all of them after another."""
    passes = [rng.permutation(count) for _ in range(-(-draws // count))]
    return np.concatenate(passes)[:draws]


def make_schedule(
    rows: np.ndarray,
    labels: np.ndarray,
    rates: float | np.ndarray,
    rng: np.random.Generator,
    partners: np.ndarray | None = None,
) -> Schedule:
    """The schedule that visits `rows` (T, B) of a pool whose images have `labels` (N,).

    Each image is its own partner, unless `partners` (T, B) are given.
    """
    rows = rows.astype(np.int32)
    return Schedule(
        rows,
        labels[rows].astype(np.int32),
        np.full(len(rows), rates, np.float32),
        rng.integers(2**32, size=len(rows), dtype=np.uint32),
        rows if partners is None else partners.astype(np.int32),
    )


def _read(stacks: dict[str, Stack]) -> Tensors:
    return {
        f"{part}.{i}.{name}": array
        for part, stack in stacks.items()
        for i, layer in enumerate(stack.layers)
        for name, array in vars(stack.ops.read_layer(layer)).items()
    }


def _write(stacks: dict[str, Stack], tensors: Tensors) -> None:
    for part, stack in stacks.items():
        for i in range(len(stack.layers)):
            arrays = (tensors[f"{part}.{i}.{name}"] for name in Layer.__dataclass_fields__)
            stack.layers[i] = stack.ops.load_layer(Layer(*arrays))


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn a first Ctrl-C into a flag, so that no step is left half taken. A second one acts."""
    flag = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield flag
        return

    def note(*_: object) -> None:
        flag.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield flag
    finally:
        signal.signal(signal.SIGINT, previous)
