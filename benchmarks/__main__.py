"""Run the speed benchmarks and write their tables into the docs.

Each ``bench_<area>.py`` and ``sweep_<area>.py`` has a ``run()`` that yields rows or races. The
first line of its docstring is its heading in the docs, and the rest is its method.
"""

import argparse
import cProfile
import importlib
import os
import platform
import pstats
import re
import warnings
from pathlib import Path

import torch
from threadpoolctl import threadpool_info

from benchmarks.harness import Race, write_section

PAGES = {"bench": "performance.md", "sweep": "interfaces.md"}
AREAS = {
    path.stem.removeprefix(f"{kind}_"): kind
    for kind in PAGES
    for path in sorted(Path(__file__).parent.glob(f"{kind}_*.py"))
}


def duration(seconds):
    if seconds is None:
        return ""
    for unit, size, below in [("ms", 1e-3, 0.9995), ("s", 1, 600), ("min", 60, 7200)]:
        if seconds < below:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 3600:.3g} h"


def cells(row):
    ratio = row.ratio and (f"{row.ratio:,.0f}x" if row.ratio >= 100 else f"{row.ratio:.3g}x")
    return {
        "Work": row.work,
        "skneuro": duration(row.seconds),
        "Peer or limit": row.peer,
        "Its time": duration(row.peer_seconds),
        "Ratio": ratio or "",
        "Goal": row.goal,
        "Memory": f"{row.peak_gb:.2f} GB" if (row.peak_gb or 0) >= 0.005 else "",
        "Why it falls short": (row.cause or "**Not explained**") if row.falls_short else "",
    }


def as_markdown(rows):
    """Lay the rows out as a table, without the columns that are empty."""
    rows = list(map(cells, rows))
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [names, ["---"] * len(names), *([row[name] for name in names] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    gpu = f"one {torch.cuda.get_device_name()}" if torch.cuda.is_available() else "no GPU"
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return (
        f"The machine has {os.cpu_count()} cores ({processor[1] if processor else 'unknown'}, "
        f"{torch.backends.cpu.get_cpu_capability()}), {gigabytes:.0f} GB and {gpu}. It runs Python "
        f"{platform.python_version()},\n{blas['internal_api']} {blas['version']} and the versions "
        "in `constraints.txt`.\n"
    )


def profile(race):
    race.run()
    with cProfile.Profile() as profiler:
        race.run()
    pstats.Stats(profiler).strip_dirs().sort_stats("cumulative").print_stats(40)


def measure(module, only, profiled):
    for item in module.run():
        if re.search(only, item.work):
            row = item.measure() if isinstance(item, Race) else item
            print(*filter(None, cells(row).values()), sep=" | ", flush=True)
            if profiled and isinstance(item, Race):
                profile(item)
            yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"any of {', '.join(AREAS)}")
    parser.add_argument("--dry-run", action="store_true", help="print, and leave the docs alone")
    parser.add_argument("--only", default="", help="a dry run of the rows that match this pattern")
    parser.add_argument("--profile", action="store_true", help="also profile each row of a sweep")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for area in args.areas:
        module = importlib.import_module(f"benchmarks.{AREAS[area]}_{area}")
        rows = list(measure(module, args.only, args.profile))
        if not (args.dry_run or args.only):
            heading, _, method = module.__doc__.partition("\n")
            text = f"## {heading.rstrip('.')}\n\n{method.strip()}\n\n{as_markdown(rows)}"
            write_section(PAGES[AREAS[area]], area, text)
            write_section(PAGES["bench"], "machine", machine())


if __name__ == "__main__":
    main()
