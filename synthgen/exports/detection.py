"""Pages for object detectors, as COCO and as Ultralytics YOLO."""

import itertools
import json
import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.documents.geometry import bounds, rectangle
from synthgen.documents.record import Points, Region
from synthgen.documents.xml import words_of
from synthgen.exports.files import create, each_shard, write_pages
from synthgen.shards.manifest import ShardRecord
from synthgen.shards.reader import Shards

log = logging.getLogger(__name__)


class _Shape(NamedTuple):
    category: str
    polygon: Points
    facts: dict[str, Any]


def _categories(shards: Shards) -> list[str]:
    return ["line", "word", *shards.region_types]


def _shapes(regions: Sequence[Region]) -> Iterator[_Shape]:
    for region in regions:
        yield _Shape(region.type, region.polygon, {"cell": region.cell._asdict()} if region.cell else {})
        for line in region.lines:
            facts = {"text": line.text, "baseline": line.baseline.tolist()}
            yield _Shape("line", line.polygon, facts | {"production": line.production or "handwriting"})
            yield from (_Shape("word", rectangle(*box), {"text": text}) for text, _, box in words_of(line))


def coco(shards: Shards, split: str, out: Path) -> None:
    """Written piece by piece, because the annotations of a large set do not fit in memory."""
    categories, numbers = {name: n for n, name in enumerate(_categories(shards), 1)}, itertools.count(1)
    listed = [{"id": number, "name": name, "supercategory": ""} for name, number in categories.items()]
    pages = (page for record in shards.records for page in write_pages(shards, record, out / "images"))
    (out / "annotations").mkdir(exist_ok=True)
    with (
        (out / "annotations" / f"{split}.json").open("w", encoding="ascii") as file,
        tempfile.TemporaryFile("w+", encoding="ascii", dir=out) as annotations,
    ):
        file.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(listed)}, "images": [')
        for image, (name, page) in enumerate(pages, 1):
            entry = {"id": image, "file_name": f"{name}.jpg", "width": page.width, "height": page.height}
            file.write(",\n" * (image > 1) + json.dumps(entry))
            for (category, polygon, facts), number in zip(_shapes(page.regions), numbers, strict=False):
                (left, top, right, bottom), (xs, ys) = bounds(polygon), polygon.T.astype(float)
                entry = {
                    "id": number,
                    "image_id": image,
                    "category_id": categories[category],
                    "bbox": [left, top, right - left, bottom - top],
                    "segmentation": [polygon.astype(int).ravel().tolist()],
                    "area": abs(xs @ np.roll(ys, 1) - ys @ np.roll(xs, 1)) / 2,
                    "iscrowd": 0,
                }
                annotations.write(",\n" * (number > 1) + json.dumps(entry | facts))
        file.write('], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write("]}\n")


def yolo(shards: Shards, split: str, out: Path) -> None:
    """As outlines, from which Ultralytics takes boxes itself when it trains a detector."""
    categories, splits = _categories(shards), shards.manifest.lines

    def write(record: ShardRecord) -> None:
        (out / "labels" / split / record.name.removesuffix(".parquet")).mkdir(parents=True)
        for name, page in write_pages(shards, record, out / "images" / split):
            rows = (
                f"{categories.index(category)} "
                + " ".join(f"{each:.5f}" for each in (polygon / (page.width, page.height)).ravel().tolist())
                for category, polygon, _ in _shapes(page.regions)
            )
            create(f"{out}/labels/{split}/{name}.txt", "".join(f"{row}\n" for row in rows).encode())

    list(each_shard(shards, write))
    if split == "train":
        folders = {"train": "train", "val": "validation"} | ({"test": "test"} if "test" in splits else {})
        rows = [f"{key}: images/{folder}" for key, folder in folders.items()] + [
            f"names: {json.dumps(categories)}"
        ]
        (out / "data.yaml").write_bytes("".join(f"{row}\n" for row in rows).encode())
        if "validation" not in splits:
            log.warning(
                "Ultralytics cannot train without images/validation. Render the set with --validation."
            )
