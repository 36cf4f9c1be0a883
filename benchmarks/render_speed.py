"""Rendering speed of the whole command, shards written, as a ratio to plain_render.py in the same run.

    python benchmarks/render_speed.py FONTS TEXT [--lines 100000] [--workers 1 2] [-- more render options]

Caches are warmed first. CPU time and peak memory come from the system, so this needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the largest process."""


def run_synthgen(*words: object) -> Cost:
    started = time.perf_counter()
    command = [sys.executable, "-m", "synthgen", *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def baseline(fonts: str, text: str) -> float:
    script = Path(__file__).with_name("plain_render.py")
    return float(subprocess.check_output([sys.executable, script, fonts, text]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fonts")
    parser.add_argument("text")
    parser.add_argument("--lines", type=int, default=100_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("more", nargs="*")
    options = parser.parse_intermixed_args()
    render = ["render", "--offline", "--fonts", options.fonts, "--corpus", options.text, *options.more]
    plain = baseline(options.fonts, options.text)
    print(f"plain_render.py: {plain:.0f} lines per CPU-second")
    for warmed, lines, workers in [(False, 100, 1), (True, 100, 1)] + [
        (True, options.lines, workers) for workers in options.workers
    ]:
        with tempfile.TemporaryDirectory() as out:
            cost = run_synthgen(*render, "--out", out, "--lines", lines, "--workers", workers)
            manifest = json.loads(Path(out, "manifest.json").read_bytes())
        if warmed:
            size, rate = sum(shard["bytes"] for shard in manifest["shards"]), lines / cost.cpu_seconds
            print(
                f"{lines:,} lines, {workers} workers: {cost.seconds:.1f} s, "
                f"{lines / cost.seconds:.0f} lines/s, "
                f"{rate:.0f} per CPU-second ({rate / plain:.1f} x), {cost.megabytes:.0f} MB a process, "
                f"{size / lines / 1e3:.1f} kB and {manifest['characters'] / lines:.1f} characters a line"
            )


if __name__ == "__main__":
    main()
