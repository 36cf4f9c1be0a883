"""CPU time for a page with Augraphy's default pipeline, and with SynthDoG. Run it where those are installed.

python page_peers.py A4_PAGE.jpg donut/synthdog
"""

import os
import random
import sys
import time

import augraphy
import cv2
import matplotlib.font_manager  # noqa: F401  Augraphy uses it without importing it
import numpy as np
import synthtiger

PAGES = 6
random.seed(0)
np.random.seed(0)
page = cv2.imread(sys.argv[1])
os.chdir(sys.argv[2])
sys.path.insert(0, ".")
template = synthtiger.read_template("template.py", "SynthDoG", synthtiger.read_config("config_en.yaml"))
for name, make in (
    ("SynthDoG", lambda: template.generate()["image"]),
    ("Augraphy", lambda: augraphy.default_augraphy_pipeline()(page)),
):
    seconds, pixels = [], []
    for _ in range(PAGES):
        started = time.process_time()
        pixels.append(np.prod(make().shape[:2]))
        seconds.append(time.process_time() - started)
    print(
        f"{name}: a median of {np.median(seconds):.1f} s for {np.median(pixels) / 1e6:.1f} million pixels",
        flush=True,
    )
