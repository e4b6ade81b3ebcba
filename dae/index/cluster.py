"""Describe mesh files on a Dask cluster. The caller alone writes the index."""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from dae.index.update import Outcome, describe_file
from dae.kernels import choose_backend
from dae.methods import METHOD_FILE, load_method
from render.collection import Collection

try:
    from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
except ImportError as error:
    raise ValueError("--scheduler needs Dask, which comes with the extra `cluster`") from error

AHEAD = 4  # files in flight for each thread of the cluster
CONNECT_SECONDS = 10


class MethodPlugin(WorkerPlugin):
    """Gives every worker the method, also those that join or restart later."""

    def __init__(self, content: bytes, device: str) -> None:
        self.content, self.device = content, device

    def setup(self, worker: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, METHOD_FILE).write_bytes(self.content)
            self.method = load_method(Path(folder), choose_backend(self.device)[0])


def describe_on_cluster(
    address: str,
    run: Path,
    device: str,
    collection: Collection,
    up: str | None,
    names: Sequence[str],
) -> Iterator[Outcome]:
    """`describe_file` of each name, in order. Dask repeats the work of a worker that dies."""
    plugin = f"depth-dae-{uuid4()}"
    pending: deque[tuple[str, Future]] = deque()
    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        client.register_plugin(MethodPlugin((run / METHOD_FILE).read_bytes(), device), plugin)
        try:
            ahead = AHEAD * max(1, sum(client.nthreads().values()))
            for name in names:
                future = client.submit(_describe, plugin, collection, up, name, pure=False)
                pending.append((name, future))
                if len(pending) > ahead:
                    yield _result(*pending.popleft())
            while pending:
                yield _result(*pending.popleft())
        finally:
            client.unregister_worker_plugin(plugin)


def _describe(plugin: str, collection: Collection, up: str | None, name: str) -> Outcome:
    worker = get_worker()
    if not collection.path.exists():  # or else every file would count as broken
        raise OSError(f"{collection.path}: the worker {worker.name} does not have this path")
    return describe_file(worker.plugins[plugin].method, collection, up, name)  # type: ignore[attr-defined]


def _result(name: str, future: Future) -> Outcome:
    try:
        return future.result()
    except KilledWorker:
        return f"{name}: several workers died while they read it"
