"""Draw each line of a set above its true text and what two models read in it. `make demo` ends with this.

python benchmarks/demo_sheet.py SHARDS MODEL PICTURE
"""

import sys
from pathlib import Path

import synthgen
import trainer

if __name__ == "__main__":
    shards, model, picture = sys.argv[1:]
    included, new = (list(trainer.predict(each, shards)) for each in ("general", model))
    entries = [
        (one.picture, [f"True text: {text}", f"Included weights: {one.text}", f"New model: {other.text}"])
        for text, one, other in zip(synthgen.Shards(shards).texts(), included, new, strict=True)
    ]
    synthgen.save_picture(synthgen.contact_sheet(entries), Path(picture))
