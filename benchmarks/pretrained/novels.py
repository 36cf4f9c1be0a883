"""Print a sample of the paragraphs of an ELTeC collection, with the signs that a keyboard has.

python novels.py ELTeC-eng/level1 MEGABYTES > eng.txt
"""

import random
import sys
from pathlib import Path

from lxml import etree

SHORTEST, LONGEST = 60, 1500
TYPED = str.maketrans(dict(zip("ſ‘’“”„–—…", ["s", *"''", *'"""', " - ", " - ", "..."], strict=True)))

texts = (
    " ".join("".join(paragraph.itertext()).replace("--", "—").translate(TYPED).split())
    for file in sorted(Path(sys.argv[1]).glob("*.xml"))
    for paragraph in etree.parse(file).iterfind(".//{*}body//{*}p")
)
paragraphs = sorted(text for text in texts if SHORTEST < len(text) < LONGEST)
random.Random(0).shuffle(paragraphs)
room = float(sys.argv[2]) * 1e6
for text in paragraphs:
    if (room := room - len(text)) < 0:
        break
    print(text, end="\n\n")
