"""What the speed benchmarks share: a result row, a stopwatch and a memory gauge."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ENOUGH_SECONDS = 0.5  # of repeats, for a steady least time


@dataclass
class Row:
    """One measurement. Times are in seconds, and ``cause`` says why it may miss its goal."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    goal: str = ""
    peak_gb: float | None = None
    cause: str = ""

    @property
    def ratio(self):
        return self.peer_seconds and self.peer_seconds / self.seconds

    @property
    def falls_short(self):
        return self.goal.endswith("x") and self.ratio < float(self.goal[:-1].replace(",", ""))


@dataclass
class Peer:
    """Another way to do the work. If it runs only a part, ``scale`` makes that up to the whole."""

    name: str
    run: Callable
    scale: float = 1
    goal = "2x"


class Limit(Peer):
    """The part of the work that no implementation could leave out."""

    goal = "0.5x"


class OneCore(Peer):
    """The same work without ``n_jobs=2``."""

    goal = "1.7x"

    def __init__(self, run):
        super().__init__("one core", run)


@dataclass
class Race:
    """Work that is yet to be timed, beside its rival."""

    work: str
    run: Callable
    rival: Peer
    cause: str = ""

    def measure(self):
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
        before = _memory_gb("VmRSS")
        seconds = steady_time(self.run)
        added = _memory_gb("VmHWM") - before
        rival = self.rival
        theirs = rival.scale * steady_time(rival.run)
        return Row(self.work, seconds, rival.name, theirs, rival.goal, added, self.cause)


def best_time(function, repeat=3):
    """Return the least wall time of ``repeat`` calls."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def steady_time(function):
    """Return the least wall time of a few calls. A long one needs no warm-up, and runs once."""
    first = best_time(function, 1)
    if first > 8 * ENOUGH_SECONDS:
        return first
    second = best_time(function, 1)
    repeat = min(int(ENOUGH_SECONDS / second), 50)
    return min(first, second, best_time(function, repeat) if repeat else second)


def in_new_process(code):
    """Run Python code in a new process; return its wall time, peak memory in GB and output."""
    # ru_maxrss would start from this process's own peak, which a child inherits.
    code += "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True)
    seconds = time.perf_counter() - start
    *output, kilobytes = done.stdout.decode().splitlines()
    return seconds, int(kilobytes) * 1024 / 1e9, "\n".join(output)


def real_data():
    """Return the folder of real reference data."""
    if "SKNEURO_TEST_DATA" not in os.environ:
        sys.exit("This benchmark needs real data: set SKNEURO_TEST_DATA.")
    return Path(os.environ["SKNEURO_TEST_DATA"])


def write_section(page, name, text):
    """Replace what stands between ``<!-- name -->`` and ``<!-- /name -->`` in a docs page."""
    path = Path(__file__).parents[1] / "docs" / page
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, found, rest = path.read_text().partition(opening)
    if not found:
        sys.exit(f"{page} has no place for this table. Add {opening.strip()} {closing.strip()}.")
    path.write_text(f"{before}{opening}{text}\n{closing}{rest.partition(closing)[2]}")


def _memory_gb(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e9
