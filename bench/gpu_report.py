"""Try everything that needs a GPU, most valuable first, and write one report in under 10 minutes.

    python -m bench.gpu_report [--data FOLDER] [--out gpu-report.md] [--emulator]

Each stage is a process of its own, so a crash or a hang costs only that stage. The report is
rewritten around each one, so it is whole whenever the run ends.
"""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from time import monotonic

from bench.table import describe_machine
from dae.support.storage import write_atomically
from dae.support.tables import table

ROOT = Path(__file__).parents[1]
PYTEST = sys.executable, "-m", "pytest", "-q", "--tb=short", "--color=no"
KERNEL_TESTS = "tests/kernels/gpu/test_backend.py"
GRACE_SECONDS = 4  # for a stage to print what it has, once it is told to stop
KEPT_LINES = 150  # of each stage's output, from its end


@dataclass
class Stage:
    """A command, its share of the time, and what became of it."""

    title: str
    seconds: float
    command: tuple[str, ...]
    environment: dict[str, str] = field(default_factory=dict)
    outcome: str = "not run"
    took: float = 0.0
    output: str = ""


def plan(data, scratch, emulator):
    """The stages. A rehearsal on the emulator trains a tiny network, and has no card to ask."""
    query = "--query-gpu=name,driver_version,compute_cap,memory.total,power.limit"
    card = [
        Stage("Card and driver", 5, ("nvidia-smi", query, "--format=csv")),
        Stage("CUDA's versions", 10, (sys.executable, "-c", "import cupy; cupy.show_config()")),
    ]
    return [
        Stage("Commit", 5, ("git", "describe", "--always", "--dirty")),
        *([] if emulator else card),
        Stage("Kernel tests", 75, (*PYTEST, KERNEL_TESTS)),
        benchmark("SSDAA's step", 140, "training", "SSDAA and GPU and not batch and not late"),
        Stage("Renderers' tests", 25, (*PYTEST, "tests/render/test_renderers.py")),
        benchmark("Renderers' speed", 30, "render", "test_views"),
        training("Training", 60, data, scratch / "auto", emulator),
        training("Training, CPU rasteriser", 45, data, scratch / "cpu", emulator, "--renderer=cpu"),
        sanitizer("memcheck", 40, "trial or long_sums or large_tiles", emulator),
        sanitizer("racecheck", 20, "trial", emulator),
        sanitizer("synccheck", 20, "trial", emulator),
        sanitizer("initcheck", 20, "trial", emulator),
        benchmark("Single kernels", 35, "kernels", "GPU and state"),
        benchmark("The default method's step", 40, "training", "Default and GPU and state"),
    ]


def benchmark(title, seconds, subject, selection):
    command = *PYTEST, "--benchmark", f"bench/test_{subject}.py", "-k", selection
    return Stage(title, seconds, command)


def training(title, seconds, data, folder, emulator, *options):
    """SSDAA from files to its table of metrics, with no rendered view in the cache."""
    python = [sys.executable, "-m", *(["tests.cuda_emulator"] if emulator else [])]
    if emulator:
        options += ("--arch=16-8/8", "--set=width=8", "--steps=20", "--categories=bed,chair")
    if has_real_data(data):
        options += (f"--meshes={data / 'ModelNet10-605.zip'}", f"--scans={data / 'nyu'}")
    command = *python, "dae", "train", "--method=ssdaa", "--device=cuda", f"--out={folder / 'run'}"
    return Stage(title, seconds, command + options, {"DAE_CACHE": str(folder / "cache")})


def has_real_data(folder):
    return (folder / "ModelNet10-605.zip").is_file() and (folder / "nyu").is_dir()


def sanitizer(tool, seconds, selection, emulator):
    """One of compute-sanitizer's tools. The tests of the trial launch every kernel."""
    toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda")) / "bin"
    program = shutil.which("compute-sanitizer", path=toolkit) or "compute-sanitizer"
    prefix = () if emulator else (program, "--tool", tool, "--error-exitcode", "1")
    return Stage(f"Sanitizer: {tool}", seconds, (*prefix, *PYTEST, KERNEL_TESTS, "-k", selection))


def run_all(stages, heading, out):
    """Run the stages in order. Time that one leaves over goes to the next."""
    deadline = monotonic()
    try:
        for stage in stages:
            deadline += stage.seconds
            stage.outcome = "unfinished"
            write_atomically(out, report(heading, stages))
            print(f"{stage.title}: ", end="", flush=True)
            run(stage, deadline)
            print(f"{stage.outcome}, {stage.took:.0f} s")
    finally:
        write_atomically(out, report(heading, stages))


def run(stage, deadline):
    """Fill in what became of `stage`. Nothing that it started is left running."""
    started, environment = monotonic(), os.environ | stage.environment | {"PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            process = subprocess.Popen(
                stage.command, cwd=ROOT, env=environment, start_new_session=True, **streams
            )
        except OSError as error:
            stage.outcome, stage.output = "could not start", str(error)
            return
        try:
            status = process.wait(deadline - started)
            stage.outcome = f"FAILED with status {status}" if status else "passed"
        except subprocess.TimeoutExpired:
            stage.outcome = "OUT OF TIME"
        finally:
            stop(process)
            log.seek(0)
            stage.took, stage.output = monotonic() - started, log.read().rstrip()
    counts = re.findall(r"^(\d+ \w.*) in \d", stage.output, re.MULTILINE)
    if counts and stage.outcome == "passed":  # pytest passes even if it skips every test
        stage.outcome = re.sub(r", \d+ (deselected|warnings?)", "", counts[-1])


def stop(process):
    """Ask first, as on Ctrl-C pytest still prints its table. A hung driver may outlast a kill."""
    for number in signal.SIGINT, signal.SIGKILL:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)


def report(heading, stages):
    """The Markdown text: a table of outcomes, then the end of each stage's output."""
    rows = [[stage.title, stage.outcome, f"{stage.took:.0f}"] for stage in stages]
    parts = [heading, table(["Stage", "Outcome", "Seconds"], rows)]
    for stage in stages:
        if stage.output:
            lines = [f"$ {shlex.join(stage.command)}", *stage.output.splitlines()[-KEPT_LINES:]]
            parts += [f"## {stage.title}", "\n".join(["````", *lines, "````"])]
    return "\n\n".join(parts) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("DAE_DATA", "."),
        help="the folder with ModelNet10-605.zip and nyu/ (default: $DAE_DATA)",
    )
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--emulator", action="store_true", help="rehearse without a card")
    given = parser.parse_args()

    data = given.data.resolve()
    os.environ["DAE_DATA"] = str(data)  # for the tests and the benchmarks
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    facts = [
        f"{datetime.now():%Y-%m-%d %H:%M}",
        *describe_machine().splitlines(),
        f"Real data from {data}" if has_real_data(data) else f"Built-in data, as {data} has none",
    ]
    title = "A rehearsal, with the emulator as the GPU" if given.emulator else "GPU report"
    heading = f"# {title}\n\n" + "\n".join(f"- {fact}" for fact in facts)
    with tempfile.TemporaryDirectory() as scratch, suppress(KeyboardInterrupt):
        run_all(plan(data, Path(scratch), given.emulator), heading, given.out)
    print(f"\nThe report is in {given.out}")


if __name__ == "__main__":
    main()
