"""What the speed benchmarks share: a result row, a stopwatch and a memory gauge."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Row:
    """One measurement. Times are in seconds; the ratio shown is ``peer_seconds / seconds``."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    goal: str = ""
    peak_gb: float | None = None


def best_time(function, repeat=3):
    """Return the least wall time of ``repeat`` calls."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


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
    before, _, rest = path.read_text().partition(opening)
    after = rest.partition(closing)[2]
    path.write_text(f"{before}{opening}{text}\n{closing}{after}")
