"""Run the speed benchmarks and write their tables into docs/performance.md.

Each ``bench_<area>.py`` has a ``run()`` that yields rows. The first line of its docstring
is its heading in the docs, and the rest is its method.
"""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import write_section

AREAS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
HEADER = "| Work | skneuro | Peer or limit | Its time | Ratio | Goal | Peak memory |\n" + "|---" * 7


def duration(seconds):
    if seconds is None:
        return ""
    for unit, size, below in [("ms", 1e-3, 1), ("s", 1, 600), ("min", 60, 7200)]:
        if seconds < below:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 3600:.3g} h"


def as_markdown(row):
    ratio = ""
    if row.peer_seconds:
        times = row.peer_seconds / row.seconds
        ratio = f"{times:,.0f}x" if times >= 100 else f"{times:.3g}x"
    memory = f"{row.peak_gb:.2f} GB" if row.peak_gb else ""
    cells = [row.work, duration(row.seconds), row.peer, duration(row.peer_seconds)]
    return f"| {' | '.join([*cells, ratio, row.goal, memory])} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"any of {', '.join(AREAS)}")
    parser.add_argument("--dry-run", action="store_true", help="print, and leave the docs alone")
    args = parser.parse_args()
    for area in args.areas:
        module = importlib.import_module(f"benchmarks.bench_{area}")
        heading, _, method = module.__doc__.partition("\n")
        lines = [f"## {heading.rstrip('.')}\n", f"{method.strip()}\n", f"{HEADER}|"]
        for row in module.run():
            lines.append(as_markdown(row))
            print(lines[-1], flush=True)
        if not args.dry_run:
            write_section("performance.md", area, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
