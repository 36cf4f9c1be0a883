"""Print the bits a character that the included language models need for some texts.

    python surprise.py FILE...

Each file is named after its language, as in es.txt. Of a treebank such as es.conllu, it takes the sentences.
"""

import math
import re
import sys
from pathlib import Path

import numpy as np

from trainer.core.alphabet import Alphabet
from trainer.decoding.beam import Languages, costs_of
from trainer.decoding.included import included_language

for file in map(Path, sys.argv[1:]):
    text = file.read_text("utf-8")
    text = " ".join(re.findall("^# text = (.*)", text, re.MULTILINE) or text.split())
    alphabet = Alphabet().grown(text)
    costs = costs_of(Languages.of([included_language(file.stem)], alphabet), np.array(alphabet.encode(text)))
    print(f"| {file.stem} | {costs.mean() / math.log(2):.2f} |")
