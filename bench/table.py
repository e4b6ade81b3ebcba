"""The table of results, as Markdown, and its caption."""

import platform
from importlib.metadata import distributions
from typing import NamedTuple

from bench.ceilings import MEASURED, Floor
from dae.support.tables import table
from retrieval.compiled.threads import cores

HEADER = (
    "Work",
    "Ours",
    "Fastest peer",
    "Its time",
    "Ratio",
    "Target",
    "Share of ceiling",
    "Other peers",
)
PACKAGES = ("numpy", "numba", "cupy", "torch", "jax", "faiss", "pyrender")


class Row(NamedTuple):
    """Our time for some work in seconds, and each peer's. The ratio is to the fastest."""

    work: str
    ours: float
    peers: dict[str, float]
    target: float | None = None
    limit: float | None = None
    floor: Floor | None = None

    def cells(self):
        race, goals, ranked = ["", "", ""], [], sorted(self.peers, key=self.peers.get)
        if ranked:
            ratio = self.peers[ranked[0]] / self.ours
            race = [ranked[0], duration(self.peers[ranked[0]]), f"{ratio:.2f}x"]
            if self.target is not None:
                goals.append(f"{self.target:g}x {verdict(ratio >= self.target)}")
        if self.limit is not None:
            goals.append(f"{duration(self.limit)} {verdict(self.ours <= self.limit)}")
        share = f"{self.floor.seconds / self.ours:.0%} of {self.floor.bound}" if self.floor else ""
        others = "; ".join(f"{name}: {duration(self.peers[name])}" for name in ranked[1:])
        return self.work, duration(self.ours), *race, ", ".join(goals), share, others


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
