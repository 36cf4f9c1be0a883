"""`SyntheticLines` in a DataLoader, against the same lines as `render` encodes them, in CPU time.

python benchmarks/loader_speed.py FONTS TEXT
"""

import itertools
import sys
import time
from collections.abc import Iterable

import torch

import synthgen

LINES, BATCH = 4096, 32


def speed(items: Iterable) -> float:
    began = time.process_time()
    for _ in items:
        pass
    return LINES / (time.process_time() - began)


torch.set_num_threads(1)
for name, changes in {"grey, 64 px": {}, "colour, 128 px": {"colour": True, "height": 128}}.items():
    inputs = {"fonts": sys.argv[1], "corpus": sys.argv[2], "offline": True, "length": LINES}
    for jpeg in (True, False):
        lines = synthgen.SyntheticLines(recipe=synthgen.Recipe().updated(changes), jpeg=jpeg, **inputs)
        speed(map(lines.row, range(LINES)))  # loads the glyphs
        if jpeg:
            rendering = speed(map(lines.row, range(LINES)))
        loader = torch.utils.data.DataLoader(lines, batch_sampler=lines.batches(BATCH))
        loading, batches = speed(loader), list(itertools.islice(loader, 32))
        filled = sum(each["width"].sum() for each in batches) / sum(
            BATCH * each["width"].max() for each in batches
        )
        print(
            f"{name}, jpeg={jpeg}: {loading / rendering:.0%} of {rendering:.0f} lines/s, {1 - filled:.0%} padding"
        )
