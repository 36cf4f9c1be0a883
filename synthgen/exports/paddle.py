"""PaddleOCR's label files: recognition for lines, and detection and recognition for pages."""

import json
from pathlib import Path

import numpy as np

from synthgen.core.pictures import decode
from synthgen.core.randomness import Floats
from synthgen.documents.record import PageLine
from synthgen.documents.regions import lines_of
from synthgen.exports.files import create, each_shard, write_lines, write_pages
from synthgen.shards.manifest import ShardRecord
from synthgen.shards.reader import Shards


def paddleocr(shards: Shards, split: str, out: Path) -> None:
    def write(record: ShardRecord) -> tuple[list[str], list[str]]:
        if shards.manifest.holds_pages:
            return _pages(shards, record, out)
        return [], [f"rec/{name}.jpg\t{text}\n" for name, text in write_lines(shards, record, out / "rec")]

    (out / "dict.txt").write_bytes("".join(f"{each}\n" for each in shards.alphabet if each != " ").encode())
    for listings in each_shard(shards, write):
        for task, rows in zip(("det", "rec"), listings, strict=True):
            if rows:
                with (out / f"{task}_{split}.txt").open("a", encoding="utf-8", newline="\n") as file:
                    file.writelines(rows)


def _pages(shards: Shards, record: ShardRecord, out: Path) -> tuple[list[str], list[str]]:
    """PaddleOCR rejects a page without boxes, so blank ones are not listed."""
    import cv2  # the other exports do not have to wait for it

    detection, recognition = [], []
    (out / "rec" / record.name.removesuffix(".parquet")).mkdir(parents=True)
    for name, page in write_pages(shards, record, out / "det"):
        pixels, boxes = decode(page.image), []
        pixels = pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), np.uint8)
        for number, line in enumerate(lines_of(page.regions), 1):
            corners = _quadrangle(line)
            width, height = (
                np.maximum(np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).round(), 1)
                .astype(int)
                .tolist()
            )
            matrix = cv2.getAffineTransform(
                corners[:3], np.array([[0, 0], [width, 0], [width, height]], np.float32)
            )
            crop = cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
            create(f"{out}/rec/{name}-{number}.jpg", cv2.imencode(".jpg", crop)[1].tobytes())
            recognition.append(f"rec/{name}-{number}.jpg\t{line.text}\n")
            inside = np.clip(corners.round(), 0, (page.width, page.height)).astype(int)
            boxes.append({"transcription": line.text, "points": inside.tolist()})
        detection += [f"det/{name}.jpg\t{json.dumps(boxes, ensure_ascii=False)}\n"] * bool(boxes)
    return detection, recognition


def _quadrangle(line: PageLine) -> Floats:
    """The rectangle along the baseline that holds the outline, clockwise from the top left of the text."""
    x, y = line.baseline[-1] - line.baseline[0]
    long_enough = np.hypot(x, y) > np.ptp(line.polygon, axis=0).min()
    angle = np.arctan2(y, x) if long_enough else -np.radians(line.turn)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    level = line.polygon @ axes.T
    (left, top), (right, bottom) = level.min(0), level.max(0)
    return np.asarray(
        np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) @ axes, np.float32
    )
