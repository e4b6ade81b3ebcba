"""The table of results, as Markdown, and its caption."""

import platform
from importlib.metadata import distributions
from typing import NamedTuple

from bench.ceilings import MEASURED, Floor
from dae.support.tables import table
from retrieval.compiled.threads import cores

HEADER = ("Work", "Ours", "Peer", "Its time", "Ratio", "Target", "Share of ceiling")
PACKAGES = ("numpy", "numba", "cupy", "torch", "jax", "faiss", "pyrender")


class Row(NamedTuple):
    """Our time for some work in seconds, against at most one peer."""

    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: float | None = None
    limit: float | None = None
    floor: Floor | None = None

    def cells(self):
        race, goals = ["", ""], []
        if self.theirs is not None:
            ratio = self.theirs / self.ours
            race = [duration(self.theirs), f"{ratio:.2f}x"]
            if self.target is not None:
                goals.append(f"{self.target:g}x {verdict(ratio >= self.target)}")
        if self.limit is not None:
            goals.append(f"{duration(self.limit)} {verdict(self.ours <= self.limit)}")
        share = f"{self.floor.seconds / self.ours:.0%} of {self.floor.bound}" if self.floor else ""
        return self.work, duration(self.ours), self.peer, *race, ", ".join(goals), share


def verdict(met):
    return "met" if met else "MISSED"


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def format_table(rows):
    return table(HEADER, (row.cells() for row in rows))


def describe_machine():
    """The processor, the ceilings that were measured, and the versions of us and the peers."""
    from llvmlite.binding import get_host_cpu_name

    versions = {
        f"{package.name} {package.version}"
        for package in distributions()
        if package.name.lower().split("-")[0] in PACKAGES
    }
    return "\n".join(
        [
            f"{cores()} cores of {platform.machine()} {get_host_cpu_name()}, {platform.system()}",
            *map(str, MEASURED.values()),
            ", ".join([f"Python {platform.python_version()}", *sorted(versions)]),
        ]
    )
