"""IAM's paragraphs: the handwritten part of each form, or its line images pasted where lines.txt puts them."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from synthgen.documents import TOP, PageLine, Region, derived_folder, read_grey, rectangle
from trainer.data.lines import Sheet, Spot

Box = Sequence[int]
"""Left, top, width and height on the 300 dpi form."""
_MARGIN, _SHRINK, _VERSION = 40, 2, 1


def paragraph_spots(form: str, boxes: Mapping[Path, Box], scan: Path | None) -> dict[object, Spot]:
    corners = np.array(list(boxes.values()))
    origin = np.maximum(corners[:, :2].min(0) - _MARGIN, 0)
    width, height = ((corners[:, :2] + corners[:, 2:]).max(0) + _MARGIN - origin).tolist()
    placed = {
        image: (*(box[:2] - origin).tolist(), *box[2:].tolist())
        for image, box in zip(boxes, corners, strict=True)
    }
    lines = [PageLine("", rectangle(x, y, x + wide, y + high)) for x, y, wide, high in placed.values()]

    def draw(folder: Path) -> None:
        page = np.full((height, width), 255, np.uint8)
        if scan:
            part = read_grey(scan, scan.name)[origin[1] : origin[1] + height, origin[0] : origin[0] + width]
            page[: len(part), : part.shape[1]] = part
        for image, (x, y, wide, high) in () if scan else placed.items():
            place = page[y : y + high, x : x + wide]
            np.minimum(
                place,
                cv2.resize(read_grey(image, image.name), (wide, high), interpolation=cv2.INTER_CUBIC),
                out=place,
            )
        small = cv2.resize(page, (width // _SHRINK, height // _SHRINK), interpolation=cv2.INTER_AREA)
        (folder / "paragraph.png").write_bytes(cv2.imencode(".png", small)[1].tobytes())

    folder = partial(derived_folder, scan or next(iter(boxes)), (_VERSION, list(placed.values())), draw)
    regions = [Region("paragraph", TOP, rectangle(0, 0, width, height), lines)]
    sheet = Sheet(form, lambda: folder() / "paragraph.png", (width, height), regions)
    return {image: (sheet, number) for number, image in enumerate(boxes)}
