"""Time and memory of everything that is done with a data set, as a ratio to rendering it in the same run.

    python benchmarks/shard_tools.py FONTS TEXT [--lines 1000000] [--folder SCRATCH]

Needs room for the set twice over: about 25 GB for a million lines.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from render_speed import baseline, run_synthgen

import synthgen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fonts")
    parser.add_argument("text")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--folder", help="where to work")
    options = parser.parse_args()
    print(f"plain_render.py: {baseline(options.fonts, options.text):.0f} lines per CPU-second")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        shards, out = Path(folder, "shards"), Path(folder, "out")
        inputs = ["--offline", "--fonts", options.fonts, "--corpus", options.text]
        render = ["render", *inputs, "--lines", options.lines, "--out", shards]
        commands = {
            "render": render,
            "render, already whole": render,
            "verify": ["verify", shards],
            "verify --repair, one shard": ["verify", shards, "--repair"],
            "inspect": ["inspect", shards, "--out", Path(folder, "sheet.png")],
        }
        for format in ("webdataset", "lmdb", "pylaia", "pairs"):
            commands[f"export {format}"] = ["export", shards, "--format", format, "--out", out]
        rendering = None
        for name, words in commands.items():
            if "--repair" in words:
                min(shards.glob("*.parquet")).unlink()
            cost = run_synthgen(*words)
            rendering = rendering or cost
            print(
                f"{name:28}{cost.seconds:7.1f} s ({rendering.seconds / cost.seconds:5.1f} x)"
                f"{cost.cpu_seconds:7.1f} CPU-s ({rendering.cpu_seconds / cost.cpu_seconds:5.1f} x)"
                f"{cost.megabytes:6.0f} MB",
                flush=True,
            )
            shutil.rmtree(out, ignore_errors=True)
        started = time.process_time()
        size = sum(len(row.image) for row in synthgen.Shards(shards))
        print(f"reading {size / 1e6:,.0f} MB with Shards: {time.process_time() - started:.2f} CPU-s")


if __name__ == "__main__":
    main()
