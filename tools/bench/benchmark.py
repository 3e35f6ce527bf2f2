"""Measures shardpack beside its peers, on the same images and cores, and against its targets."""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import Bench
from sections import SECTIONS

LONGEST = ("scale", "filter_start", "parquet", "bucket_order", "coco")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="class folders of JPEGs")
    parser.add_argument("--count", type=int, default=4000, help="copy the images until there are this many")
    parser.add_argument("--rounds", type=int, default=3, help="figures are the median of this many")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SECTIONS,
        help=f"default: all but {', '.join(LONGEST)}, which take longest",
    )
    parser.add_argument("--chart", type=Path, help="draw the section kinds in this SVG file")
    parser.add_argument(
        "--slowdisk", type=Path, help="a simulator of slow mounts; see docs/internals/benchmarks.md"
    )
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--peer-python", type=Path, required=True, help="has the newest DALI and torchvision")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.build) as work:
        bench = Bench(
            options.build,
            Path(work).resolve(),
            options.peer_python,
            options.slowdisk,
            options.rounds,
            options.count,
            chart=options.chart,
        )
        bench.prepare(options.images)
        print(f"{bench.count:,} images, {bench.cores} cores, median of {bench.rounds} rounds")
        if not bench.slowdisk:
            print("Slow mounts are not measured without --slowdisk.")
        for name in options.only or [name for name in SECTIONS if name not in LONGEST]:
            print(f"\n{SECTIONS[name].__doc__}", flush=True)
            SECTIONS[name](bench)
    print(f"\nTargets missed: {len(bench.missed)}")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
