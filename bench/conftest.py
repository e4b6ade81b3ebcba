"""The `race` fixture, which times us against peers, and the table that ends the run.

    def test_sort(race):
        torch = pytest.importorskip("torch")
        ...  # check that both sides give the same answer
        race("Sort 1,000 numbers", ours, {"PyTorch": theirs}, target=2)

A function that uses a GPU must wait for it before it returns.
"""

import statistics
import time

import pytest

from bench.peers.apart import Apart, dismiss
from bench.table import Row, describe_machine, format_table
from tests.conftest import private_cache, real_data  # noqa: F401

ROWS = pytest.StashKey[list[Row]]()
SECONDS = 1.0  # each side is timed for about this long
MIN_ROUNDS, MAX_ROUNDS = 3, 200


def elapsed(function):
    if isinstance(function, Apart):
        return function.elapsed()
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def warm_up(function):
    """Let it compile and fill its caches, then say how many rounds to time."""
    elapsed(function)
    return min(max(int(SECONDS / elapsed(function)), MIN_ROUNDS), MAX_ROUNDS)


@pytest.fixture
def race(request):
    """Time `ours` and each of `peers`, and add a row to the table. Once a test."""
    if not request.config.getoption("benchmark"):
        pytest.skip("benchmarks run only with --benchmark")

    def run(work, ours, peers=None, *, target=None, limit=None, per=1, rounds=None, floor=None):
        """A side is a function without arguments or an `Apart`. Its time is its rounds' median.

        target  the least ratio of the fastest peer's time to ours
        limit   the most seconds that we may take
        per     how many times one call does `work`: times are divided by it
        rounds  for slow work: exactly this many calls, without a warm-up
        floor   a `bench.ceilings.Floor`, for the share of the machine's ceiling
        """
        benchmark = request.getfixturevalue("benchmark")
        benchmark.pedantic(ours, rounds=rounds or warm_up(ours))
        seconds = benchmark.stats.stats.median / per
        theirs = {
            name: statistics.median(elapsed(peer) for _ in range(rounds or warm_up(peer))) / per
            for name, peer in (peers or {}).items()
        }
        row = Row(work, seconds, theirs, target, limit, floor)
        benchmark.extra_info["row"] = row._asdict()
        request.config.stash.setdefault(ROWS, []).append(row)

    yield run
    dismiss()


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_group_stats():
    """No groups, so that pytest-benchmark prints no table of its own."""
    return []


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter, config):
    """The table comes last, after the reasons for any skipped rows."""
    result = yield
    if rows := config.stash.get(ROWS, []):
        terminalreporter.section("benchmarks")
        terminalreporter.write(f"{describe_machine()}\n\n{format_table(rows)}\n")
    return result
