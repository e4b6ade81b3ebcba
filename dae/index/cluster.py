"""Describe mesh files on a Dask cluster. The caller alone writes the index."""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from dae.index.describe import Job, Outcome, describe_file
from dae.kernels import choose_backend
from dae.methods.saved import METHOD_FILE, load_method
from dae.support.progress import say
from render.collection import Collection

try:
    from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
    from distributed.client import FutureCancelledError
except ImportError as error:
    raise ValueError("a cluster needs Dask, which comes with the extra `cluster`") from error

AHEAD = 4  # files in flight for each thread of the cluster
CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 30  # long enough for a worker to be restarted


class MethodPlugin(WorkerPlugin):
    """Gives every worker the method, also those that join or restart later."""

    def __init__(self, content: bytes, device: str, renderer: str) -> None:
        self.content, self.device, self.renderer = content, device, renderer

    def setup(self, worker: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, METHOD_FILE).write_bytes(self.content)
            self.method = load_method(Path(folder), choose_backend(self.device)[0], self.renderer)


def describe_on_cluster(
    address: str,
    run: Path,
    device: str,
    renderer: str,
    collection: Collection,
    jobs: Sequence[Job],
) -> Iterator[Outcome]:
    """`describe_file` of each job, in order. Dask repeats the work of a worker that dies."""
    plugin = f"depth-dae-{uuid4()}"
    pending: deque[Future] = deque()
    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        client.register_plugin(
            MethodPlugin((run / METHOD_FILE).read_bytes(), device, renderer), plugin
        )
        try:
            ahead = AHEAD * max(1, sum(client.nthreads().values()))
            for job in jobs:
                pending.append(client.submit(_describe, plugin, collection, *job, pure=False))
                if len(pending) > ahead:
                    yield _result(client, pending.popleft())
            while pending:
                yield _result(client, pending.popleft())
        finally:
            with suppress(Exception):  # a scheduler that has gone must not hide the first error
                client.unregister_worker_plugin(plugin)


def _describe(plugin: str, collection: Collection, name: str, key: str) -> Outcome:
    worker = get_worker()
    if not collection.path.exists():  # or else every file would count as broken
        raise OSError(f"{collection.path}: the worker {worker.name} does not have this path")
    return describe_file(worker.plugins[plugin].method, collection, Job(name, key))  # type: ignore[attr-defined]


def _result(client: Client, future: Future) -> Outcome:
    """Wait for a file, but not for ever on a cluster that has no workers."""
    deadline = None
    while True:
        try:
            return future.result(timeout=1)
        except KilledWorker:
            return "several workers died while they read it"
        except FutureCancelledError as error:
            raise OSError("the cluster's scheduler has gone; finished work is kept") from error
        except TimeoutError:
            if client.nthreads():
                deadline = None
            elif deadline is None:
                say(f"The cluster has no workers; waiting {NO_WORKER_SECONDS} s for one")
                deadline = monotonic() + NO_WORKER_SECONDS
            elif monotonic() > deadline:
                raise OSError("the cluster has no workers; finished work is kept") from None
