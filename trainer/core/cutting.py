"""Cutting a line out of its page: turned level by its baseline, and blank outside its polygon."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from synthgen.documents import MAX_ASPECT, Box, PageLine, Points, Size, bounds, moved, read_grey, rectangle
from trainer.core.preprocessing import Pixels
from trainer.core.transcript import Transcript

TALLEST = 128  # pixels; more only makes lines slower to decode
_SLIGHT_TURN = 5  # degrees, which preprocessing levels anyway


@dataclass(frozen=True)
class Crop:
    pixels: Pixels
    to_page: Points
    """The affine map from (x, y, 1) in `pixels` to the page's own units."""

    def on_page(self, box: Box) -> Box:
        return bounds(moved(rectangle(*box), self.to_page))

    def placed(self, transcript: Transcript) -> Transcript:
        """With its words' boxes on the page."""
        return transcript._replace(
            words=tuple(word._replace(box=self.on_page(word.box)) for word in transcript.words)
        )


def within(line: PageLine, picture: Pixels) -> PageLine:
    """With its points on whole pixels of the picture."""
    limit = np.array(picture.shape[::-1]) - 1
    polygon, baseline = (
        np.clip(shape, 0, limit).round().astype(int) for shape in (line.polygon, line.baseline)
    )
    return line._replace(polygon=polygon, baseline=baseline)


class Scan:
    def __init__(self, picture: Path | Pixels, size: Size | None = None) -> None:
        """`size` is that of the page's record, whose lines may have been drawn on a larger or smaller copy."""
        self._grey = read_grey(picture, picture.name) if isinstance(picture, Path) else picture
        self._size = np.array(self._grey.shape[::-1])
        self._scale = self._size / (size or self._size)

    def cut(self, line: PageLine) -> Crop | None:
        """None if the line encloses next to nothing of the page."""
        polygon = np.clip(line.polygon * self._scale, 0, self._size)
        if len(polygon) < 3:
            return None
        run = (line.baseline[-1] - line.baseline[0]) * self._scale if len(line.baseline) > 1 else np.zeros(2)
        # The direction of a baseline no longer than the line is high says little.
        if np.hypot(*run) > np.ptp(polygon, axis=0).min() / 2:
            along = run / np.hypot(*run)
        else:
            angle = np.radians(line.turn if abs(line.turn) > _SLIGHT_TURN else 0)
            along = np.array([np.cos(angle), -np.sin(angle)]).round(12)
        turn = np.array([along, [-along[1], along[0]]])
        level = polygon @ turn.T
        corner = np.floor(level.min(0))
        width, height = np.ceil(level.max(0) - corner).astype(int).tolist()
        if min(width, height) < 3 or width > MAX_ASPECT * height:
            return None
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        to_scan = np.vstack([turn, corner @ turn])
        pixels = np.asarray(
            cv2.warpAffine(self._grey, to_scan.T, (width, height), None, flags, border), np.uint8
        )
        inside = np.zeros_like(pixels)
        cv2.fillPoly(inside, [(level - corner).round().astype(np.int32)], 1)
        pixels[inside == 0] = np.median(pixels[inside > 0])
        shrink = max(height / TALLEST, 1)
        size = max(round(width / shrink), 1), round(height / shrink)
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
        return Crop(pixels, to_scan * [[width / size[0]], [height / size[1]], [1]] / self._scale)
